//! Looks at files that running code may be changing: from an open folder, and through none of its links.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use tar::EntryType;

use crate::layout::{Place, place_of};

pub enum Found {
    File(File),
    Folder(File),
    Link(Stat, PathBuf),
    /// A pipe, or overlayfs's whiteout.
    Node(Stat, EntryType),
    /// A socket, or what became something else while it was looked at.
    Nothing,
}

/// `path` is within `state`, and `parent` is its folder.
pub fn find(parent: &File, path: &Path) -> io::Result<Found> {
    let name = path.file_name().unwrap_or_default();
    // The operator may have moved a part to another disk, and left a link.
    let is_own = matches!(place_of(path), Some(Place::Own | Place::TreeTop));
    let (look, open) = if is_own {
        (AtFlags::empty(), OFlags::empty())
    } else {
        (AtFlags::SYMLINK_NOFOLLOW, OFlags::NOFOLLOW)
    };
    let about = rustix::fs::statat(parent, name, look)?;
    Ok(match FileType::from_raw_mode(about.st_mode) {
        FileType::RegularFile | FileType::Directory => {
            let flags = open | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = match rustix::fs::openat(parent, name, flags, Mode::empty()) {
                Err(rustix::io::Errno::LOOP | rustix::io::Errno::NXIO) => {
                    return Ok(Found::Nothing);
                }
                opened => File::from(opened?),
            };
            match file.metadata()? {
                opened if opened.is_dir() => Found::Folder(file),
                opened if opened.is_file() => Found::File(file),
                _ => Found::Nothing,
            }
        }
        FileType::Symlink => match rustix::fs::readlinkat(parent, name, Vec::new()) {
            Err(rustix::io::Errno::INVAL) => Found::Nothing,
            target => Found::Link(about, OsStr::from_bytes(target?.as_bytes()).into()),
        },
        FileType::Fifo if !is_own => Found::Node(about, EntryType::Fifo),
        FileType::CharacterDevice if !is_own && about.st_rdev == 0 => Found::Node(about, EntryType::Char),
        _ => Found::Nothing,
    })
}

/// In order. A folder can be listed once.
pub fn names_in(folder: &File) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::new(folder.try_clone()?)? {
        names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
    }
    names.retain(|name| name != "." && name != "..");
    names.sort();
    Ok(names)
}
