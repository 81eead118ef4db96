use std::io::{self, IsTerminal};

use hearth_client::Invocation;

use super::connect;
use crate::Globals;
use crate::output::{self, Reader};
use crate::progress::StderrProgress;

#[derive(clap::Args)]
pub struct Args {
    /// The function or Service
    name: String,
    /// The request's body; a JSON object or array is sent as application/json
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    data: Option<String>,
    /// The method [default: GET, or POST with --data]
    #[arg(short = 'X', long)]
    method: Option<String>,
    /// Add a header; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// The path that the function sees, with any query [default: /]
    #[arg(long)]
    path: Option<String>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let Args { name, data, method, headers, path } = args;
    let invocation = Invocation { method, path, headers, data };
    let server = connect(globals).await?;
    let mut reply =
        hearth_client::invoke(&server, &globals.namespace, &name, invocation, &StderrProgress::new()).await?;
    let mut ends_mid_line = false;
    while let Some(part) = reply.next().await? {
        ends_mid_line = part.last().map_or(ends_mid_line, |byte| *byte != b'\n');
        if output::print(part)? == Reader::Gone {
            break;
        }
    }
    // A pipe gets the exact bytes.
    if ends_mid_line && io::stdout().is_terminal() {
        output::print("\n")?;
    }
    Ok(reply.outcome()?)
}
