use std::path::PathBuf;

use hearth_client::{DEFAULT_NAMESPACE, DataDir};

use crate::{commands, roles, up};

#[derive(clap::Parser)]
#[command(name = "hearth", version, about)]
pub struct Cli {
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the server in the foreground, and deploy or apply each PATH
    Up(up::Args),
    #[command(flatten)]
    Client(commands::Command),
    #[command(flatten)]
    Role(roles::Role),
}

#[derive(Clone, Debug, clap::Args)]
pub struct Globals {
    /// The server's data folder [default: hearth in the XDG data home]
    #[arg(long, global = true, env = "HEARTH_DATA_DIR", value_name = "DIR", help_heading = "Global options")]
    data_dir: Option<PathBuf>,
    /// The namespace to work in
    #[arg(short, long, global = true, default_value = DEFAULT_NAMESPACE, value_parser = namespace)]
    #[arg(help_heading = "Global options")]
    pub namespace: String,
}

impl Globals {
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
        assert_eq!((globals.data_dir, globals.namespace.as_str()), (Some("/d".into()), "a"));
    }
}
