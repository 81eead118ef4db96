//! Listing and removing single blobs, for the operator.

use std::time::Duration;

use hearth_model::Digest;
use tempfile::TempDir;

use crate::collect::{digest_of, entries};
use crate::error::{Error, Result, failed_to};
use crate::{Store, disk};

impl Store {
    /// In order.
    pub fn list(&self) -> Result<Vec<Digest>> {
        let mut digests: Vec<_> = entries(self.blobs())?.iter().filter_map(|path| digest_of(path)).collect();
        digests.sort();
        Ok(digests)
    }

    /// Returns false, and leaves it, if it is held. The caller makes sure that no object needs it.
    pub fn remove(&self, digest: Digest) -> Result<bool> {
        if !self.contains(digest) {
            return Err(Error::Missing(digest));
        }
        if self.is_held(digest) {
            return Ok(false);
        }
        let bin = TempDir::new_in(self.temporaries()).map_err(failed_to("use", self.temporaries()))?;
        self.discard(digest, Duration::ZERO, bin.path()).map_err(failed_to("remove", &self.path(digest)))?;
        disk::sync(self.blobs())?;
        Ok(!self.contains(digest))
    }
}
