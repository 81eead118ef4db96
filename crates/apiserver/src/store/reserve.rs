//! Room on the disk that is set aside, since even a deletion must be written.
//!
//! On a full disk as much as a write needs is given up for its moment, and then taken back, so that whatever
//! filled the disk does not get the reserve too.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::FallocateFlags;

use super::history::Change;
use super::untouched::log_of;
use super::writer::Sender;

const SIZE: u64 = 16 << 20;
/// With less than this free, the disk counts as full. It holds the largest object, in the log and in its place.
const LEAST_FREE: u64 = 8 << 20;
/// For the few small files and folders that a start makes.
const FOR_A_START: u64 = 512 << 10;

/// Its calls only do their best: on a file system that cannot set room aside, it stays empty.
pub struct Reserve {
    file: PathBuf,
    /// The database's write-ahead log.
    log: PathBuf,
}

/// The disk is full, and the reserve has this many bytes.
pub(super) struct Shortage(u64);

impl Reserve {
    pub const FILE_NAME: &str = "reserve";

    pub fn beside(database: &Path) -> Self {
        Self { file: database.with_file_name(Self::FILE_NAME), log: log_of(database) }
    }

    /// Gives up enough for the server to start, if the disk lacks that.
    pub fn spare_for_a_start(&self) {
        if self.free().is_some_and(|free| free < FOR_A_START) {
            self.resize(self.held().saturating_sub(FOR_A_START));
        }
    }

    /// Where there is room, it fills the reserve instead.
    pub(super) fn shortage(&self) -> Option<Shortage> {
        let held = self.held();
        if self.free()?.saturating_add(held) < SIZE + LEAST_FREE {
            return Some(Shortage(held));
        }
        if held < SIZE {
            self.resize(SIZE);
        }
        None
    }

    /// Frees `bytes` for a commit, and enough to move the log into the database afterwards.
    pub(super) fn lend(&self, bytes: u64) {
        let lacking = (bytes + length(&self.log)).saturating_sub(self.free().unwrap_or_default());
        self.resize(self.held().saturating_sub(lacking));
    }

    pub(super) fn take_back(&self, Shortage(before): Shortage) {
        self.resize(before.min(self.held() + self.free().unwrap_or_default()));
    }

    fn held(&self) -> u64 {
        length(&self.file)
    }

    /// Some file systems give no size at all.
    fn free(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(self.file.parent()?).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    fn resize(&self, bytes: u64) {
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.file);
        let Ok(file) = file else { return };
        let held = self.held();
        if bytes <= held {
            _ = file.set_len(bytes);
            return;
        }
        // It is all or nothing on some file systems, and another program may have been quicker.
        let mut tries = (0..4).map(|tried| bytes - (bytes - held) / 4 * tried);
        _ = tries.any(|bytes| rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, bytes).is_ok());
    }
}

fn length(file: &Path) -> u64 {
    file.metadata().map_or(0, |about| about.len())
}

impl Shortage {
    /// Whether any write of theirs is tried. The last quarter is for deletions, which are the way out.
    pub fn is_open_to(&self, sender: Sender) -> bool {
        match sender {
            Sender::Client => false,
            Sender::Controllers => self.0 > SIZE / 4,
            Sender::Server => true,
        }
    }

    /// Deletions and small edits, such as a status or the mark of a deletion, but no new object.
    pub fn allows(&self, change: &Change) -> bool {
        let growth = if self.0 >= SIZE / 2 { 32 << 10 } else { 256 };
        match (&change.before, &change.after) {
            (_, None) => true,
            (None, Some(_)) => false,
            (Some(before), Some(after)) => after.len() <= before.len() + growth,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Key;

    #[test]
    fn a_dwindling_reserve_is_kept_for_deletions() {
        let allows = |held, before: Option<usize>, after: Option<usize>| {
            let [before, after] = [before, after].map(|size| size.map(|size| vec![0; size].into()));
            Shortage(held).allows(&Change { revision: 1, key: Key::of_namespace("a"), before, after })
        };
        assert!(!allows(SIZE, None, Some(1)));
        assert!(allows(SIZE, Some(1), Some(1 + (32 << 10))));
        assert!(!allows(SIZE, Some(1), Some(2 + (32 << 10))));
        assert!(!allows(SIZE / 4, Some(1), Some(1000)));
        assert!(allows(0, Some(1), Some(100)) && allows(0, Some(1), None));
    }

    #[test]
    fn controllers_may_use_all_but_the_last_of_it() {
        let open = |held| {
            [Sender::Client, Sender::Controllers, Sender::Server].map(|it| Shortage(held).is_open_to(it))
        };
        assert_eq!([open(SIZE), open(SIZE / 4)], [[false, true, true], [false, false, true]]);
    }
}
