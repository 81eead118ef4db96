//! Judges a compiled program before it is run, and runs one that has lost its execute bit.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::endian::AnyEndian;
use elf::{ElfStream, ParseError, abi};
use rustix::fs::{Access, MemfdFlags};

const MACHINES: [(u16, &str); 7] = [
    (abi::EM_386, "x86"),
    (abi::EM_X86_64, "x86_64"),
    (abi::EM_ARM, "arm"),
    (abi::EM_AARCH64, "aarch64"),
    (abi::EM_PPC64, "powerpc64"),
    (abi::EM_RISCV, "riscv64"),
    (abi::EM_S390, "s390x"),
];

#[derive(Debug, PartialEq, Eq)]
pub enum Format {
    Program,
    /// Compiled, but it cannot run here. The text follows the file's name.
    Foreign(String),
    /// A shared object, as Go's plugins are.
    Library,
    Other,
}

pub struct Executable {
    path: PathBuf,
    /// In memory, since the code is read-only and there may be no folder to write to.
    copy: Option<File>,
}

impl Executable {
    pub fn open(path: &Path) -> io::Result<Self> {
        let copy = || {
            let mut copy = File::from(rustix::fs::memfd_create("function", MemfdFlags::CLOEXEC)?);
            io::copy(&mut File::open(path)?, &mut copy).map(|_| copy)
        };
        let lacks_permission = rustix::fs::access(path, Access::EXEC_OK).is_err();
        Ok(Self { path: path.to_owned(), copy: lacks_permission.then(copy).transpose()? })
    }

    pub fn command(&self) -> Command {
        let Some(copy) = &self.copy else { return Command::new(&self.path) };
        let mut command = Command::new(format!("/proc/self/fd/{}", copy.as_raw_fd()));
        command.arg0(&self.path);
        command
    }
}

pub fn format_of(mut file: impl Read + Seek) -> io::Result<Format> {
    let mut start = Vec::new();
    file.by_ref().take(64).read_to_end(&mut start)?;
    Ok(match start[..] {
        [0x7f, b'E', b'L', b'F', ..] => {
            format_of_elf(file).unwrap_or_else(|error| Format::Foreign(format!("is damaged ({error})")))
        }
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, ..=9, ..] => built_for("macOS"),
        [b'M', b'Z', ..] if start.contains(&0) => built_for("Windows"),
        _ => Format::Other,
    })
}

fn format_of_elf(file: impl Read + Seek) -> Result<Format, ParseError> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file)?;
    let machine = MACHINES.iter().find(|(number, _)| *number == elf.ehdr.e_machine).map(|(_, name)| *name);
    // A 64-bit kernel usually runs the 32-bit programs of its own family.
    if let Some(other) = machine.filter(|it| *it != ARCH && (*it, ARCH) != ("x86", "x86_64")) {
        return Ok(built_for(other));
    }
    let has_loader = elf.segments().iter().any(|segment| segment.p_type == abi::PT_INTERP);
    let needs_loader = elf.dynamic()?.is_some_and(|all| all.iter().any(|it| it.d_tag == abi::DT_NEEDED));
    let is_library = elf.ehdr.e_entry == 0 || (needs_loader && !has_loader);
    Ok(if is_library { Format::Library } else { Format::Program })
}

fn built_for(target: &str) -> Format {
    Format::Foreign(format!("is built for {target}; build it for Linux on {ARCH}"))
}

pub fn only_file(folder: &Path) -> Option<PathBuf> {
    let mut files = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).filter(|it| it.is_file());
    files.next().filter(|_| files.next().is_none())
}

/// Says why a file that exists did not start.
pub fn explain(name: &str, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => {
            format!(
                "cannot run {name}: it is linked against a C library that is not here; link it statically"
            )
        }
        _ => format!("cannot run {name}: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_told_from_what_cannot_run_here() {
        let own = std::fs::read("/bin/sh").unwrap();
        let format = |bytes: &[u8]| format_of(io::Cursor::new(bytes)).unwrap();
        let changed = |at: usize, bytes: &[u8]| [&own[..at], bytes, &own[at + bytes.len()..]].concat();
        assert_eq!(format(&own), Format::Program);
        assert_eq!(format(&changed(24, &[0; 8])), Format::Library);
        assert_eq!(format(&changed(18, &abi::EM_RISCV.to_le_bytes())), built_for("riscv64"));
        assert_eq!(format(b"\xcf\xfa\xed\xfe"), built_for("macOS"));
        assert!(matches!(format(&own[..20]), Format::Foreign(it) if it.contains("damaged")));
        assert_eq!(format(b"MZ=1; echo $MZ"), Format::Other);
    }
}
