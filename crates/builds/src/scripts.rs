//! Makes source that was zipped on any system, and written for Fission's builders, run here.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path};

use crate::disk::{make_executable, walk};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const FIRST_LINE_BYTES: u64 = 256;

/// What `sh -c` runs, with the build's command as its arguments. The shell looks that up on the build's own
/// `PATH`, says in the log if it is not there, and runs a script that has no `#!` line.
pub const LAUNCH: &str = r#"if command -v build-prelude >/dev/null; then . build-prelude; fi; "$@""#;

/// The one folder that holds all of the source, unless the command names it and so expects to be outside.
pub fn wrapper(source: &Path, command: &[String]) -> Option<String> {
    let mut entries = fs::read_dir(source).ok()?.flatten();
    let only = entries.next().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))?;
    let name = only.file_name().into_string().ok().filter(|_| entries.next().is_none())?;
    let names_it = |word: &String| word.trim_start_matches("./").split('/').next() == Some(&name);
    // A program with no slash is looked for on `PATH`.
    let mut paths = command.iter().enumerate().filter(|(index, word)| *index > 0 || word.contains('/'));
    (!paths.any(|(_, word)| names_it(word))).then_some(name)
}

/// Repairs the shell scripts in `source`, and returns the command to run.
pub fn make_runnable(source: &Path, command: &[String]) -> Result<Vec<String>, String> {
    let mut repaired = Ok(());
    walk(source, |path, about| {
        if about.is_file() && path.extension().is_some_and(|it| it == "sh") && repaired.is_ok() {
            repaired = repair(path).map(drop);
        }
    });
    let cannot = |error| format!("cannot prepare the build's scripts: {error}");
    repaired.map_err(cannot)?;

    let program = command.first().map_or("", String::as_str);
    let script = source.join(program);
    let is_inside =
        Path::new(program).components().all(|it| matches!(it, Component::CurDir | Component::Normal(_)));
    if !is_inside || !source.is_dir() || !(program.contains('/') || program.ends_with(".sh")) {
        return Ok(command.to_vec());
    }
    // The server itself is about to change the file, so no link may lead it elsewhere.
    let places = script.canonicalize().ok().zip(source.canonicalize().ok());
    if !places.is_some_and(|(script, source)| script.is_file() && script.starts_with(source)) {
        let problem = format!("the source has no file {program}; its top holds {}", listing(source));
        return if program.contains('/') { Err(problem) } else { Ok(command.to_vec()) };
    }
    // The build's own `sh`, which is more like Alpine's than the host's may be.
    let first_line = repair(&script).map_err(cannot)?;
    let mut command = command.to_vec();
    command[0] = format!("./{}", program.trim_start_matches("./"));
    Ok(shell_of(&first_line).into_iter().chain(command).collect())
}

/// `sh` and its options, if that is what the line asks for.
fn shell_of(first_line: &str) -> Vec<String> {
    let mut words = first_line.strip_prefix("#!").unwrap_or_default().split_whitespace();
    match words.next() {
        Some("/bin/sh" | "/bin/ash") => ["sh"].into_iter().chain(words).map(str::to_owned).collect(),
        _ => Vec::new(),
    }
}

/// A zip made on Windows has no execute bits, and its scripts may end their lines in CRLF. Returns the
/// script's first line.
fn repair(script: &Path) -> io::Result<String> {
    make_executable(script)?;
    let mut start = Vec::new();
    File::open(script)?.take(FIRST_LINE_BYTES).read_to_end(&mut start)?;
    let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if (first_line.ends_with(b"\r") || first_line.starts_with(BYTE_ORDER_MARK))
        && let Ok(text) = fs::read_to_string(script)
    {
        fs::write(script, text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))?;
    }
    Ok(String::from_utf8_lossy(first_line).trim_start_matches('\u{feff}').to_owned())
}

fn listing(folder: &Path) -> String {
    const MAX_LISTED: usize = 20;
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    let more = if names.len() > MAX_LISTED { ", ..." } else { "" };
    names.truncate(MAX_LISTED);
    if names.is_empty() { "nothing".to_owned() } else { names.join(", ") + more }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str) -> Vec<String> {
        command.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn a_build_runs_inside_a_lone_folder_that_its_command_does_not_name() {
        let source = tempfile::tempdir().unwrap();
        fs::create_dir(source.path().join("build")).unwrap();
        for (command, is_inside) in
            [("build", true), ("./build.sh", true), ("./build/run.sh", false), ("make -C build", false)]
        {
            assert_eq!(wrapper(source.path(), &words(command)).is_some(), is_inside, "{command}");
        }
        fs::write(source.path().join("main.py"), "").unwrap();
        assert_eq!(wrapper(source.path(), &words("build")), None);
    }

    #[test]
    fn a_script_from_windows_is_repaired_and_one_that_is_absent_is_named() {
        let source = tempfile::tempdir().unwrap();
        let script = source.path().join("build.sh");
        fs::write(&script, "\u{feff}#!/bin/sh -e\r\ntrue\r\n").unwrap();
        assert_eq!(make_runnable(source.path(), &words("build.sh a")), Ok(words("sh -e ./build.sh a")));
        assert_eq!(fs::read_to_string(script).unwrap(), "#!/bin/sh -e\ntrue\n");
        let problem = make_runnable(source.path(), &words("./make.sh")).unwrap_err();
        assert_eq!(problem, "the source has no file ./make.sh; its top holds build.sh");
        let elsewhere = tempfile::NamedTempFile::new().unwrap();
        std::os::unix::fs::symlink(&elsewhere, source.path().join("make.sh")).unwrap();
        assert!(make_runnable(source.path(), &words("./make.sh")).is_err());
    }
}
