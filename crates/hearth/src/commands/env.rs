use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use anyhow::Context;
use hearth_client::Tools;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::connect;
use crate::progress::StderrProgress;
use crate::{Globals, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the output
    #[arg(long, value_enum, default_value_t = Shell::Sh)]
    shell: Shell,
    /// Run this with the variables set, instead of printing them; on a cluster, ports are forwarded meanwhile
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "shell")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    /// Also bash and zsh
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (server, progress) = (connect(globals).await?, StderrProgress::new());
    let Some((program, arguments)) = args.command.split_first() else {
        let variables = Tools::lasting(&server, &globals.namespace, &progress).await?.variables;
        let script: Vec<u8> =
            variables.iter().flat_map(|(name, value)| args.shell.export(name, value)).collect();
        return output::print(script).map(drop);
    };
    let tools = Tools::open(&server, &globals.namespace, &progress).await?;
    // An interrupt is for the command, which may outlive it, as a shell does.
    let _interrupts = signal(SignalKind::interrupt())?;
    let mut command = Command::new(program);
    command.args(arguments).envs(tools.variables.iter().cloned());
    let status = tokio::select! {
        status = command.status() => status.with_context(|| format!("cannot run {}", program.display()))?,
        never = tools.serve(&progress) => match never {},
    };
    drop(tools);
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

impl Shell {
    /// In bytes, since a path need not be UTF-8.
    fn export(self, name: &str, value: &OsStr) -> Vec<u8> {
        let mut line = match self {
            Self::Sh => format!("export {name}='"),
            Self::Fish => format!("set -gx {name} '"),
        }
        .into_bytes();
        for &byte in value.as_bytes() {
            match (self, byte) {
                (Self::Sh, b'\'') => line.extend(br"'\''"),
                (Self::Fish, b'\'' | b'\\') => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
        // The semicolon keeps the lines apart in `eval $(hearth env)`, which joins them.
        line.extend(b"';\n");
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_text() {
        let export = |shell: Shell| String::from_utf8(shell.export("A", r"it's $x \".as_ref())).unwrap();
        assert_eq!(export(Shell::Sh), "export A='it'\\''s $x \\';\n");
        assert_eq!(export(Shell::Fish), "set -gx A 'it\\'s $x \\\\';\n");
    }
}
