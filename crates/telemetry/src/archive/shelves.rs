//! The files of all logs, in `<resource>/<namespace>/<name>/`, and the bounds on their room.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hearth_model::ObjectRef;

use super::segment::{self, Extent, HEADER};
use crate::LogLine;

/// What even the smallest file takes of a disk.
const BLOCK: u64 = 4 << 10;
const MAX_FILE_NAME: usize = 255;
/// An empty file beside those of a log whose oldest have made room.
const TRIMMED: &str = ".trimmed";

#[derive(Clone, Copy)]
pub struct Limits {
    pub file: u64,
    pub log: u64,
    pub all: u64,
    /// What is left free on the disk, for the objects' store.
    pub reserve: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file: 1 << 20, log: 16 << 20, all: 256 << 20, reserve: 64 << 20 }
    }
}

pub struct Shelves {
    root: PathBuf,
    limits: Limits,
    shelves: HashMap<ObjectRef, Shelf>,
    room: u64,
    /// No name is used twice, so that a slow reader cannot take a new file for an old one.
    last_number: u64,
}

#[derive(Default)]
struct Shelf {
    /// Oldest first.
    files: VecDeque<Segment>,
    room: u64,
    /// Whether this process began the last file, and so knows that it ends in a whole line.
    is_open: bool,
    is_trimmed: bool,
}

#[derive(Clone, Copy)]
struct Segment {
    number: u64,
    length: u64,
}

impl Segment {
    fn room(self) -> u64 {
        self.length.max(1).next_multiple_of(BLOCK)
    }
}

/// Whether each part of the name can be a folder's.
pub fn can_hold(owner: &ObjectRef) -> bool {
    let is_plain = |part: &str| {
        (1..=MAX_FILE_NAME).contains(&part.len()) && !part.starts_with('.') && !part.contains(['/', '\0'])
    };
    is_plain(&owner.resource) && is_plain(&owner.namespace) && is_plain(&owner.name)
}

impl Shelves {
    /// Finds what is there, and reads none of it.
    pub fn survey(root: PathBuf, limits: Limits) -> Self {
        let mut found = Self { root, limits, shelves: HashMap::new(), room: 0, last_number: 0 };
        for (resource, folder) in entries(&found.root) {
            for (namespace, folder) in entries(&folder) {
                for (name, folder) in entries(&folder) {
                    found.adopt(ObjectRef::new(&resource, &namespace, &name), &folder);
                }
            }
        }
        found
    }

    fn adopt(&mut self, owner: ObjectRef, folder: &Path) {
        let segment = |(name, path): (String, PathBuf)| {
            Some(Segment { number: segment::number_of(&name)?, length: path.metadata().ok()?.len() })
        };
        let mut files = Vec::from_iter(entries(folder).filter_map(segment));
        files.sort_by_key(|file| file.number);
        let Some(last) = files.last() else { return };
        let room = files.iter().map(|file| file.room()).sum();
        self.last_number = self.last_number.max(last.number);
        self.room += room;
        let is_trimmed = folder.join(TRIMMED).exists();
        self.shelves.insert(owner, Shelf { files: files.into(), room, is_open: false, is_trimmed });
    }

    pub fn extents(&self, owner: &ObjectRef) -> VecDeque<Extent> {
        let Some(shelf) = self.shelves.get(owner) else { return VecDeque::new() };
        let extent = |file: &Segment| Extent {
            path: self.path(owner, file.number),
            length: file.length,
            follows_removed: shelf.is_trimmed,
        };
        shelf.files.iter().map(extent).collect()
    }

    /// Stores all of the lines or none.
    pub fn append<'a>(
        &mut self,
        owner: &ObjectRef,
        lines: impl Iterator<Item = &'a LogLine>,
    ) -> io::Result<()> {
        self.check_reserve()?;
        let open = self.shelves.get(owner).filter(|shelf| shelf.is_open).and_then(|shelf| shelf.files.back());
        let open = open.copied().filter(|file| file.length < self.limits.file);
        let mut written = Vec::new();
        if let Err(error) = self.write(owner, open, lines, &mut written) {
            self.undo(owner, open, &written);
            return Err(error);
        }
        let shelf = self.shelves.entry(owner.clone()).or_default();
        let replaced = open.and_then(|_| shelf.files.pop_back()).map_or(0, Segment::room);
        let added: u64 = written.iter().map(|file| file.room()).sum();
        shelf.files.extend(written);
        (shelf.room, shelf.is_open) = (shelf.room + added - replaced, true);
        self.room = self.room + added - replaced;
        self.make_room(owner);
        Ok(())
    }

    /// `touched` gets each file before it is written to, beginning with `open`.
    fn write<'a>(
        &mut self,
        owner: &ObjectRef,
        mut open: Option<Segment>,
        lines: impl Iterator<Item = &'a LogLine>,
        touched: &mut Vec<Segment>,
    ) -> io::Result<()> {
        let (mut lines, mut bytes) = (lines.peekable(), Vec::new());
        while open.is_some() || lines.peek().is_some() {
            bytes.clear();
            let Segment { number, length } = open.take().unwrap_or_else(|| {
                bytes.extend(HEADER);
                self.last_number = self.last_number.saturating_add(1);
                Segment { number: self.last_number, length: 0 }
            });
            while length + (bytes.len() as u64) < self.limits.file
                && let Some(line) = lines.next()
            {
                line.write_json(&mut bytes);
            }
            touched.push(Segment { number, length: length + bytes.len() as u64 });
            if length == 0 {
                DirBuilder::new().recursive(true).mode(0o700).create(self.folder(owner))?;
            }
            let file = File::options()
                .write(true)
                .create_new(length == 0)
                .mode(0o600)
                .open(self.path(owner, number))?;
            file.write_all_at(&bytes, length)?;
        }
        Ok(())
    }

    fn undo(&mut self, owner: &ObjectRef, open: Option<Segment>, touched: &[Segment]) {
        for Segment { number, .. } in touched {
            let path = self.path(owner, *number);
            _ = match open.filter(|open| open.number == *number) {
                Some(open) => {
                    File::options().write(true).open(path).and_then(|file| file.set_len(open.length))
                }
                None => fs::remove_file(path),
            };
        }
        // The fault may be the file's, as when somebody has deleted it.
        self.shelves.get_mut(owner).into_iter().for_each(|shelf| shelf.is_open = false);
    }

    fn check_reserve(&self) -> io::Result<()> {
        let disk = self.root.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        // Some file systems give no size at all.
        let free =
            disk.filter(|disk| disk.f_blocks > 0).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        if free.is_some_and(|free| free < self.limits.reserve) {
            let message = format!("the disk has less than {} MiB free", self.limits.reserve >> 20);
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        Ok(())
    }

    /// The largest log pays, so that a loud function cannot push out a quiet one's lines.
    fn make_room(&mut self, grown: &ObjectRef) {
        while self.shelves.get(grown).is_some_and(|shelf| shelf.room > self.limits.log) {
            self.remove_oldest(grown);
        }
        let age = |shelf: &Shelf| std::cmp::Reverse(shelf.files.front().map(|file| file.number));
        while self.room > self.limits.all
            && let Some((largest, _)) = self.shelves.iter().max_by_key(|(_, shelf)| (shelf.room, age(shelf)))
        {
            self.remove_oldest(&largest.clone());
        }
    }

    fn remove_oldest(&mut self, owner: &ObjectRef) {
        let shelf = self.shelves.get_mut(owner).filter(|shelf| shelf.files.len() > 1);
        let Some((oldest, shelf)) = shelf.and_then(|shelf| Some((shelf.files.pop_front()?, shelf))) else {
            return self.remove(owner);
        };
        shelf.room -= oldest.room();
        self.room -= oldest.room();
        if !std::mem::replace(&mut shelf.is_trimmed, true) {
            // Without it, readers are only not told after a restart.
            _ = File::create(self.folder(owner).join(TRIMMED));
        }
        let path = self.path(owner, oldest.number);
        report_removal(&path, fs::remove_file(&path));
    }

    pub fn remove(&mut self, owner: &ObjectRef) {
        self.room -= self.shelves.remove(owner).map_or(0, |shelf| shelf.room);
        let folder = self.folder(owner);
        report_removal(&folder, fs::remove_dir_all(&folder));
        // It succeeds only for the namespace's last.
        folder.parent().inspect(|namespace| _ = fs::remove_dir(namespace));
    }

    pub fn keep_only(&mut self, exists: impl Fn(&ObjectRef) -> bool) {
        let gone = Vec::from_iter(self.shelves.keys().filter(|owner| !exists(owner)).cloned());
        gone.iter().for_each(|owner| self.remove(owner));
    }

    fn folder(&self, owner: &ObjectRef) -> PathBuf {
        self.root.join(owner.in_full())
    }

    fn path(&self, owner: &ObjectRef, number: u64) -> PathBuf {
        self.folder(owner).join(segment::file_name(number))
    }
}

/// The highest that the latest file of any log has, with that file.
pub fn newest_format(root: &Path) -> Option<(u64, PathBuf)> {
    let logs = entries(root).flat_map(|(_, it)| entries(&it)).flat_map(|(_, it)| entries(&it));
    let latest = logs.filter_map(|(_, log)| entries(&log).max_by_key(|(name, _)| segment::number_of(name)));
    latest.filter_map(|(_, path)| Some((segment::format_of(&path)?, path))).max()
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

fn report_removal(path: &Path, outcome: io::Result<()>) {
    if let Some(error) = outcome.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!("cannot remove the old log {}: {error}", path.display());
    }
}
