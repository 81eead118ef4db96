use std::path::{Path, PathBuf};

use hearth_client::Deployment;

use super::{Wait, connect};
use crate::progress::StderrProgress;
use crate::{Globals, output};

#[derive(Default, clap::Args)]
pub struct Args {
    /// A source file, a folder or a zip
    path: PathBuf,
    /// The function's name [default: that of the file or folder]
    #[arg(long)]
    name: Option<String>,
    /// The path at and below which it answers [default: /NAME]
    #[arg(long, value_name = "/PATH")]
    route: Option<String>,
    /// What to call, as FILE.FUNCTION without the extension [default: the only candidate]
    #[arg(long)]
    entrypoint: Option<String>,
    /// Set an environment variable; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    #[command(flatten)]
    wait: Wait,
}

impl Args {
    pub fn of(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let Args { path, name, route, entrypoint, env, wait } = args;
    let deployment = Deployment {
        path,
        namespace: globals.namespace.clone(),
        name,
        route,
        entrypoint,
        variables: env.into_iter().collect(),
    };
    let server = connect(globals).await?;
    let url = hearth_client::deploy(&server, deployment, wait.duration(), &StderrProgress::new()).await?;
    output::print_lines([url]).map(drop)
}
