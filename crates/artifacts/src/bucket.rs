//! A store's content in S3: `blobs/<digest>`, and an empty `builds/<key>/<digest>` for each build.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use hearth_model::Digest;
use object_store::ObjectMeta;
use object_store::path::Path as Key;
use parking_lot::Mutex;

use crate::error::{Error, Result, failed_to};
use crate::s3::S3;
use crate::{BucketSettings, Collected, Locks, Writer};

const BLOBS: &str = "blobs";
const BUILDS: &str = "builds";

#[derive(Debug)]
pub struct Bucket {
    s3: S3,
    /// An object's time cannot be renewed. After a restart every blob therefore has its whole grace again.
    unneeded_since: Mutex<HashMap<Digest, Instant>>,
    /// Keeps a blob's removal apart from whatever makes it needed.
    changing: Locks<Mutex<()>>,
}

impl Bucket {
    pub fn new(settings: BucketSettings) -> Result<Self> {
        Ok(Self { s3: S3::new(settings)?, unneeded_since: Mutex::default(), changing: Locks::default() })
    }

    pub fn has(&self, digest: Digest) -> Result<bool> {
        self.s3.has(self.key_of(digest))
    }

    /// Each blob, with its size.
    pub fn list(&self) -> Result<Vec<(Digest, u64)>> {
        let objects = self.s3.list(self.s3.key(&[BLOBS]))?;
        Ok(objects.iter().filter_map(|object| Some((digest_of(object)?, object.size))).collect())
    }

    /// Also when it is there already, which mends a damaged one.
    pub fn upload(&self, digest: Digest, path: &Path) -> Result<()> {
        let file = File::open(path).map_err(failed_to("open", path))?;
        let lock = self.changing.of(digest);
        let _held = lock.lock();
        self.unneeded_since.lock().remove(&digest);
        self.s3.put(self.key_of(digest), Some(file))
    }

    pub fn download(&self, digest: Digest, writer: Writer) -> Result<Writer> {
        let writer = self.s3.get(self.key_of(digest), writer)?.ok_or(Error::Missing(digest))?;
        if writer.digest() != digest {
            let cause = format!("archive {digest} is damaged there; upload it again");
            return Err(self.s3.error("read from", cause));
        }
        Ok(writer)
    }

    pub fn remove(&self, digest: Digest) -> Result<()> {
        self.s3.delete(self.key_of(digest))
    }

    pub fn renew(&self, digest: Digest) {
        let lock = self.changing.of(digest);
        let _held = lock.lock();
        self.unneeded_since.lock().remove(&digest);
    }

    pub fn built(&self, key: Digest) -> Result<Option<Digest>> {
        Ok(self.records_of(key)?.iter().max_by_key(|record| record.last_modified).and_then(digest_of))
    }

    pub fn record_build(&self, key: Digest, result: Digest) -> Result<()> {
        self.records_of(key)?.into_iter().try_for_each(|earlier| self.s3.delete(earlier.location))?;
        self.s3.put(self.s3.key(&[BUILDS, &key.to_string(), &result.to_string()]), None)
    }

    /// Also returns the blobs that stay.
    pub fn collect(
        &self,
        is_needed: impl Fn(Digest) -> bool,
        grace: Duration,
    ) -> Result<(Collected, HashSet<Digest>)> {
        // First, so that the result of each is among the blobs.
        let records = self.s3.list(self.s3.key(&[BUILDS]))?;
        let (mut collected, mut kept) = (Collected::default(), HashSet::new());
        for (digest, bytes) in self.list()? {
            let lock = self.changing.of(digest);
            let _held = lock.lock();
            if is_needed(digest) {
                self.unneeded_since.lock().remove(&digest);
            } else if self.unneeded_for(digest) >= grace {
                self.remove(digest)?;
                collected.archives += 1;
                collected.bytes += bytes;
                continue;
            }
            kept.insert(digest);
        }
        self.unneeded_since.lock().retain(|digest, _| kept.contains(digest));
        let mut stale = records.into_iter().filter(|it| digest_of(it).is_some_and(|it| !kept.contains(&it)));
        stale.try_for_each(|record| self.s3.delete(record.location))?;
        Ok((collected, kept))
    }

    fn unneeded_for(&self, digest: Digest) -> Duration {
        self.unneeded_since.lock().entry(digest).or_insert_with(Instant::now).elapsed()
    }

    fn records_of(&self, key: Digest) -> Result<Vec<ObjectMeta>> {
        self.s3.list(self.s3.key(&[BUILDS, &key.to_string()]))
    }

    fn key_of(&self, digest: Digest) -> Key {
        self.s3.key(&[BLOBS, &digest.to_string()])
    }
}

fn digest_of(object: &ObjectMeta) -> Option<Digest> {
    object.location.filename()?.parse().ok()
}
