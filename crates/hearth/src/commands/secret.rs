use std::io::{self, IsTerminal, Read};

use anyhow::{Context, ensure};
use clap::error::ErrorKind;
use console::Term;
use hearth_client::{MAX_SECRET_BYTES, SecretName, SecretSummary};

use super::list::{Format, table};
use super::{Wait, connect};
use crate::progress::StderrProgress;
use crate::{Globals, output};

const HEADER: [&str; 4] = ["NAME", "KEYS", "CREATED", "USED BY"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set one key from a prompt or from standard input, and reload the functions that use it
    Set(SetArgs),
    /// List Secrets, their keys and what uses them, but no value
    List {
        /// How to print the list
        #[arg(short, long, value_name = "FORMAT", default_value = "table")]
        output: Format,
    },
    /// Delete a Secret, or one of its keys
    Delete {
        /// The Secret, or one key of it
        #[arg(value_name = "NAME[/KEY]")]
        name: SecretName,
        /// Even if something uses it
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// The Secret, and its key [default key: its only one, or else value]
    #[arg(value_name = "NAME[/KEY]")]
    name: String,
    /// Taken only so that the refusal does not repeat it
    #[arg(hide = true)]
    value: Vec<String>,
    #[command(flatten)]
    wait: Wait,
}

pub async fn run(command: Command, globals: &Globals) -> anyhow::Result<()> {
    let namespace = &globals.namespace;
    match command {
        Command::Set(SetArgs { name: text, value, wait }) => {
            if text.contains('=') || !value.is_empty() {
                refuse(
                    "a value is read from a prompt or standard input, so that no shell's history keeps it. \
                     Name one key, as in `hearth secret set NAME/KEY` or `hearth secret set NAME/KEY < FILE`",
                );
            }
            let name: SecretName = text.parse().unwrap_or_else(|why| refuse(why));
            // First, so that nobody types a value in vain.
            let server = connect(globals).await?;
            let (value, progress) = (read_value(&text)?, StderrProgress::new());
            Ok(hearth_client::set_secret(&server, namespace, &name, &value, wait.duration(), &progress)
                .await?)
        }
        Command::List { output } => {
            list(&hearth_client::list_secrets(&connect(globals).await?, namespace).await?, namespace, output)
        }
        Command::Delete { name, force } => {
            let server = connect(globals).await?;
            Ok(hearth_client::delete_secret(&server, namespace, &name, force, &StderrProgress::new()).await?)
        }
    }
}

/// As a mistake in the flags, but without the argument that clap would repeat.
fn refuse(why: &str) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{why}\n")).exit()
}

fn read_value(name: &str) -> anyhow::Result<Vec<u8>> {
    let mut value = Vec::new();
    if io::stdin().is_terminal() {
        let terminal = Term::stderr();
        ensure!(terminal.is_term(), "cannot prompt while standard error is redirected; pipe the value in");
        terminal.write_str(&format!("Value of {name} (not shown): "))?;
        value = terminal.read_secure_line().context("cannot read the value")?.into_bytes();
    } else {
        let mut input = io::stdin().take(MAX_SECRET_BYTES as u64 + 1);
        input.read_to_end(&mut value).context("cannot read standard input")?;
        ensure!(
            value.len() <= MAX_SECRET_BYTES,
            "the value is over 1 MiB, which is all that a Secret can hold"
        );
        value.truncate(without_line_end(&value).len());
    }
    // An unset variable in a script would otherwise wipe out a value.
    ensure!(!value.is_empty(), "the value is empty, so nothing was set");
    Ok(value)
}

/// `echo` ends a line of text with one. A file of several lines, or a binary one, stays as it is.
fn without_line_end(value: &[u8]) -> &[u8] {
    let line = value.strip_suffix(b"\r\n").or(value.strip_suffix(b"\n"));
    let is_plain = |line: &&[u8]| str::from_utf8(line).is_ok_and(|text| !text.contains(char::is_control));
    line.filter(is_plain).unwrap_or(value)
}

fn list(secrets: &[SecretSummary], namespace: &str, format: Format) -> anyhow::Result<()> {
    let listed = |items: &[String]| if items.is_empty() { "-".to_owned() } else { items.join(", ") };
    let row =
        |it: &SecretSummary| [it.name.clone(), listed(&it.keys), it.created.clone(), listed(&it.used_by)];
    match format {
        Format::Json => output::print_lines([serde_json::to_string_pretty(secrets)?]).map(drop),
        Format::Table if secrets.is_empty() => {
            let advice = "Make one with `hearth secret set NAME`.";
            output::say(&format!("There are no Secrets in namespace {namespace}. {advice}"));
            Ok(())
        }
        Format::Table => output::print_lines([table(HEADER, secrets.iter().map(row))]).map(drop),
    }
}
