use std::path::Path;

use hearth_client::{ApplyOptions, Manifests, ServerSettings};

use super::{Wait, connect, input, print_urls};
use crate::Globals;
use crate::progress::StderrProgress;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// Delete the objects that the spec folder or serverless.yml once made and no longer holds
    #[arg(long, alias = "delete")]
    prune: bool,
    /// Let the spec folder take over existing objects that it did not make
    #[arg(long, alias = "allowconflicts")]
    adopt: bool,
    #[command(flatten)]
    wait: Wait,
}

impl Args {
    pub fn of(path: &Path) -> Self {
        let input = input::Args { paths: vec![path.to_owned()], ..Default::default() };
        Self { input, prune: false, adopt: false, wait: Wait::default() }
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let input = args.input.into_input(&globals.namespace, globals.data_dir()?.root().to_owned());
    let options = ApplyOptions { timeout: args.wait.duration(), prune: args.prune, adopt: args.adopt };
    // What is wrong with the input is worth saying with no server too.
    let server = connect(globals).await;
    let settings = match &server {
        Ok(server) => ServerSettings::of(server).await?,
        Err(_) => ServerSettings::unreachable(globals.names_cluster()),
    };
    let load = move || Manifests::load(&input, settings);
    let (manifests, server) = (tokio::task::spawn_blocking(load).await??, server?);
    let urls = hearth_client::apply(&server, &manifests, options, &StderrProgress::new()).await?;
    print_urls(&server, urls)
}
