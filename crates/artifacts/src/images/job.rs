//! What the parts of one pull or import share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hearth_model::ImageProgress;
use parking_lot::Mutex;

use super::error::{Cause, ImageError, Result, refused};
use crate::Room;

/// A pull writes here and never waits for a reader. Whoever has a clone looks when it likes.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<(ImageProgress, Vec<String>)>>);

impl Progress {
    pub fn now(&self) -> ImageProgress {
        self.0.lock().0
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().1)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut ImageProgress)) {
        change(&mut self.0.lock().0);
    }

    pub(super) fn warn(&self, text: String) {
        self.0.lock().1.push(text);
    }
}

/// The bytes that an image's layers may still unpack to.
#[derive(Clone, Debug)]
pub struct Allowance {
    left: Arc<AtomicU64>,
    limit: u64,
    room: Room,
}

/// Uses up an allowance when dropped, which stops the threads that unpack for an abandoned pull.
pub struct Revocation(Arc<AtomicU64>);

impl Allowance {
    pub fn new(limit: u64) -> Self {
        Self { left: Arc::new(limit.into()), limit, room: Room::default() }
    }

    pub fn within(self, room: Room) -> Self {
        Self { room, ..self }
    }

    /// Like [`Self::spend`], for what is not on the disk yet.
    pub fn spend_on_disk(&self, bytes: u64) -> Result<()> {
        self.spend(bytes)?;
        self.room.take(bytes).map_err(|cause| Cause::Disk.with(cause))
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        let spent =
            self.left.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes));
        spent.map(drop).map_err(|_| too_large(self.limit))
    }

    pub fn revocation(&self) -> Revocation {
        Revocation(self.left.clone())
    }
}

impl Drop for Revocation {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

pub fn too_large(limit: u64) -> ImageError {
    refused(format_args!(
        "the image takes more than {} MiB; make it smaller, or raise the server's --max-image-size",
        limit >> 20
    ))
}
