use super::list::Format;
use super::{Wait, connect, history};
use crate::Globals;
use crate::progress::StderrProgress;

#[derive(clap::Args)]
pub struct Args {
    /// The function or Service
    name: String,
    /// A version from `hearth history` [default: end a canary, undo a change that does not load, or else go one back]
    version: Option<String>,
    /// The same as VERSION
    #[arg(long, value_name = "VERSION", conflicts_with = "version")]
    to: Option<String>,
    /// How to print what serves afterwards
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    wait: Wait,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let Args { name, version, to, output, wait } = args;
    let to = version.or(to);
    let (server, progress) = (connect(globals).await?, StderrProgress::new());
    let (namespace, timeout) = (&globals.namespace, wait.duration());
    let history =
        hearth_client::rollback(&server, namespace, &name, to.as_deref(), timeout, &progress).await?;
    drop(progress);
    history::print_traffic(history, output)
}
