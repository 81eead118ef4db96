use std::path::{Path, PathBuf};

use hearth_client::{Deployment, ImageDeployment};

use super::{Wait, connect};
use crate::progress::StderrProgress;
use crate::{Globals, output};

#[derive(Default, clap::Args)]
pub struct Args {
    /// A source file, a folder or a zip
    #[arg(required_unless_present = "image", conflicts_with = "image")]
    path: Option<PathBuf>,
    /// A container image to run as a Knative Service, in place of source
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// The port that the image listens on [default: the only one that it exposes, or else 8080]
    #[arg(long, conflicts_with = "path", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// A docker-registry Secret to pull the image with; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "path")]
    pull_secret: Vec<String>,
    /// Its name [default: that of the file, folder or image]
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
        Self { path: Some(path.to_owned()), ..Self::default() }
    }

    /// Says why, which clap would not.
    fn refuse_misfits(&self) {
        let misfit = match self {
            Self { image: None, .. } => return,
            Self { route: Some(_), .. } => {
                "--route is for source: a Service has a host of its own, and every path on it"
            }
            Self { entrypoint: Some(_), .. } => {
                "--entrypoint is for source: to run another command in an image, set `command` in a manifest"
            }
            _ => return,
        };
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{misfit}\n")).exit()
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    args.refuse_misfits();
    let Args { path, image, port, pull_secret: pull_secrets, name, route, entrypoint, env, wait } = args;
    let (namespace, variables) = (globals.namespace.clone(), env.into_iter().collect());
    let server = connect(globals).await?;
    let url = match image {
        Some(image) => {
            let deployment = ImageDeployment { image, namespace, name, port, variables, pull_secrets };
            hearth_client::deploy_image(&server, deployment, wait.duration(), &StderrProgress::new()).await?
        }
        None => {
            let path = path.unwrap_or_default();
            let deployment = Deployment { path, namespace, name, route, entrypoint, variables };
            hearth_client::deploy(&server, deployment, wait.duration(), &StderrProgress::new()).await?
        }
    };
    output::print_lines([url]).map(drop)
}
