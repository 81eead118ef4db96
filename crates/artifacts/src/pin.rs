//! Lets another process, such as a backup, keep a store from removing anything.
//!
//! It is a lock on the store's folder, so it ends with that process, however that ends.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::error::{Error, Result, failed_to};

/// While this lasts, the store of code or images only grows.
#[derive(Debug)]
pub struct Pin {
    _lock: File,
}

impl Pin {
    /// Waits for a removal that is under way.
    pub fn on(store: &Path) -> io::Result<Self> {
        let lock = File::open(store)?;
        lock.lock_shared()?;
        Ok(Self { _lock: lock })
    }
}

/// Keeps pins off until it is dropped.
pub(crate) struct Exclusion(File);

impl Drop for Exclusion {
    fn drop(&mut self) {
        // Closing would not do while a child that has yet to exec shares the file.
        _ = self.0.unlock();
    }
}

/// The store's own threads must take turns at this.
pub(crate) fn exclude(store: &Path) -> Result<Exclusion> {
    let lock = File::open(store).map_err(failed_to("open", store))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::Pinned),
        // Where folders cannot be locked, they cannot be pinned either.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(Exclusion(lock)),
    }
}
