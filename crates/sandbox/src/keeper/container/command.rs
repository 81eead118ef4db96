//! Finds a container's command and runs it, or says what is wrong with it.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::container::{Invocation, NotStarted};
use crate::sys::SingleThreaded;

const NOT_FOUND: i32 = 127;
const CANNOT_RUN: i32 = 126;
/// Enough for a `#!` line, and for the name of its loader that a program has near its start.
const HEAD_BYTES: u64 = 4096;
const ELF: &[u8] = b"\x7fELF";
/// ELF's numbers for machines, with Rust's names and those of images.
const MACHINES: [(u16, &str, &str); 7] = [
    (3, "x86", "386"),
    (21, "powerpc64", "ppc64le"),
    (22, "s390x", "s390x"),
    (40, "arm", "arm"),
    (62, "x86_64", "amd64"),
    (183, "aarch64", "arm64"),
    (243, "riscv64", "riscv64"),
];

/// Returns only if it fails.
pub fn exec(alone: SingleThreaded, invocation: &Invocation) -> NotStarted {
    let failed = |exit_code, cause| NotStarted { cause, exit_code: Some(exit_code) };
    let name = invocation.command.first().map_or("", String::as_str);
    let path = invocation.env.get("PATH").map_or("", String::as_str);
    let Some(program) = find(name, path) else {
        let place = if name.contains('/') { "the image".into() } else { format!("its PATH, {path:.500}") };
        return failed(NOT_FOUND, format!("its command \"{name:.200}\" is not in {place}"));
    };
    let Err(error) = run(alone, &program, invocation);
    let mut head = Vec::new();
    if program.is_file() {
        _ = File::open(&program).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    }
    failed(CANNOT_RUN, format!("its command {} {}", program.display(), diagnose(&error, &head)))
}

fn find(name: &str, path: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(|program| program.exists());
    }
    let mut files = path.split(':').map(|folder| Path::new(folder).join(name)).filter(|it| it.is_file());
    files.clone().find(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok()).or_else(|| files.next())
}

fn run(
    alone: SingleThreaded,
    program: &Path,
    invocation: &Invocation,
) -> io::Result<std::convert::Infallible> {
    let arguments = invocation.command.iter().map(|word| CString::new(word.as_str()));
    let env = invocation.env.iter().map(|(name, value)| CString::new(format!("{name}={value}")));
    let (arguments, env): (Vec<_>, Vec<_>) =
        (arguments.collect::<Result<_, _>>()?, env.collect::<Result<_, _>>()?);
    Err(alone.exec(&CString::new(program.as_os_str().as_encoded_bytes())?, &arguments, &env))
}

/// Completes a sentence about a file that exists, and that starts with `head`.
fn diagnose(error: &io::Error, head: &[u8]) -> String {
    match (error.raw_os_error(), interpreter(head), foreign_machine(head)) {
        (_, _, Some((theirs, ours))) => {
            format!("is built for {theirs}, and this machine is {ours}; build the image for linux/{ours}")
        }
        (Some(libc::ENOENT), Some(name), _) if name.ends_with('\r') => {
            "has Windows line ends; save it with Unix ones".into()
        }
        (Some(libc::ENOENT), Some(name), _) if head.starts_with(ELF) => {
            format!(
                "needs the loader {name}, which the image lacks; link it statically, or change the base image"
            )
        }
        (Some(libc::ENOENT), Some(name), _) => format!("needs the interpreter {name}, which the image lacks"),
        (Some(libc::ENOEXEC), None, _) => "is neither a program nor a script that starts with #!".into(),
        (Some(libc::EACCES), ..) => "is not an executable file; check its mode in the image".into(),
        (Some(libc::E2BIG), ..) => "has a variable or argument of over 128 KiB, or too many in all".into(),
        (None, ..) => "has a variable or argument with a zero byte in it".into(),
        _ => format!("cannot be run: {error}"),
    }
}

/// The names of the program's machine and of this one, if they differ.
fn foreign_machine(head: &[u8]) -> Option<(&'static str, &'static str)> {
    let number = u16::from_le_bytes(*head.strip_prefix(ELF).and(head.get(18..))?.first_chunk()?);
    let (own, _, ours) = MACHINES.into_iter().find(|(_, name, _)| *name == std::env::consts::ARCH)?;
    let theirs = MACHINES.into_iter().find(|it| it.0 == number).map_or("another machine", |it| it.2);
    (number != own).then_some((theirs, ours))
}

/// What a script's first line names, or a 64-bit program's `PT_INTERP`.
fn interpreter(head: &[u8]) -> Option<String> {
    const PT_INTERP: [u8; 4] = 3u32.to_le_bytes();
    let first_word = |text: &[u8]| {
        let word = text.split(|byte| b" \t\n\0".contains(byte)).find(|word| !word.is_empty())?;
        Some(String::from_utf8_lossy(word).into_owned())
    };
    if let Some(line) = head.strip_prefix(b"#!") {
        return first_word(line);
    }
    let offset =
        |bytes: &[u8], at| usize::try_from(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?)).ok();
    let (table, count) = (offset(head.strip_prefix(ELF).and(Some(head))?, 32)?, *head.get(56)?);
    let entry = head.get(table..)?.chunks(56).take(count.into()).find(|it| it.starts_with(&PT_INTERP))?;
    first_word(head.get(offset(entry, 8)?..)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(error: i32, head: &[u8]) -> String {
        diagnose(&io::Error::from_raw_os_error(error), head)
    }

    #[test]
    fn a_script_is_explained_by_its_first_line() {
        assert!(said(libc::ENOENT, b"#! /bin/bash -e\n").contains("interpreter /bin/bash,"));
        assert!(said(libc::ENOENT, b"#!/bin/sh\r\n").contains("Windows line ends"));
        assert!(said(libc::ENOEXEC, b"echo hi\n").contains("#!"));
    }

    #[test]
    fn a_program_is_explained_by_its_header() {
        let mut head = std::fs::read("/bin/sh").unwrap();
        assert!(said(libc::ENOENT, &head).contains("needs the loader /"));
        head[18..20].copy_from_slice(&22u16.to_le_bytes());
        assert!(said(libc::ENOEXEC, &head).starts_with("is built for s390x"));
        assert!(said(libc::ENOEXEC, &head[..10]).contains("neither"));
    }
}
