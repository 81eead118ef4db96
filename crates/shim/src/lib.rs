//! What hearth runs where there is no interpreter to write it in. It has no threads, and starts quickly.
//!
//! On one machine the shim is hearth's own executable, and in a pod a static copy of `hearth-shim`.
//! `docs/worker-protocol.md` has what it speaks.

mod commands;
mod executable;
mod frames;
mod launch;
mod link;
mod signals;
mod start;

use std::process::ExitCode;

pub use start::{End, Greeting, Order, Start};

/// Runs the shim if the program's first argument is `shim`.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == "shim")?;
    let words: Vec<_> = arguments.map(|word| word.to_string_lossy().into_owned()).collect();
    let outcome = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["launch", name] | ["launch", name, "--warm"] => launch::run(name),
        ["commands"] | ["commands", "--warm"] => commands::run(),
        ["start", volume] => start::run(volume.as_ref()),
        _ => return Some(usage()),
    };
    let failed = |error| {
        eprintln!("hearth's shim: {error}");
        ExitCode::FAILURE
    };
    Some(outcome.map_or_else(failed, |()| ExitCode::SUCCESS))
}

pub fn usage() -> ExitCode {
    eprintln!("usage: shim launch NAME [--warm] | shim commands [--warm] | shim start FOLDER");
    eprintln!("hearth runs these itself, in sandboxes and pods");
    ExitCode::from(2)
}
