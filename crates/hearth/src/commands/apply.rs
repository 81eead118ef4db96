use std::path::{Path, PathBuf};

use hearth_client::{ApplyOptions, Manifests};

use super::{Wait, connect};
use crate::progress::StderrProgress;
use crate::{Globals, output};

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
    let load = move || Manifests::load(&args.paths, &namespace, data_dir.root());
    let manifests = tokio::task::spawn_blocking(load).await??;
    let server = connect(globals).await?;
    let urls = hearth_client::apply(&server, &manifests, options, &StderrProgress::new()).await?;
    output::print_lines(urls).map(drop)
}
