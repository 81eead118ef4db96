use std::path::{Path, PathBuf};

use hearth_client::{ApplyOptions, KnativeSettings, Manifests};

use super::{Wait, connect, print_urls};
use crate::Globals;
use crate::progress::StderrProgress;

#[derive(clap::Args)]
pub struct Args {
    /// YAML or JSON files, folders of them, Fission spec folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Delete the objects that the spec folder once made and no longer holds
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
        Self { paths: vec![path.to_owned()], prune: false, adopt: false, wait: Wait::default() }
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (namespace, data_dir) = (globals.namespace.clone(), globals.data_dir()?);
    let options = ApplyOptions { timeout: args.wait.duration(), prune: args.prune, adopt: args.adopt };
    // What is wrong with the input is worth saying with no server too.
    let server = connect(globals).await;
    let settings = match &server {
        Ok(server) => KnativeSettings::of(server).await?,
        Err(_) => KnativeSettings::offline(globals.names_cluster()),
    };
    let load = move || Manifests::load(&args.paths, &namespace, data_dir.root(), settings);
    let (manifests, server) = (tokio::task::spawn_blocking(load).await??, server?);
    let urls = hearth_client::apply(&server, &manifests, options, &StderrProgress::new()).await?;
    print_urls(&server, urls)
}
