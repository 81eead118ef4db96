//! The `hearth` command: flags, printing and wiring.

mod cli;
mod commands;
mod install;
mod kinds;
mod log;
mod otel;
mod output;
mod progress;
mod roles;
mod settings;
mod triggers;
mod up;

use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};

use cli::{Cli, Command, Globals};

fn main() -> ExitCode {
    if let Some(status) = hearth_shim::run_if_asked() {
        return status;
    }
    hearth_sandbox::become_keeper_if_asked();
    output::choose_colours();
    let Cli { globals, command } = match up::config::complete(Cli::command, std::env::args_os().collect()) {
        Ok(words) => Cli::parse_from(words),
        Err(error) => {
            output::print_error(&error);
            // As for a mistake in a flag.
            return ExitCode::from(2);
        }
    };
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let outcome = match command {
        Command::Up(_) if globals.names_cluster() => {
            Err(anyhow::anyhow!("`hearth up` serves on this machine; for a cluster, use `hearth install`"))
        }
        Command::Up(args) => globals.settled().and_then(|globals| up::run(*args, &globals)),
        Command::Role(role) => role.run(),
        Command::Client(command) => globals.settled().and_then(|globals| block_on(command.run(&globals))),
        Command::Install(args) => block_on(install::run(&args, &globals)),
        Command::Uninstall(args) => block_on(install::uninstall(&args, &globals)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::print_error(&error);
            ExitCode::FAILURE
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot start the async runtime")?.block_on(command)
}
