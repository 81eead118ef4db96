//! Turns a zip file into a folder.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::error::{Error, Refusal, Result, failed_to};
use crate::{Folder, Room, disk, paths};

/// Past this many files, one flush of the whole file system is faster than one for each.
const MAX_SEPARATE_FLUSHES: usize = 64;
/// The library may read a few twice while it looks for the list.
const SPARE_RECORDS: usize = 1000;
const MAX_LINK_BYTES: u64 = 4096;
/// What a folder takes of a disk, and the most that a file takes beyond its size.
const BLOCK: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub entries: usize,
}

pub const LIMITS: Limits = Limits { bytes: 2 << 30, entries: 200_000 };

pub fn is_zip(file: &File) -> io::Result<bool> {
    let mut magic = [0; 4];
    match file.read_exact_at(&mut magic, 0) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| matches!(&magic, b"PK\x03\x04" | b"PK\x05\x06")),
    }
}

/// Fills the empty folder `root` and flushes it.
pub fn unpack(zip: File, root: &Path, limits: Limits, room: &Room) -> Result<()> {
    let folder = Folder::open(root).map_err(failed_to("open", root))?;
    fill(Tree { room: room.clone(), ..Tree::new(&folder, root, limits, Refusal::Unreadable) }, zip)?.flush()
}

/// Fills `folder`, which errors call `root`.
pub fn extract<'a>(zip: File, folder: &'a Folder, root: &'a Path, limits: Limits) -> Result<Tree<'a>> {
    fill(Tree::new(folder, root, limits, Refusal::Unreadable), zip)
}

fn fill(mut tree: Tree<'_>, zip: File) -> Result<Tree<'_>> {
    let allowance = Cell::new(Some(tree.limits.entries + SPARE_RECORDS));
    let opened = ZipArchive::new(Listed { source: BufReader::new(zip), allowance: &allowance });
    if allowance.take() == Some(0) || opened.as_ref().is_ok_and(|it| it.len() > tree.limits.entries) {
        return Err(Refusal::TooManyEntries(tree.limits.entries).into());
    }
    let mut archive = opened.map_err(unreadable)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(unreadable)?;
        let name = entry.name().map_err(unreadable)?.into_owned();
        let Some(path) = paths::entry_path(&name)? else { continue };
        if name.ends_with(['/', '\\']) {
            tree.add_folders(&path)?;
            continue;
        }
        if entry.is_symlink() {
            let mut target = String::new();
            entry.by_ref().take(MAX_LINK_BYTES).read_to_string(&mut target).map_err(unreadable)?;
            tree.add_link(path, target)?;
        } else {
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            tree.add_file(path, executable, entry.size(), &mut entry)?;
        }
    }
    tree.finish()
}

/// The library holds a zip's whole list before it tells its length, and that can be gigabytes.
struct Listed<'a> {
    source: BufReader<File>,
    /// Records of the list that may yet be read, while it is being read.
    allowance: &'a Cell<Option<usize>>,
}

impl Read for Listed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance.get() == Some(0) {
            return Err(io::Error::other("it has too many entries"));
        }
        let length = self.source.read(buffer)?;
        if buffer[..length].starts_with(b"PK\x01\x02") {
            self.allowance.update(|left| left.map(|left| left - 1));
        }
        Ok(length)
    }
}

impl Seek for Listed<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.source.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.source.stream_position()
    }
}

/// A folder that an archive of any format fills, within the limits.
pub struct Tree<'a> {
    folder: &'a Folder,
    root: &'a Path,
    limits: Limits,
    room: Room,
    bytes: u64,
    folders: BTreeSet<PathBuf>,
    files: Vec<PathBuf>,
    links: Vec<(PathBuf, String)>,
    unreadable: fn(String) -> Refusal,
}

impl<'a> Tree<'a> {
    pub fn new(
        folder: &'a Folder,
        root: &'a Path,
        limits: Limits,
        unreadable: fn(String) -> Refusal,
    ) -> Self {
        let (room, folders, files, links) = Default::default();
        Self { folder, root, limits, room, bytes: 0, folders, files, links, unreadable }
    }

    pub fn add_link(&mut self, path: PathBuf, target: String) -> Result<()> {
        self.add_parents(&path)?;
        paths::check_link(&path, &target)?;
        self.admit_entry()?;
        self.count_bytes(target.len())?;
        self.links.push((path, target));
        Ok(())
    }

    /// Links come last, so that nothing is ever written through one.
    pub fn finish(self) -> Result<Self> {
        for (path, target) in &self.links {
            self.folder.create_link(path, target).map_err(|cause| self.not_created(path, cause))?;
        }
        Ok(self)
    }

    fn add_parents(&mut self, path: &Path) -> Result<()> {
        self.add_folders(path.parent().unwrap_or(Path::new("")))
    }

    pub fn add_folders(&mut self, path: &Path) -> Result<()> {
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !self.folders.contains(*folder);
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        for folder in missing.into_iter().rev() {
            // Folders that are only implied by a path count too.
            self.admit_entry()?;
            self.folder.create_folder(folder).map_err(|cause| self.not_created(folder, cause))?;
            self.folders.insert(folder.to_owned());
        }
        Ok(())
    }

    /// Counts the bytes that really arrive: the size that an entry declares may be false.
    pub fn add_file(
        &mut self,
        path: PathBuf,
        executable: bool,
        size: u64,
        content: &mut impl Read,
    ) -> Result<()> {
        self.add_parents(&path)?;
        // An honest size spares writing gigabytes only to refuse them.
        if size > self.limits.bytes {
            return Err(Refusal::TooLarge(self.limits.bytes).into());
        }
        self.admit_entry()?;
        let place = self.root.join(&path);
        let mut file =
            self.folder.create_file(&path, executable).map_err(|cause| self.not_created(&path, cause))?;
        let mut buffer = [0; 32 << 10];
        loop {
            let read = content.read(&mut buffer);
            let length = read.map_err(|error| (self.unreadable)(format!("{}: {error}", path.display())))?;
            if length == 0 {
                break;
            }
            self.count_bytes(length)?;
            file.write_all(&buffer[..length]).map_err(failed_to("write", &place))?;
        }
        self.files.push(path);
        Ok(())
    }

    fn admit_entry(&self) -> Result<()> {
        if self.entries() >= self.limits.entries {
            return Err(Refusal::TooManyEntries(self.limits.entries).into());
        }
        self.take_room(BLOCK)
    }

    fn count_bytes(&mut self, more: usize) -> Result<()> {
        self.bytes += more as u64;
        if self.bytes > self.limits.bytes {
            return Err(Refusal::TooLarge(self.limits.bytes).into());
        }
        self.take_room(more as u64)
    }

    fn take_room(&self, bytes: u64) -> Result<()> {
        self.room.take(bytes).map_err(failed_to("unpack to", self.root))
    }

    fn entries(&self) -> usize {
        self.files.len() + self.folders.len() + self.links.len()
    }

    fn not_created(&self, path: &Path, cause: io::Error) -> Error {
        match cause.kind() {
            ErrorKind::AlreadyExists => Refusal::Clash(path.display().to_string()).into(),
            _ => failed_to("create", &self.root.join(path))(cause),
        }
    }

    fn flush(&self) -> Result<()> {
        if self.entries() > MAX_SEPARATE_FLUSHES {
            return disk::sync_file_system(self.root);
        }
        self.files.iter().chain(&self.folders).try_for_each(|path| disk::sync(&self.root.join(path)))?;
        disk::sync(self.root)
    }
}

fn unreadable(cause: impl Display) -> Error {
    Refusal::Unreadable(cause.to_string()).into()
}

#[cfg(test)]
mod tests {
    use zip::ZipWriter;
    use zip::write::SimpleFileOptions;

    use super::*;

    fn refusal(names: &[&str], limits: Limits) -> Refusal {
        let mut zip = ZipWriter::new(tempfile::tempfile().unwrap());
        for name in names {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(&[0; 1000]).unwrap();
        }
        match unpack(zip.finish().unwrap(), tempfile::tempdir().unwrap().path(), limits, &Room::default()) {
            Err(Error::Refused(refusal)) => refusal,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn size_and_entries_are_capped() {
        assert_eq!(refusal(&["a", "b"], Limits { bytes: 1999, ..LIMITS }), Refusal::TooLarge(1999));
        assert_eq!(refusal(&["a", "b", "c"], Limits { entries: 2, ..LIMITS }), Refusal::TooManyEntries(2));
        assert_eq!(refusal(&["a/b", "c"], Limits { entries: 2, ..LIMITS }), Refusal::TooManyEntries(2));
        assert_eq!(refusal(&["a/b/c/d"], Limits { entries: 2, ..LIMITS }), Refusal::TooManyEntries(2));
    }

    #[test]
    fn one_path_cannot_be_two_things() {
        assert_eq!(refusal(&["a", "a/b"], LIMITS), Refusal::Clash("a".into()));
        assert_eq!(refusal(&["a/b", r"a\b"], LIMITS), Refusal::Clash("a/b".into()));
    }
}
