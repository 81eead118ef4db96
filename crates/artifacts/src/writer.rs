use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hearth_model::Digest;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use crate::bucket::Bucket;
use crate::collect::Uses;
use crate::error::{Result, failed_to};
use crate::{Room, disk};

/// A blob on its way into the store. Dropped before [`Writer::finish`], it leaves nothing behind.
#[derive(Debug)]
pub struct Writer {
    file: NamedTempFile,
    hasher: Sha256,
    blobs: PathBuf,
    uses: Arc<Uses>,
    bucket: Option<Arc<Bucket>>,
    room: Room,
}

impl Writer {
    pub(crate) fn new(
        temporaries: &Path,
        blobs: PathBuf,
        uses: Arc<Uses>,
        bucket: Option<Arc<Bucket>>,
        room: Room,
    ) -> Result<Self> {
        let file = NamedTempFile::new_in(temporaries).map_err(failed_to("create a file in", temporaries))?;
        Ok(Self { file, hasher: Sha256::new(), blobs, uses, bucket, room })
    }

    /// Of what has been written so far.
    pub fn digest(&self) -> Digest {
        <[u8; 32]>::from(self.hasher.clone().finalize()).into()
    }

    /// Blocks until the blob is on disk, and in the bucket if there is one.
    pub fn finish(self) -> Result<Digest> {
        let digest = self.digest();
        self.bucket.iter().try_for_each(|bucket| bucket.upload(digest, self.file.path()))?;
        let blob = self.blobs.join(digest.to_string());
        let file = self.file.as_file();
        if !self.uses.renew(&blob) {
            file.set_permissions(disk::mode(false)).map_err(failed_to("set the mode of", &blob))?;
            file.sync_all().map_err(failed_to("flush", &blob))?;
            // Its age counts from here, however long the flush took.
            _ = file.set_modified(SystemTime::now());
            // A blob may already be mounted somewhere, so the first writer's file stays.
            match self.file.persist_noclobber(&blob) {
                Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed_to("create", &blob)(failure.error));
                }
                _ => {}
            }
        }
        // Also when another writer was first: it may not have got this far.
        disk::sync(&self.blobs)?;
        Ok(digest)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room.take(bytes.len() as u64)?;
        let written = self.file.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
