//! Listing and removing single blobs, for the operator.

use std::fs;
use std::io::ErrorKind;

use hearth_model::Digest;
use tempfile::TempDir;

use super::Store;
use crate::disk;
use crate::error::{Error, Result, failed_to};

impl Store {
    /// In order.
    pub fn list(&self) -> Result<Vec<Digest>> {
        let blobs = &self.0.blobs;
        let mut digests = Vec::new();
        for entry in fs::read_dir(blobs).map_err(failed_to("read", blobs))? {
            let name = entry.map_err(failed_to("read", blobs))?.file_name();
            digests.extend(name.to_str().and_then(|name| name.parse::<Digest>().ok()));
        }
        digests.sort();
        Ok(digests)
    }

    /// The caller makes sure that nothing needs it.
    pub fn remove(&self, digest: Digest) -> Result<()> {
        let (temporaries, lock) = (&self.0.temporaries, self.lock_for(digest));
        let bin = TempDir::new_in(temporaries).map_err(failed_to("create a folder in", temporaries))?;
        let _held = lock.lock();
        let (tree, blob) = (self.0.unpacked.join(digest.to_string()), self.path(digest));
        // Renamed first, so that a folder is never seen half removed.
        match fs::rename(&tree, bin.path().join("tree")) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(failed_to("remove", &tree)(cause));
            }
            _ => {}
        }
        fs::remove_file(&blob).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::Missing(digest),
            _ => failed_to("remove", &blob)(cause),
        })?;
        disk::sync(&self.0.blobs)
    }
}
