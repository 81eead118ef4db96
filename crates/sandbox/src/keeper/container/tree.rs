//! Paths beneath a folder whose contents a stranger chose. Every link is read as if that folder were `/`.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use crate::error::Step;

const MAX_LINKS: u32 = 40;
/// A mount or a rename anywhere on the machine makes the kernel give up on a path with `..` in it.
const MAX_TRIES: usize = 64;

pub struct Tree(pub OwnedFd);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Folder,
    File,
    /// Made as a folder.
    Either,
}

impl Tree {
    pub fn at(path: &Path) -> crate::error::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = rustix::fs::openat(CWD, path, flags, Mode::empty());
        folder.map(Self).step(format_args!("open {}", path.display()))
    }

    pub fn open(&self, path: &Path, kind: Kind) -> Result<OwnedFd> {
        let only_folder = if kind == Kind::Folder { OFlags::DIRECTORY } else { OFlags::empty() };
        let found = self.resolve(path, OFlags::PATH | only_folder, ResolveFlags::empty())?;
        if kind == Kind::File && file_type(&found)? == FileType::Directory {
            return Err(Errno::ISDIR);
        }
        Ok(found)
    }

    /// For reading, and only a regular file.
    pub fn open_file(&self, path: &Path, crosses_mounts: bool) -> Result<File> {
        let bounds = if crosses_mounts { ResolveFlags::empty() } else { ResolveFlags::NO_XDEV };
        let file = self.resolve(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY, bounds)?;
        if file_type(&file)? == FileType::RegularFile { Ok(file.into()) } else { Err(Errno::INVAL) }
    }

    /// Like `open`, but makes what is missing, the end of a dangling link too.
    pub fn make(&self, path: &Path, kind: Kind) -> Result<OwnedFd> {
        self.make_within(path, kind, &mut { MAX_LINKS })
    }

    fn make_within(&self, path: &Path, kind: Kind, links_left: &mut u32) -> Result<OwnedFd> {
        let parent = match (self.open(path, kind), path.parent()) {
            (Err(Errno::NOENT), Some(parent)) => parent,
            (found, _) => return found,
        };
        let folder = self.make_within(parent, Kind::Folder, links_left)?;
        let Some(name) = path.file_name() else { return self.open(path, kind) };
        if let Ok(target) = rustix::fs::readlinkat(&folder, name, Vec::new()) {
            *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
            return self.make_within(&parent.join(&*target.to_string_lossy()), kind, links_left);
        }
        let made = match kind {
            Kind::File => rustix::fs::mknodat(&folder, name, FileType::RegularFile, Mode::from(0o644), 0),
            Kind::Folder | Kind::Either => rustix::fs::mkdirat(&folder, name, Mode::from(0o755)),
        };
        // Another container may be making the same in a volume.
        made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
        self.open(path, kind)
    }

    fn resolve(&self, path: &Path, flags: OFlags, bounds: ResolveFlags) -> Result<OwnedFd> {
        let path = Path::new("/").join(path);
        let bounds = bounds | ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let open = || rustix::fs::openat2(&self.0, &path, flags | OFlags::CLOEXEC, Mode::empty(), bounds);
        let mut tries = std::iter::repeat_with(open).take(MAX_TRIES);
        tries.find(|opened| !matches!(opened, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN))
    }
}

pub fn file_type(fd: &OwnedFd) -> Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode))
}
