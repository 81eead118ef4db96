//! Data goes to stdout and all else to stderr. Neither panics when its reader has gone.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::Context;
use console::Style;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Listening,
    /// As after `| head`. That is no error, but there is no point in writing more.
    Gone,
}

/// For each stream by itself, and by the rules that clap has for the help.
pub fn choose_colours() {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    let is_able = !["", "dumb"].iter().any(|it| variable("TERM") == *it) && variable("CLICOLOR") != "0";
    let is_forced = !["", "0"].iter().any(|it| variable("CLICOLOR_FORCE") == *it);
    let colours = |is_terminal| variable("NO_COLOR").is_empty() && (is_forced || (is_terminal && is_able));
    console::set_colors_enabled(colours(io::stdout().is_terminal()));
    console::set_colors_enabled_stderr(colours(io::stderr().is_terminal()));
}

/// Left to itself, clap colours a dumb terminal wherever `CI` is set.
pub fn colours_of_help() -> clap::ColorChoice {
    let is_coloured = console::colors_enabled() || console::colors_enabled_stderr();
    if is_coloured { clap::ColorChoice::Auto } else { clap::ColorChoice::Never }
}

/// Writes to stdout at once.
pub fn print(data: impl AsRef<[u8]>) -> anyhow::Result<Reader> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        result => result.map(|()| Reader::Listening).context("cannot write to standard output"),
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> anyhow::Result<Reader> {
    print(lines.into_iter().map(|line| line + "\n").collect::<String>())
}

/// Writes a line to stderr.
pub fn say(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// A failure that the command's own output has explained.
#[derive(Debug)]
pub struct AlreadySaid;

impl std::fmt::Display for AlreadySaid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("see above")
    }
}

impl std::error::Error for AlreadySaid {}

/// Prints an error with its causes, and what to do about it if that is known.
pub fn print_error(error: &anyhow::Error) {
    if !error.is::<AlreadySaid>() {
        say(&render_error(error));
    }
}

fn render_error(error: &anyhow::Error) -> String {
    let hint = error.chain().find_map(|cause| cause.downcast_ref::<hearth_client::Error>()?.hint());
    let hint = hint.map(|hint| format!("\n{}", labelled("hint", hint))).unwrap_or_default();
    labelled("error", &format!("{error:#}")) + &hint
}

/// Later lines are indented, so that each message stands out as one.
pub fn labelled(label: &str, text: &str) -> String {
    // Only these go to stderr.
    let style = match label {
        "error" => Style::new().red().bold(),
        "warning" => Style::new().yellow().bold(),
        "hint" => Style::new().cyan(),
        _ => Style::new(),
    };
    format!("{}: {}", style.for_stderr().apply_to(label), text.trim_end().replace('\n', "\n  "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_shows_its_causes_and_then_a_hint() {
        let error = hearth_client::Error::Input { message: "broken\nline 3".into(), hint: "fix it".into() };
        let text = render_error(&anyhow::Error::from(error).context("cannot deploy f"));
        assert_eq!(
            console::strip_ansi_codes(&text),
            "error: cannot deploy f: broken\n  line 3\nhint: fix it"
        );
    }
}
