mod show;

use std::io::{self, IsTerminal};

use hearth_client::{Error, Firing, Replayed, Server, Trigger};

pub use show::state;

use super::connect;
use super::list::Format;
use crate::progress::StderrProgress;
use crate::{Globals, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List triggers with their state, or show all about one
    List {
        /// The trigger, as NAME or KIND/NAME
        name: Option<String>,
        /// List those of all namespaces
        #[arg(short = 'A', long, conflicts_with = "name")]
        all_namespaces: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Call a trigger's function now, once, and print its reply
    Fire {
        #[command(flatten)]
        named: Named,
        /// The message or object, or a body in place of a schedule's payload
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        data: Option<String>,
    },
    /// List the messages that failed and were recorded
    Failures {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        output: Output,
    },
    /// Send the recorded messages to the function again; those that fail again stay
    Replay(Named),
    /// Delete the recorded messages for good
    Discard(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// The trigger, as NAME or KIND/NAME
    name: String,
}

#[derive(clap::Args)]
pub struct Output {
    /// How to print the list
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "table")]
    format: Format,
}

pub async fn run(command: Command, globals: &Globals) -> anyhow::Result<()> {
    let (server, namespace) = (connect(globals).await?, globals.namespace.as_str());
    let find = async |name: &str| Trigger::find(&server, namespace, name).await;
    match command {
        Command::List { name: None, all_namespaces, output } => {
            list(&server, (!all_namespaces).then_some(namespace), output.format).await
        }
        Command::List { name: Some(name), output, .. } => {
            let summary = find(&name).await?.summary;
            match output.format {
                Format::Json => output::print_lines([serde_json::to_string_pretty(&[summary])?]).map(drop),
                Format::Table => output::print_lines(show::details(&summary)).map(drop),
            }
        }
        Command::Fire { named, data } => print_replies(&find(&named.name).await?.fire(data).await?),
        Command::Failures { named, output } => failures(&find(&named.name).await?, output.format).await,
        Command::Replay(named) => replay(&find(&named.name).await?).await,
        Command::Discard(named) => {
            let trigger = find(&named.name).await?;
            let count = trigger.discard().await?;
            output::print_lines([format!("{trigger}: {count} discarded")]).map(drop)
        }
    }
}

async fn list(server: &Server, namespace: Option<&str>, format: Format) -> anyhow::Result<()> {
    let triggers = hearth_client::list_triggers(server, namespace).await?;
    match format {
        Format::Json => output::print_lines([serde_json::to_string_pretty(&triggers)?]).map(drop),
        Format::Table if triggers.is_empty() => {
            let place = namespace.map(|name| format!(" in namespace {name}; -A lists those of all"));
            let advice = "Make one with `hearth deploy PATH --cron EXPR`, or with `hearth apply`.";
            output::say(&format!("There are no event triggers{}. {advice}", place.unwrap_or_default()));
            Ok(())
        }
        Format::Table => output::print_lines(show::listing(&triggers, namespace.is_none())).map(drop),
    }
}

async fn failures(trigger: &Trigger<'_>, format: Format) -> anyhow::Result<()> {
    let failures = trigger.failures().await?;
    match format {
        Format::Json => output::print_lines([serde_json::to_string_pretty(&failures)?]).map(drop),
        Format::Table if failures.is_empty() => {
            output::say(&format!("{trigger} has no recorded failures."));
            Ok(())
        }
        Format::Table => output::print_lines([show::failures(&failures)]).map(drop),
    }
}

async fn replay(trigger: &Trigger<'_>) -> anyhow::Result<()> {
    let Replayed { succeeded, failed, last_error } = trigger.replay(&StderrProgress::new()).await?;
    output::print_lines([format!("{trigger}: {succeeded} succeeded, {failed} failed")])?;
    if failed == 0 {
        return Ok(());
    }
    let cause = last_error.map(|error| format!("; the last error: {error}")).unwrap_or_default();
    Err(Error::Input {
        message: format!("what failed again stays in the record{cause}"),
        hint: "mend that and replay again, or give those up with `hearth trigger discard`".into(),
    }
    .into())
}

fn print_replies(firings: &[Firing]) -> anyhow::Result<()> {
    let are_several = firings.len() > 1;
    for Firing { function, result, body, succeeded } in firings {
        if are_several || (*succeeded && body.is_empty()) {
            output::say(&format!("{function}: {result}"));
        }
        // A pipe gets a lone reply as it is.
        let is_for_lines = are_several || !succeeded || io::stdout().is_terminal();
        let end = if is_for_lines && !body.is_empty() && !body.ends_with('\n') { "\n" } else { "" };
        output::print(format!("{body}{end}"))?;
    }
    let failed = firings.iter().filter(|it| !it.succeeded);
    let causes: Vec<_> = failed.map(|it| format!("function {} failed: {}", it.function, it.result)).collect();
    anyhow::ensure!(causes.is_empty(), causes.join("\n"));
    Ok(())
}
