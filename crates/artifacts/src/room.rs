//! How much of the disk stored code, images and builds' caches may take together.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// What is left free on the disk, for the objects' store.
const LEAST_FREE: u64 = 32 << 20;
/// How long room counts as short after a refusal.
const SHORTAGE: Duration = Duration::from_secs(600);

/// Shared by the stores that it bounds. The default bounds nothing.
#[derive(Clone, Debug, Default)]
pub struct Room(Option<Arc<Bounded>>);

#[derive(Debug)]
struct Bounded {
    folders: Vec<PathBuf>,
    limit: u64,
    /// The last measurement and all that was taken since, so it errs on the high side.
    estimate: Mutex<Option<u64>>,
    refused_at: Mutex<Option<Instant>>,
    refusals: Notify,
}

struct Disk {
    used: u64,
    free: u64,
}

impl Room {
    /// The folders are on one disk, and need not exist yet.
    pub fn new(folders: Vec<PathBuf>, limit: u64) -> Self {
        let (estimate, refused_at, refusals) = Default::default();
        Self(Some(Arc::new(Bounded { folders, limit, estimate, refused_at, refusals })))
    }

    /// Whether something was lately refused, or the disk is nearly full.
    pub fn is_short(&self) -> bool {
        let Some(room) = &self.0 else { return false };
        room.refused_at.lock().is_some_and(|at| at.elapsed() < SHORTAGE)
            || room.disk().is_some_and(|disk| disk.free < LEAST_FREE)
    }

    /// Resolves once something has been refused. For one waiter.
    pub async fn refusal(&self) {
        match &self.0 {
            Some(room) => room.refusals.notified().await,
            None => std::future::pending().await,
        }
    }

    /// For when the folders may have grown unannounced, as builds' caches do.
    pub fn measure_anew(&self) {
        self.0.iter().for_each(|room| *room.estimate.lock() = None);
    }

    /// Asks before `bytes` are stored. Blocks, and for long only where the bound is near.
    pub(crate) fn take(&self, bytes: u64) -> io::Result<()> {
        let Some(room) = &self.0 else { return Ok(()) };
        let disk = room.disk();
        room.leave_free(disk.as_ref(), bytes)?;
        let mut estimate = room.estimate.lock();
        let fits = |used: &u64| used.saturating_add(bytes) <= room.limit;
        // What the whole disk holds is an estimate too, and costs nothing.
        let known = estimate.filter(fits).or(disk.map(|disk| disk.used).filter(fits));
        let used = known.unwrap_or_else(|| room.folders.iter().map(|folder| measure(folder)).sum());
        *estimate = Some(if fits(&used) { used + bytes } else { used });
        if fits(&used) {
            return Ok(());
        }
        let message = format!(
            "stored code, images and build caches would take more than {} MiB; delete functions, run \
             `hearth image prune`, or raise the server's --max-artifacts",
            room.limit >> 20
        );
        Err(room.refuse(ErrorKind::QuotaExceeded, message))
    }

    /// Like [`Self::take`], for bytes that are on the disk only for a while.
    pub(crate) fn borrow(&self, bytes: u64) -> io::Result<()> {
        self.0.iter().try_for_each(|room| room.leave_free(room.disk().as_ref(), bytes))
    }
}

impl Bounded {
    /// Some file systems give no size at all.
    fn disk(&self) -> Option<Disk> {
        let disk = self.folders.first()?.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        let used = bytes(disk.f_blocks.saturating_sub(disk.f_bfree));
        (disk.f_blocks > 0).then(|| Disk { used, free: bytes(disk.f_bavail) })
    }

    fn leave_free(&self, disk: Option<&Disk>, bytes: u64) -> io::Result<()> {
        if disk.is_none_or(|disk| disk.free.saturating_sub(bytes) >= LEAST_FREE) {
            return Ok(());
        }
        let message = format!(
            "the server's disk is full, but for the last {} MiB, which are for objects; make room, as by \
             deleting functions or with `hearth image prune`",
            LEAST_FREE >> 20
        );
        Err(self.refuse(ErrorKind::StorageFull, message))
    }

    fn refuse(&self, kind: ErrorKind, message: String) -> io::Error {
        *self.refused_at.lock() = Some(Instant::now());
        self.refusals.notify_one();
        io::Error::new(kind, message)
    }
}

/// Each name of a file counts for its share. What cannot be read, or goes meanwhile, is left out.
fn measure(top: &Path) -> u64 {
    let (mut folders, mut bytes) = (vec![top.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            bytes += about.blocks() * 512 / if about.is_dir() { 1 } else { about.nlink().max(1) };
            folders.extend(about.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
