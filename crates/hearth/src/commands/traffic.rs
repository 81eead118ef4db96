use std::time::Duration;

use super::list::Format;
use super::{Wait, connect, history};
use crate::Globals;
use crate::progress::StderrProgress;

const TIME_FOR_A_CANARY: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Args {
    /// The function or Service
    name: String,
    /// Such as canary=25 or 3=50. What is left of 100 goes to the others that have requests
    #[arg(value_name = "VERSION=PERCENT", value_parser = share)]
    shares: Vec<(String, u32)>,
    /// Make the canary the current version, with all requests
    #[arg(long, conflicts_with = "shares")]
    promote: bool,
    /// Follow a canary until it is promoted, and exit 1 if it is not
    #[arg(long, conflicts_with_all = ["shares", "promote"])]
    wait: bool,
    /// How to print the shares
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// How long to wait [default: 300, or with --wait 3600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
}

fn share(text: &str) -> Result<(String, u32), &'static str> {
    let named = text.split_once('=').filter(|(version, _)| !version.is_empty());
    let (version, percent) = named.ok_or("write it as VERSION=PERCENT, such as canary=25")?;
    let percent = percent.strip_suffix('%').unwrap_or(percent).parse().ok().filter(|it| *it <= 100);
    Ok((version.to_owned(), percent.ok_or("a share is a whole number from 0 to 100")?))
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let Args { name, mut shares, promote, wait, output, timeout } = args;
    shares.extend(promote.then(|| ("canary".to_owned(), 100)));
    let usual = if wait { TIME_FOR_A_CANARY } else { Wait::default().duration() };
    let timeout = timeout.map_or(usual, |seconds| Duration::from_secs(seconds.into()));
    let (server, namespace, progress) = (connect(globals).await?, &globals.namespace, StderrProgress::new());
    let history = match wait {
        true => hearth_client::follow_canary(&server, namespace, &name, timeout, &progress).await?,
        false => hearth_client::traffic(&server, namespace, &name, &shares, timeout, &progress).await?,
    };
    drop(progress);
    history::print_traffic(history, output)
}
