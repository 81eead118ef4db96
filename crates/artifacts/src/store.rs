use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearth_model::Digest;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::bucket::Bucket;
use crate::collect::Uses;
use crate::error::{Error, Result, failed_to};
use crate::{BucketSettings, Locks, Room, Writer, disk, unpack};

/// A folder of content that is named by its SHA-256 sum. One process opens it, and shares clones.
#[derive(Clone, Debug)]
pub struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    dir: PathBuf,
    room: Room,
    blobs: PathBuf,
    /// A folder for each zip. Any other blob is linked here, so that one look answers for both.
    unpacked: PathBuf,
    /// For each build's key, a link to the blob that it made.
    builds: PathBuf,
    temporaries: PathBuf,
    uses: Arc<Uses>,
    unpacking: Locks<Mutex<()>>,
    bucket: Option<Arc<Bucket>>,
}

impl Store {
    /// Creates the store if need be, and clears what a crash left unfinished.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::open_within(dir, Room::default())
    }

    /// Refuses what `room` has no place for.
    pub fn open_within(dir: &Path, room: Room) -> Result<Self> {
        Self::new(dir, None, room)
    }

    /// Asks nothing of the bucket yet, so that what is cached can be served while it is away.
    pub fn open_with_bucket(dir: &Path, settings: BucketSettings) -> Result<Self> {
        Self::new(dir, Some(Arc::new(Bucket::new(settings)?)), Room::default())
    }

    fn new(dir: &Path, bucket: Option<Arc<Bucket>>, room: Room) -> Result<Self> {
        let dir = std::path::absolute(dir).map_err(failed_to("find", dir))?;
        let [blobs, unpacked, builds, temporaries] =
            ["blobs", "unpacked", "builds", "tmp"].map(|name| dir.join(name));
        if temporaries.exists() {
            fs::remove_dir_all(&temporaries).map_err(failed_to("clear", &temporaries))?;
        }
        for folder in [&dir, &blobs, &unpacked, &builds, &temporaries] {
            fs::create_dir_all(folder).map_err(failed_to("create", folder))?;
            fs::set_permissions(folder, disk::mode(true)).map_err(failed_to("set the mode of", folder))?;
        }
        dir.ancestors().take(2).try_for_each(disk::sync)?;
        let (uses, unpacking) = Default::default();
        Ok(Self(Arc::new(Shared {
            dir,
            room,
            blobs,
            unpacked,
            builds,
            temporaries,
            uses,
            unpacking,
            bucket,
        })))
    }

    pub fn put(&self, content: &[u8]) -> Result<Digest> {
        let digest = Digest::of(content);
        if self.bucket().is_none() && self.renew(digest) {
            return disk::sync(&self.0.blobs).map(|()| digest);
        }
        let mut writer = self.writer()?;
        writer.write_all(content).map_err(failed_to("write to", &self.0.temporaries))?;
        writer.finish()
    }

    pub fn writer(&self) -> Result<Writer> {
        self.writer_to(self.0.bucket.clone())
    }

    fn writer_to(&self, bucket: Option<Arc<Bucket>>) -> Result<Writer> {
        let Shared { temporaries, blobs, uses, room, .. } = &*self.0;
        Writer::new(temporaries, blobs.clone(), uses.clone(), bucket, room.clone())
    }

    pub fn room(&self) -> &Room {
        &self.0.room
    }

    /// Whether it is on disk.
    pub fn contains(&self, digest: Digest) -> bool {
        self.path(digest).exists()
    }

    /// Where the blob is, or would be. [`Store::materialize`] also gets it from the bucket.
    pub fn path(&self, digest: Digest) -> PathBuf {
        self.0.blobs.join(digest.to_string())
    }

    /// A folder if `unpack` is set and the content is a zip, else a single file. After the first
    /// call this costs one `stat`.
    pub fn materialize(&self, digest: Digest, unpack: bool) -> Result<PathBuf> {
        if !unpack {
            return self.blob(digest);
        }
        let place = self.0.unpacked.join(digest.to_string());
        if !place.exists() {
            self.blob(digest)?;
            let lock = self.0.unpacking.of(digest);
            let _held = lock.lock();
            if !place.exists() {
                self.unpack_to(digest, &place)?;
            }
        }
        Ok(place)
    }

    fn blob(&self, digest: Digest) -> Result<PathBuf> {
        let blob = self.path(digest);
        if !blob.exists() {
            let bucket = self.bucket().ok_or(Error::Missing(digest))?;
            let lock = self.0.unpacking.of(digest);
            let _held = lock.lock();
            if !blob.exists() {
                bucket.download(digest, self.writer_to(None)?)?.finish()?;
            }
        }
        Ok(blob)
    }

    pub(crate) fn bucket(&self) -> Option<&Bucket> {
        self.0.bucket.as_deref()
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.0.dir
    }

    pub(crate) fn blobs(&self) -> &Path {
        &self.0.blobs
    }

    pub(crate) fn unpacked(&self) -> &Path {
        &self.0.unpacked
    }

    pub(crate) fn builds(&self) -> &Path {
        &self.0.builds
    }

    pub(crate) fn temporaries(&self) -> &Path {
        &self.0.temporaries
    }

    pub(crate) fn uses(&self) -> &Arc<Uses> {
        &self.0.uses
    }

    fn unpack_to(&self, digest: Digest, place: &Path) -> Result<()> {
        let blob = self.path(digest);
        let file = File::open(&blob).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::Missing(digest),
            _ => failed_to("open", &blob)(cause),
        })?;
        if unpack::is_zip(&file).map_err(failed_to("read", &blob))? {
            let temporaries = &self.0.temporaries;
            let staging =
                TempDir::new_in(temporaries).map_err(failed_to("create a folder in", temporaries))?;
            let tree = staging.path().join("tree");
            disk::create_folder(&tree).map_err(failed_to("create", &tree))?;
            unpack::unpack(file, &tree, unpack::LIMITS, &self.0.room)?;
            fs::rename(&tree, place).map_err(failed_to("create", place))?;
        } else {
            fs::hard_link(&blob, place).map_err(failed_to("create", place))?;
        }
        disk::sync(&self.0.unpacked)
    }
}
