//! Listing and removing single blobs, for the operator.

use std::time::Duration;

use hearth_model::Digest;

use crate::bin::Bin;
use crate::collect::{digest_of, entries};
use crate::error::{Error, Result};
use crate::{Store, disk};

impl Store {
    /// In order.
    pub fn list(&self) -> Result<Vec<Digest>> {
        let mut digests: Vec<_> = entries(self.blobs())?.iter().filter_map(|path| digest_of(path)).collect();
        if let Some(bucket) = self.bucket() {
            digests.extend(bucket.list()?.into_iter().map(|(digest, _)| digest));
        }
        digests.sort();
        digests.dedup();
        Ok(digests)
    }

    /// Returns false, and leaves it, if it is held. The caller makes sure that no object needs it.
    pub fn remove(&self, digest: Digest) -> Result<bool> {
        if !self.contains(digest) && !self.bucket().map_or(Ok(false), |bucket| bucket.has(digest))? {
            return Err(Error::Missing(digest));
        }
        if self.is_held(digest) {
            return Ok(false);
        }
        self.bucket().into_iter().try_for_each(|bucket| bucket.remove(digest))?;
        self.discard(digest, Duration::ZERO, &mut Bin::new(self.temporaries()))?;
        disk::sync(self.blobs())?;
        Ok(!self.contains(digest))
    }
}
