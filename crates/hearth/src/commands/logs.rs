use hearth_client::{BuildLog, Log, LogQuery, Since, printable, printable_json};
use hearth_telemetry::{LogLine, MIN_ID_PREFIX};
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
    /// Only the lines of the request whose reply had this id; its first 8 characters are enough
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
    let query = LogQuery { follow, tail, since, grep, request, file: None };
    // The server would not be asked about a Service with no Revision.
    query.filter(Timestamp::now()).map_err(anyhow::Error::msg)?;
    let server = connect(globals).await?;
    let shown = |text: String| if raw { text } else { printable(&text).into_owned() };
    if !build {
        let open =
            async |query: &LogQuery| hearth_client::logs(&server, &globals.namespace, &name, query).await;
        let stream = open(&query).await?;
        if let Some(time) = stream.kept_since() {
            let text = format!("lines before {time:.3} were removed to make room for newer ones");
            output::say(&output::labelled("note", &text));
        }
        let explain = || query.request.iter().for_each(|id| output::say(&no_match(&name, id, &query)));
        // A followed log does not say where its past ends, and a tail of 0 shows none of that.
        let asks_apart = query.request.is_some() && (follow || tail == Some(0));
        let last = LogQuery { follow: false, tail: Some(1), ..query.clone() };
        if asks_apart && is_empty(open(&last).await?).await? {
            explain();
        }
        let render = |line: LogLine| match format {
            Some(Format::Json) => printable_json(&serde_json::to_string(&line).unwrap_or_default()),
            _ => shown(format!("{:.3} {} {}", line.time, line.instance, line.text)),
        };
        if print(stream, render).await? == 0 && !asks_apart {
            explain();
        }
        return Ok(());
    }
    match hearth_client::build_log(&server, &globals.namespace, &name, follow, tail).await? {
        BuildLog::Running(stream) => {
            print(Log::Build(stream), |line| shown(line.text)).await?;
            if follow {
                hearth_client::confirm_build_end(&server, &globals.namespace, &name).await?;
            }
            Ok(())
        }
        BuildLog::Stored(lines) => output::print_lines(lines.into_iter().map(shown)).map(drop),
    }
}

async fn is_empty(mut stream: Log<'_>) -> anyhow::Result<bool> {
    while let Some(lines) = stream.next().await? {
        if !lines.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn no_match(name: &str, id: &str, query: &LogQuery) -> String {
    let short = format!("the start of an id needs {MIN_ID_PREFIX} characters or more");
    let reasons = [
        (id.len() < MIN_ID_PREFIX).then_some(short.as_str()),
        (query.since.is_some() || query.grep.is_some()).then_some("--since or --grep left its lines out"),
        Some("it printed nothing, or another function served it"),
        Some("a container, a thread or a child process printed its lines, which then have no id: try --grep"),
        Some("its lines made room for newer ones, or went with a canary that has ended"),
    ];
    let reasons = String::from_iter(reasons.into_iter().flatten().map(|reason| format!("\n- {reason}")));
    output::labelled("note", &format!("{name} has no line of request {id:?}. Likely reasons:{reasons}"))
}

/// Returns how many lines there were.
async fn print(mut stream: Log<'_>, render: impl Fn(LogLine) -> String) -> anyhow::Result<usize> {
    let mut count = 0;
    while let Some(lines) = stream.next().await? {
        count += lines.len();
        if output::print_lines(lines.into_iter().map(&render))? == Reader::Gone {
            break;
        }
    }
    Ok(count)
}
