use hearth_client::{BuildLog, Log};
use hearth_telemetry::LogLine;

use super::connect;
use crate::Globals;
use crate::output::{self, Reader};

#[derive(clap::Args)]
pub struct Args {
    /// The function or Service, or with --build the function or package
    name: String,
    /// Print what its latest build has printed
    #[arg(long)]
    build: bool,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// Start this many lines from the end
    #[arg(long, value_name = "LINES")]
    tail: Option<usize>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (server, Args { name, build, follow, tail }) = (connect(globals).await?, args);
    if !build {
        let stream = hearth_client::logs(&server, &globals.namespace, &name, follow, tail).await?;
        return print(stream, |LogLine { time, instance, text, .. }| format!("{time:.3} {instance} {text}"))
            .await;
    }
    match hearth_client::build_log(&server, &globals.namespace, &name, follow, tail).await? {
        BuildLog::Running(stream) => {
            print(Log::Function(stream), |line| line.text).await?;
            if follow {
                hearth_client::confirm_build_end(&server, &globals.namespace, &name).await?;
            }
            Ok(())
        }
        BuildLog::Stored(lines) => output::print_lines(lines).map(drop),
    }
}

async fn print(mut stream: Log<'_>, render: fn(LogLine) -> String) -> anyhow::Result<()> {
    while let Some(lines) = stream.next().await? {
        if output::print_lines(lines.into_iter().map(render))? == Reader::Gone {
            break;
        }
    }
    Ok(())
}
