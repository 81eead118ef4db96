//! Moves lines from memory to disk, on a thread of its own.

mod segment;
mod shelves;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hearth_model::ObjectRef;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
pub use segment::{Extent, FORMAT};
use shelves::Shelves;
pub use shelves::{Limits, newest_format};

use crate::Log;
use crate::log::Shared;
use crate::ring::{Ring, Run};

/// How long lines gather. With the size of a ring, it is a function's budget.
const ROUND: Duration = Duration::from_millis(250);
/// For a log that could not be stored, or whose memory a follower still needed.
const RETRY: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(600);

type Exists = Box<dyn Fn(&ObjectRef) -> bool + Send>;

pub struct Archive {
    folder: PathBuf,
    resources: &'static [&'static str],
    limits: Limits,
    /// It holds a log at most once. An empty entry only wakes the thread.
    due: mpsc::Sender<Weak<Shared>>,
    /// Whoever next has the shelves does these first, so that no caller waits for the disk, and a new
    /// function never shows the lines of its namesake.
    removals: Mutex<Vec<Removal>>,
    shelves: Mutex<Option<Shelves>>,
    warned: Mutex<Option<Instant>>,
}

enum Removal {
    One(ObjectRef),
    AllBut(Exists),
}

impl Archive {
    pub fn start(
        folder: PathBuf,
        resources: &'static [&'static str],
        limits: Limits,
    ) -> io::Result<Arc<Self>> {
        let (archive, due) = Self::new(folder, resources, limits);
        let weak = Arc::downgrade(&archive);
        std::thread::Builder::new().name("logs".into()).spawn(move || run(&weak, &due))?;
        Ok(archive)
    }

    fn new(
        folder: PathBuf,
        resources: &'static [&'static str],
        limits: Limits,
    ) -> (Arc<Self>, mpsc::Receiver<Weak<Shared>>) {
        let ((due, receiver), (removals, shelves, warned)) = (mpsc::channel(), Default::default());
        (Arc::new(Self { folder, resources, limits, due, removals, shelves, warned }), receiver)
    }

    pub fn takes(&self, owner: &ObjectRef) -> bool {
        self.resources.contains(&&*owner.resource) && shelves::can_hold(owner)
    }

    /// Has the next round come for a log's new lines.
    pub fn call(&self, log: &Log) {
        _ = self.due.send(log.downgrade());
    }

    pub fn remove(&self, owner: &ObjectRef) {
        self.order(Removal::One(owner.clone()));
    }

    pub fn keep_only(&self, exists: Exists) {
        self.order(Removal::AllBut(exists));
    }

    fn order(&self, removal: Removal) {
        self.removals.lock().push(removal);
        _ = self.due.send(Weak::new());
    }

    /// A log's files, and what `meanwhile` finds at a moment when no line is on its way to them.
    pub fn extents<T>(&self, owner: &ObjectRef, meanwhile: impl FnOnce() -> T) -> (VecDeque<Extent>, T) {
        let shelves = self.shelves();
        (shelves.extents(owner), meanwhile())
    }

    /// Returns the logs that still hold lines in memory.
    pub fn store(&self, logs: impl Iterator<Item = Log>) -> Vec<Weak<Shared>> {
        drop(self.shelves());
        logs.filter(|log| !self.store_one(log)).map(|log| log.downgrade()).collect()
    }

    fn store_one(&self, log: &Log) -> bool {
        let Some((_, owner)) = log.archive() else { return true };
        let mut shelves = self.shelves();
        if log.0.is_removed.load(SeqCst) {
            return true;
        }
        log.0.is_due.store(false, SeqCst);
        let run: Run = quietly(log, Ring::take_unstored);
        let note = run.note();
        if !run.is_empty()
            && let Err(error) = shelves.append(owner, note.iter().chain(run.lines()))
        {
            self.warn(&error);
            quietly(log, |ring| ring.put_back(run));
            return false;
        }
        // A reader that comes later finds these lines in the files.
        let is_unread = !log.has_readers();
        if is_unread {
            quietly(log, Ring::release_stored);
        }
        is_unread
    }

    fn shelves(&self) -> MappedMutexGuard<'_, Shelves> {
        let survey = || Shelves::survey(self.folder.clone(), self.limits);
        let mut shelves = MutexGuard::map(self.shelves.lock(), |shelves| shelves.get_or_insert_with(survey));
        let removals = std::mem::take(&mut *self.removals.lock());
        for removal in removals {
            match removal {
                Removal::One(owner) => shelves.remove(&owner),
                Removal::AllBut(exists) => shelves.keep_only(exists),
            }
        }
        shelves
    }

    fn warn(&self, error: &io::Error) {
        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            *warned = Some(Instant::now());
            tracing::warn!(
                "cannot store logs in {}: {error}; until that is mended, the newest lines wait in memory",
                self.folder.display()
            );
        }
    }
}

/// Changes a log's ring without waking its followers.
fn quietly<T: Default>(log: &Log, change: impl FnOnce(&mut Ring) -> T) -> T {
    let mut result = T::default();
    log.0.ring.send_if_modified(|ring| {
        result = change(ring);
        false
    });
    result
}

/// Ends with the archive. While nothing is printed and nobody follows, it never wakes.
fn run(archive: &Weak<Archive>, due: &mpsc::Receiver<Weak<Shared>>) {
    let mut logs = Vec::new();
    loop {
        match due.recv_timeout(if logs.is_empty() { Duration::MAX } else { RETRY }) {
            Ok(log) => logs.push(log),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        std::thread::sleep(ROUND);
        logs.extend(due.try_iter());
        logs.sort_unstable_by_key(Weak::as_ptr);
        logs.dedup_by(|a, b| a.ptr_eq(b));
        let Some(archive) = archive.upgrade() else { return };
        logs = archive.store(logs.iter().filter_map(Weak::upgrade).map(Log));
    }
}
