//! `hearth doorway`: takes the API server's proxied requests in a namespace that has Kubeless Functions.

use anyhow::Context;
use hearth_dialects::kubeless::doorway::PORT;
use hearth_gateway::Doorway;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Args {
    /// A Function answers at this URL, a slash and its name
    base: String,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot start the async runtime")?.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let listener = super::controller::listen(PORT).await?;
        Ok(Doorway::new(args.base).serve(listener, async move { _ = terminate.recv().await }).await?)
    })
}
