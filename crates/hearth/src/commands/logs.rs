use hearth_telemetry::LogLine;

use super::connect;
use crate::Globals;
use crate::output::{self, Reader};

#[derive(clap::Args)]
pub struct Args {
    /// The function
    name: String,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// Start this many lines from the end
    #[arg(long, value_name = "LINES")]
    tail: Option<usize>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let server = connect(globals).await?;
    let mut stream =
        hearth_client::logs(&server, &globals.namespace, &args.name, args.follow, args.tail).await?;
    let render = |LogLine { time, instance, text }| format!("{time:.3} {instance} {text}");
    while let Some(lines) = stream.next().await? {
        if output::print_lines(lines.into_iter().map(render))? == Reader::Gone {
            break;
        }
    }
    Ok(())
}
