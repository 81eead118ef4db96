use hearth_client::{BuildLog, Log, LogQuery, Since, printable, printable_json};
use hearth_telemetry::LogLine;
use jiff::Timestamp;

use super::connect;
use crate::Globals;
use crate::output::{self, Reader};

#[derive(clap::Args)]
pub struct Args {
    /// The function or Service, or with --build the function or package
    name: String,
    /// Print what its latest build has printed
    #[arg(long, conflicts_with_all = ["since", "grep", "request", "output"])]
    build: bool,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// Start this many lines from the end
    #[arg(long, value_name = "LINES")]
    tail: Option<usize>,
    /// Only lines since then: 30s, 10m, 2h, 1d, or a time such as 2026-01-31T12:00:00Z
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,
    /// Only lines that this regular expression matches; start it with (?i) to ignore case
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Only the lines of the request whose reply had this id
    #[arg(long, value_name = "ID")]
    request: Option<String>,
    /// With json, one object for each line, which also has its request's id
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Pass colours and other control characters on to the terminal
    #[arg(long)]
    raw: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let Args { name, build, follow, tail, since, grep, request, output: format, raw } = args;
    let query = LogQuery { follow, tail, since, grep, request };
    // The server would not be asked about a Service with no Revision.
    query.filter(Timestamp::now()).map_err(anyhow::Error::msg)?;
    let server = connect(globals).await?;
    let shown = |text: String| if raw { text } else { printable(&text).into_owned() };
    if !build {
        let stream = hearth_client::logs(&server, &globals.namespace, &name, &query).await?;
        return print(stream, |line| match format {
            Some(Format::Json) => printable_json(&serde_json::to_string(&line).unwrap_or_default()),
            _ => shown(format!("{:.3} {} {}", line.time, line.instance, line.text)),
        })
        .await;
    }
    match hearth_client::build_log(&server, &globals.namespace, &name, follow, tail).await? {
        BuildLog::Running(stream) => {
            print(Log::Function(stream), |line| shown(line.text)).await?;
            if follow {
                hearth_client::confirm_build_end(&server, &globals.namespace, &name).await?;
            }
            Ok(())
        }
        BuildLog::Stored(lines) => output::print_lines(lines.into_iter().map(shown)).map(drop),
    }
}

async fn print(mut stream: Log<'_>, render: impl Fn(LogLine) -> String) -> anyhow::Result<()> {
    while let Some(lines) = stream.next().await? {
        if output::print_lines(lines.into_iter().map(&render))? == Reader::Gone {
            break;
        }
    }
    Ok(())
}
