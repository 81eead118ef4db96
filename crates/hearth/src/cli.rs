use std::path::PathBuf;

use anyhow::Context;
use hearth_client::{Cluster, DEFAULT_NAMESPACE, DataDir};

use crate::{commands, install, output, roles, up};

#[derive(clap::Parser)]
#[command(name = "hearth", version, about, color = output::colours_of_help())]
pub struct Cli {
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the server in the foreground, and deploy or apply each PATH
    Up(Box<up::Args>),
    #[command(flatten)]
    Client(commands::Command),
    /// Put hearth on a Kubernetes cluster, or upgrade it there
    Install(Box<install::Args>),
    /// Take hearth off a cluster. Objects, CRDs and stored code stay
    Uninstall(install::UninstallArgs),
    #[command(flatten)]
    Role(roles::Role),
}

#[derive(Clone, Debug, clap::Args)]
pub struct Globals {
    /// The server's data folder [default: hearth in the XDG data home]
    #[arg(long, global = true, env = "HEARTH_DATA_DIR", value_name = "DIR", help_heading = "Global options")]
    data_dir: Option<PathBuf>,
    /// The namespace to work in [default: the context's on a cluster, or else default]
    #[arg(short = 'n', long = "namespace", global = true, value_name = "NAMESPACE", value_parser = namespace)]
    #[arg(help_heading = "Global options")]
    chosen_namespace: Option<String>,
    /// Work on the cluster or the hearth server of this kubeconfig, not on this machine
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    kubeconfig: Option<PathBuf>,
    /// Work on the cluster of this context, from --kubeconfig or else from kubectl's own
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    context: Option<String>,
    /// Set by [`Globals::settled`].
    #[arg(skip)]
    pub namespace: String,
}

impl Globals {
    pub fn settled(mut self) -> anyhow::Result<Self> {
        let cluster = self.chosen_cluster()?;
        let of_context = cluster.as_ref().and_then(Cluster::namespace);
        self.namespace = self.chosen_namespace().or(of_context).unwrap_or(DEFAULT_NAMESPACE).to_owned();
        Ok(self)
    }

    pub fn chosen_namespace(&self) -> Option<&str> {
        self.chosen_namespace.as_deref()
    }

    /// `KUBECONFIG` alone never does, so that no command reaches a cluster by accident.
    pub fn names_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub fn chosen_cluster(&self) -> anyhow::Result<Option<Cluster>> {
        let choose = || Cluster::choose(self.kubeconfig.as_deref(), self.context.as_deref());
        Ok(self.names_cluster().then(choose).transpose()?)
    }

    /// For a command that works only on a cluster.
    pub async fn cluster(&self) -> anyhow::Result<kube::Client> {
        let cluster = self.chosen_cluster()?.context("name the cluster with --kubeconfig or --context")?;
        Ok(cluster.client().await?)
    }

    pub fn with_data_dir(&self, data_dir: &DataDir) -> Self {
        Self { data_dir: Some(data_dir.root().to_owned()), ..self.clone() }
    }

    pub fn data_dir(&self) -> anyhow::Result<DataDir> {
        Ok(DataDir::locate(self.data_dir.as_deref())?)
    }
}

fn namespace(text: &str) -> Result<String, String> {
    match hearth_client::check_name("--namespace", text) {
        Ok(()) => Ok(text.to_owned()),
        Err(error) => Err(error.hint().unwrap_or_default().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn global_flags_go_on_either_side_of_the_command() {
        let globals =
            Cli::parse_from(["hearth", "--data-dir", "/d", "invoke", "f", "--data", "-1", "-n", "a"]).globals;
        let globals = globals.settled().unwrap();
        assert_eq!((globals.data_dir, globals.namespace.as_str()), (Some("/d".into()), "a"));
    }
}
