//! Finds the function's file, and what runs it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::executable::{Executable, Format, format_of, only_file};
use crate::link::Load;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SHELLS: [&str; 4] = ["sh", "ash", "bash", "dash"];
/// Linux's limit for one argument.
const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;
const FIRST_LINE_BYTES: u64 = 4096;
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Program {
    name: String,
    runner: Runner,
    folder: PathBuf,
    env: BTreeMap<String, String>,
}

enum Runner {
    Itself(Executable),
    Interpreter { path: PathBuf, arguments: Vec<OsString> },
}

/// What a script's first line asks for.
#[derive(Debug, PartialEq, Eq)]
struct Shebang<'a> {
    interpreter: &'a str,
    argument: Option<&'a str>,
}

impl Program {
    pub fn load(Load { convention, code, entrypoint, mut env }: Load) -> Result<Self, String> {
        if convention != "fission" {
            return Err(format!("this worker has Fission's convention, and not {convention:?}"));
        }
        let code = wrapper(&code).filter(|inside| find(inside, &entrypoint).is_ok()).unwrap_or(code);
        let file = find(&code, &entrypoint)?;
        let folder = if code.is_dir() { &code } else { code.parent().unwrap_or(&code) }.to_owned();
        let name = file.strip_prefix(&folder).unwrap_or(&file).display().to_string();
        let search = env.remove("PATH").or_else(|| std::env::var("PATH").ok());
        let search = search.unwrap_or_else(|| DEFAULT_PATH.to_owned());
        let runner = Runner::choose(&file, &search).map_err(|cause| format!("{name} {cause}"))?;
        env.insert("PATH".to_owned(), format!("{search}:{}", folder.display()));
        env.insert("PWD".to_owned(), folder.display().to_string());
        Ok(Self { name, runner, folder, env })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// No header replaces a variable that the function has.
    pub fn command(&self, of_request: BTreeMap<String, OsString>) -> Command {
        let mut command = match &self.runner {
            Runner::Itself(executable) => executable.command(),
            Runner::Interpreter { path, arguments } => {
                let mut command = Command::new(path);
                command.args(arguments);
                command
            }
        };
        let is_free = |name: &str| !name.starts_with("HTTP_") || std::env::var_os(name).is_none();
        command.envs(of_request.iter().filter(|(name, _)| is_free(name))).envs(&self.env);
        command.current_dir(&self.folder);
        command
    }
}

impl Runner {
    /// An error's text follows the file's name.
    fn choose(file: &Path, search: &str) -> Result<Self, String> {
        match File::open(file).and_then(format_of).map_err(unreadable)? {
            Format::Program => Executable::open(file).map(Self::Itself).map_err(unreadable),
            Format::Foreign(what) => Err(what),
            Format::Library => Err("is a library, and not a program".to_owned()),
            Format::Other => Self::for_script(file, search),
        }
    }

    fn for_script(file: &Path, search: &str) -> Result<Self, String> {
        let mut start = Vec::new();
        File::open(file)
            .and_then(|it| it.take(FIRST_LINE_BYTES).read_to_end(&mut start))
            .map_err(unreadable)?;
        let first_line = String::from_utf8_lossy(start.split(|it| *it == b'\n').next().unwrap_or_default());
        if first_line.contains('\0') {
            return Err("is neither a script nor a program for Linux".to_owned());
        }
        let Shebang { interpreter, argument } = Shebang::parse(&first_line);
        let name = interpreter.rsplit('/').next().unwrap_or(interpreter);
        // Fission runs every script on BusyBox's shell, which has much that bash has and dash lacks.
        let candidates = match name {
            "sh" | "ash" => vec!["bash", interpreter, "sh", "/bin/sh"],
            "bash" | "dash" => vec![interpreter, name, "sh", "/bin/sh"],
            _ => vec![interpreter, name],
        };
        let path = candidates.into_iter().find_map(|candidate| locate(candidate, search)).ok_or_else(|| {
            format!("needs {interpreter}, which is not installed where functions run; install it, or change line 1")
        })?;
        let mut arguments: Vec<OsString> = argument.map(Into::into).into_iter().collect();
        // Other interpreters read such a file as it is.
        if SHELLS.contains(&name) && (first_line.ends_with('\r') || first_line.starts_with(BYTE_ORDER_MARK)) {
            arguments.extend(["-c".into(), as_unix_text(&fs::read(file).map_err(unreadable)?)?]);
        }
        arguments.push(file.into());
        Ok(Self::Interpreter { path, arguments })
    }
}

impl<'a> Shebang<'a> {
    fn parse(line: &'a str) -> Self {
        let split = |text: &'a str| match text.split_once([' ', '\t']) {
            Some((interpreter, rest)) => Self { interpreter, argument: Some(rest.trim_start()) },
            None => Self { interpreter: text, argument: None },
        };
        let command = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("#!").map(str::trim);
        match split(command.filter(|it| !it.is_empty()).unwrap_or("sh")) {
            // Looking now finds a missing interpreter before any request does.
            Self { interpreter, argument: Some(rest) }
                if interpreter.ends_with("/env") && !rest.starts_with('-') && !rest.contains('=') =>
            {
                split(rest)
            }
            plain => plain,
        }
    }
}

/// A lone file is the function, whatever the entrypoint says.
fn find(code: &Path, entrypoint: &str) -> Result<PathBuf, String> {
    if code.is_file() {
        return Ok(code.to_owned());
    }
    if entrypoint.is_empty() {
        return only_file(code).ok_or_else(|| "set the entrypoint to the path of the file to run".to_owned());
    }
    let missing =
        || format!("the function's code has no file {entrypoint}; the entrypoint is the path of one");
    Some(code.join(entrypoint.trim_start_matches('/'))).filter(|file| file.is_file()).ok_or_else(missing)
}

/// The one folder around everything, as when a folder has been zipped and not its content.
fn wrapper(code: &Path) -> Option<PathBuf> {
    let mut entries = fs::read_dir(code).ok()?.flatten().map(|entry| entry.path());
    entries.next().filter(|only| only.is_dir() && entries.next().is_none())
}

fn locate(program: &str, search: &str) -> Option<PathBuf> {
    // Joining leaves an absolute path as it is.
    let mut places = std::env::split_paths(search).map(|folder| folder.join(program));
    places.find(|path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok())
}

/// It becomes an argument, and not another file, so that `$0` stays true.
fn as_unix_text(script: &[u8]) -> Result<OsString, String> {
    let script = script.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(script);
    let lines = script.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let text = lines.collect::<Vec<_>>().join(&b'\n');
    if text.len() > MAX_ARGUMENT_BYTES {
        return Err("has Windows's line ends, and is too long to run with them; save it with LF".to_owned());
    }
    Ok(OsString::from_vec(text))
}

fn unreadable(error: io::Error) -> String {
    format!("cannot be read: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_line_names_an_interpreter_and_one_argument() {
        for (line, interpreter, argument) in [
            ("echo hello", "sh", None),
            ("#!", "sh", None),
            ("\u{feff}#! /bin/bash  -eu \r", "/bin/bash", Some("-eu")),
            ("#!/usr/bin/env python3", "python3", None),
            ("#!/usr/bin/env -S awk -f", "/usr/bin/env", Some("-S awk -f")),
        ] {
            assert_eq!(Shebang::parse(line), Shebang { interpreter, argument });
        }
    }
}
