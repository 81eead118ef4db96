//! `up --config FILE`. Each setting becomes the flag of its name, so a new flag needs no code here.

mod file;
#[cfg(test)]
mod tests;

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

pub const HEADING: &str = "As a service";
const COMMAND: &str = "up";
/// Flags that `up` has, and that mean nothing in its file.
const NOT_SETTINGS: [&str; 4] = ["config", "help", "kubeconfig", "context"];

#[derive(clap::Args)]
#[group(id = "config_file")]
pub struct Args {
    /// A YAML file of settings, named as these flags are. Flags and variables override it
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    config: Option<PathBuf>,
}

/// The command line, with what the file sets and neither a flag nor a variable does.
pub fn complete(
    command: impl FnOnce() -> Command,
    mut words: Vec<OsString>,
) -> anyhow::Result<Vec<OsString>> {
    if !words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--config")) {
        return Ok(words);
    }
    let mut command = command();
    // A flag may require another that only the file has. The real parse reports what is wrong.
    let Ok(matches) = command.clone().ignore_errors(true).try_get_matches_from(&words) else {
        return Ok(words);
    };
    let Some(given) = matches.subcommand_matches(COMMAND) else { return Ok(words) };
    let Some(path) = given.get_one::<PathBuf>("config") else { return Ok(words) };
    let whole = command.clone();
    command.build();
    let Some(up) = command.find_subcommand(COMMAND) else { return Ok(words) };

    let folder = std::path::absolute(path)?.with_file_name("");
    let mut added = Vec::new();
    let mut mistakes = Vec::new();
    for setting in file::read(path)? {
        match flags_for(up, given, &setting, &folder) {
            Ok(flags) => added.extend(flags),
            Err(error) => mistakes.push(format!("{}:{}: {error}", path.display(), setting.line)),
        }
    }
    if !mistakes.is_empty() {
        bail!(mistakes.join("\n"));
    }
    let is_sound_alone = whole.clone().try_get_matches_from(&words).is_ok();
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, added);
    if let Some(error) = whole.try_get_matches_from(&words).err().filter(|_| is_sound_alone) {
        bail!("{}: {}", path.display(), first_paragraph(&error));
    }
    Ok(words)
}

/// A setting that is overridden gives none, but is still checked.
fn flags_for(
    up: &Command,
    given: &ArgMatches,
    setting: &file::Setting,
    folder: &Path,
) -> anyhow::Result<Vec<OsString>> {
    let key = &setting.key;
    let arg = settings(up).find(|arg| name(arg) == key).ok_or_else(|| unknown(up, key))?;
    let flags = match (arg.get_action(), &setting.value) {
        (_, Value::Null) => bail!("{key} has no value; give it one, or remove the line"),
        (ArgAction::SetTrue, Value::Bool(is_on)) => Vec::from_iter(is_on.then(|| format!("--{key}").into())),
        (ArgAction::SetTrue, other) => bail!("{key} is {other}; write true or false"),
        (ArgAction::Append, Value::Array(items)) => {
            items.iter().map(|item| flag(arg, item, folder)).collect::<anyhow::Result<_>>()?
        }
        (_, value) => vec![flag(arg, value, folder)?],
    };
    let source = given.value_source(arg.get_id().as_str());
    let is_overridden = matches!(source, Some(ValueSource::CommandLine | ValueSource::EnvVariable));
    Ok(if is_overridden { Vec::new() } else { flags })
}

fn settings(up: &Command) -> impl Iterator<Item = &Arg> {
    up.get_arguments().filter(|arg| !arg.is_hide_set() && !NOT_SETTINGS.contains(&name(arg)))
}

fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or(arg.get_id().as_str())
}

fn unknown(up: &Command, key: &str) -> anyhow::Error {
    let plain = key.trim_start_matches('-').to_lowercase().replace('_', "-");
    let likeness = settings(up).map(name).map(|known| (strsim::jaro(&plain, known), known));
    match likeness.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, close)) => anyhow!("there is no setting {key:?}; did you mean {close}?"),
        None => {
            anyhow!("there is no setting {key:?}; the names are those of the flags in `hearth up --help`")
        }
    }
}

fn flag(arg: &Arg, value: &Value, folder: &Path) -> anyhow::Result<OsString> {
    let key = name(arg);
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        Value::Array(_) => bail!("{key} takes one value, not a list"),
        Value::Null | Value::Object(_) => bail!("{key} takes a plain value, not {value}"),
    };
    let is_path = arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() && !text.is_empty();
    let text = match (is_path, text.strip_prefix("~/").zip(std::env::home_dir())) {
        (true, Some((rest, home))) => home.join(rest).into_os_string(),
        (true, None) => folder.join(&text).into_os_string(),
        (false, _) => OsString::from(&text),
    };
    check(arg, &text).map_err(|advice| anyhow!("{key} cannot be {value}: {advice}"))?;
    let mut flag = OsString::from(arg.get_long().map(|long| format!("--{long}=")).unwrap_or_default());
    flag.push(text);
    Ok(flag)
}

/// Tries the flag's own parser on it.
fn check(arg: &Arg, text: &OsString) -> Result<(), String> {
    let alone = Arg::new("value").value_parser(arg.get_value_parser().clone()).action(ArgAction::Append);
    let command =
        Command::new("setting").no_binary_name(true).arg(alone.value_delimiter(arg.get_value_delimiter()));
    let Err(error) = command.try_get_matches_from([&OsString::from("--"), text]) else { return Ok(()) };
    let choices = Vec::from_iter(arg.get_possible_values().iter().map(|it| it.get_name().to_owned()));
    Err(match error.source() {
        Some(cause) => cause.to_string(),
        None if choices.is_empty() => "give it a value".to_owned(),
        None => format!("write one of {}", choices.join(", ")),
    })
}

/// Leaves out the usage.
fn first_paragraph(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraph = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Vec::from_iter(paragraph.split_whitespace()).join(" ")
}
