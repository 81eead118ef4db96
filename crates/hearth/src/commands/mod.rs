//! The commands other than `up`. What they do is in `hearth_client`.

mod apply;
mod backup;
mod check;
mod completions;
pub mod console;
mod deploy;
mod describe;
mod dev;
mod doctor;
mod env;
mod history;
mod image;
mod input;
mod invoke;
mod list;
mod logs;
mod new;
mod rollback;
mod secret;
mod token;
mod traffic;
mod trigger;

use std::path::Path;
use std::time::Duration;

use hearth_client::{Error, Server};

use crate::progress::StderrProgress;
use crate::{Globals, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a small working function into a new folder, with no server
    New(new::Args),
    /// Serve source code or manifests, bring in each save, and show what they print
    Dev(Box<dev::Args>),
    /// Turn a file, folder or zip into a function with a URL, or an image into a Service
    Deploy(Box<deploy::Args>),
    /// Create or update the objects in Fission, Knative or Kubeless manifests or a serverless.yml, and wait until they are ready
    Apply(apply::Args),
    /// Judge what apply takes, offline: errors, warnings, and where hearth differs from Fission
    Check(check::Args),
    /// Call a function or Service and print its reply
    Invoke(invoke::Args),
    /// Print what a function or Service has printed
    Logs(logs::Args),
    /// List functions and Services
    List(list::Args),
    /// Show the status, settings, triggers and counts of a function or Service
    Describe {
        /// The function or Service
        name: String,
    },
    /// List the versions of a function or Service, with what changed in each
    History(history::Args),
    /// Go back to an earlier version, or end a canary
    Rollback(rollback::Args),
    /// Show or set each version's share of the requests, or promote a canary
    Traffic(traffic::Args),
    /// Set, list and delete Secrets
    #[command(subcommand)]
    Secret(secret::Command),
    /// Make, list and revoke the tokens with which a pipeline deploys from another machine
    #[command(subcommand)]
    Token(token::Command),
    /// Print a link that logs a browser in to the console. For a cluster, also serve it
    Console(console::Args),
    /// List and fire schedules, watches and queue triggers, and replay their failed messages
    #[command(subcommand)]
    Trigger(trigger::Command),
    /// Print the variables that point kubectl, kn and the fission CLI at the server: eval "$(hearth env)"
    Env(env::Args),
    /// Pull, import, list and prune container images
    #[command(subcommand)]
    Image(image::Command),
    /// Delete a function, its triggers and the packages that deploy made for it, or a Service and its DomainMappings
    Delete {
        /// The function or Service
        name: String,
    },
    /// Write the data folder's objects, code, images and volumes to one file, also while the server runs
    Backup(backup::BackupArgs),
    /// Make a data folder from a backup
    Restore(backup::RestoreArgs),
    /// Check isolation, toolchains, ports and disk, or a cluster's installation, and say what to mend
    Doctor(doctor::Args),
    /// Print the script by which a shell completes commands and flags: source <(hearth completions bash)
    Completions(completions::Args),
}

impl Command {
    pub async fn run(self, globals: &Globals) -> anyhow::Result<()> {
        match self {
            Self::New(args) => new::run(&args),
            Self::Dev(args) => dev::run(*args, globals).await,
            Self::Doctor(args) => doctor::run(args, globals).await,
            Self::Backup(args) => backup::back_up(&args, globals),
            Self::Restore(args) => backup::restore(&args, globals),
            Self::Completions(args) => completions::run(&args),
            Self::Deploy(args) => deploy::run(*args, globals).await,
            Self::Apply(args) => apply::run(args, globals).await,
            Self::Check(args) => check::run(args, globals),
            Self::Invoke(args) => invoke::run(args, globals).await,
            Self::Logs(args) => logs::run(args, globals).await,
            Self::List(args) => list::run(args, globals).await,
            Self::Describe { name } => describe::run(&name, globals).await,
            Self::History(args) => history::run(args, globals).await,
            Self::Rollback(args) => rollback::run(args, globals).await,
            Self::Traffic(args) => traffic::run(args, globals).await,
            Self::Secret(command) => secret::run(command, globals).await,
            Self::Token(command) => token::run(command, globals).await,
            Self::Console(args) => console::run(args, globals).await,
            Self::Trigger(command) => trigger::run(command, globals).await,
            Self::Env(args) => env::run(args, globals).await,
            Self::Image(command) => image::run(command, globals).await,
            Self::Delete { name } => {
                let server = connect(globals).await?;
                Ok(hearth_client::delete(&server, &globals.namespace, &name, &StderrProgress::new()).await?)
            }
        }
    }
}

/// Applies manifests or deploys source code, whichever `path` holds, and prints the URLs.
pub async fn deploy_or_apply(globals: &Globals, path: &Path) -> anyhow::Result<()> {
    if hearth_client::is_manifests(path, globals.data_dir()?.root()) {
        apply::run(apply::Args::of(path), globals).await
    } else {
        deploy::run(deploy::Args::of(path), globals).await
    }
}

async fn connect(globals: &Globals) -> anyhow::Result<Server> {
    let data_dir = globals.data_dir()?;
    Ok(match globals.chosen_cluster()? {
        Some(cluster) => Server::on_cluster(cluster, &data_dir, output::say).await?,
        None => match Server::connect(&data_dir).await {
            Err(Error::NoServer { data_dir, .. }) if hearth_backup::is_served(&data_dir) => {
                return Err(Error::Unavailable { data_dir }.into());
            }
            server => server?,
        },
    })
}

fn print_urls(server: &Server, urls: Vec<String>) -> anyhow::Result<()> {
    server.caveat_about(&urls).inspect(|caveat| output::say(caveat));
    output::print_lines(urls).map(drop)
}

#[derive(clap::Args)]
struct Wait {
    /// How long to wait until everything is ready
    #[arg(long, value_name = "SECONDS", default_value_t = Self::default().timeout)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl Wait {
    fn duration(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

impl Default for Wait {
    /// Long enough for a first start, which installs the runtime's libraries.
    fn default() -> Self {
        Self { timeout: 300 }
    }
}
