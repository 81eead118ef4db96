//! Removes what nothing has needed for a while.
//!
//! A blob's modification time is when it was last known to be needed. That outlives a restart, and
//! covers the moments between an upload and the write of the object that names it.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hearth_model::Digest;
use parking_lot::Mutex;

use crate::bin::Bin;
use crate::error::{Error, Result, failed_to};
use crate::{Store, pin};

#[derive(Debug, Default)]
pub(crate) struct Uses {
    holds: Mutex<HashMap<Digest, usize>>,
    /// Makes one step of looking at a blob's age and then renewing or removing it.
    judging: Mutex<()>,
}

/// Keeps an artifact from collection until it is dropped.
#[derive(Debug)]
pub struct Hold {
    uses: Arc<Uses>,
    digest: Digest,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Collected {
    pub archives: usize,
    /// Of the archives themselves, without what they unpacked to.
    pub bytes: u64,
}

impl Uses {
    /// Returns whether the blob exists.
    pub fn renew(&self, blob: &Path) -> bool {
        let _judging = self.judging.lock();
        File::open(blob).inspect(|file| _ = file.set_modified(SystemTime::now())).is_ok()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut holds = self.uses.holds.lock();
        let count = holds.entry(self.digest).or_insert(1);
        *count -= 1;
        if *count == 0 {
            holds.remove(&self.digest);
        }
    }
}

impl Store {
    /// Does no I/O.
    pub fn hold(&self, digest: Digest) -> Hold {
        *self.uses().holds.lock().entry(digest).or_default() += 1;
        Hold { uses: self.uses().clone(), digest }
    }

    /// Counts a blob as needed now. Returns whether it exists, or may do so in a bucket that is away.
    pub fn renew(&self, digest: Digest) -> bool {
        self.bucket().inspect(|bucket| bucket.renew(digest));
        self.uses().renew(&self.path(digest))
            || self.bucket().is_some_and(|it| it.has(digest).unwrap_or(true))
    }

    /// Renews what is `needed` or held, and removes each other blob that has been neither for `grace`,
    /// with its unpacked folder and the record of its build.
    pub fn collect(&self, needed: &HashSet<Digest>, grace: Duration) -> Result<Collected> {
        let mut bin = Bin::new(self.temporaries());
        let mut collected = Collected::default();
        let beneath = needed.iter().filter_map(|it| self.lower_of(*it));
        let needed: HashSet<_> = needed.iter().copied().chain(beneath).collect();
        let named = [self.blobs(), self.unpacked()].map(entries).into_iter().collect::<Result<Vec<_>>>()?;
        for digest in named.iter().flatten().filter_map(|path| digest_of(path)).collect::<HashSet<Digest>>() {
            if needed.contains(&digest) || self.is_held(digest) {
                self.uses().renew(&self.path(digest));
                continue;
            }
            match self.discard(digest, grace, &mut bin) {
                Ok(Some(bytes)) => {
                    collected.archives += 1;
                    collected.bytes += bytes;
                }
                Ok(None) | Err(Error::Pinned) => {}
                Err(error) => return Err(error),
            }
        }
        for entry in entries(self.builds())?.iter().filter(|entry| !entry.exists()) {
            _ = fs::remove_file(entry);
        }
        let Some(bucket) = self.bucket() else { return Ok(collected) };
        let (collected, kept) =
            bucket.collect(|digest| needed.contains(&digest) || self.is_held(digest), grace)?;
        // What was stored before there was a bucket.
        for digest in needed.difference(&kept).filter(|digest| self.contains(**digest)) {
            bucket.upload(*digest, &self.path(*digest))?;
        }
        Ok(collected)
    }

    pub(crate) fn is_held(&self, digest: Digest) -> bool {
        self.uses().holds.lock().contains_key(&digest)
    }

    /// Only renames, so that a folder is never seen half removed. Returns the size of a blob that went.
    pub(crate) fn discard(&self, digest: Digest, grace: Duration, bin: &mut Bin) -> Result<Option<u64>> {
        let _judging = self.uses().judging.lock();
        let (blob, tree) = (self.path(digest), self.unpacked().join(digest.to_string()));
        let about = blob.try_exists().and_then(|exists| exists.then(|| fs::metadata(&blob)).transpose());
        let about = about.map_err(failed_to("look at", &blob))?;
        if let Some(about) = &about
            && !about.modified().is_ok_and(|at| at.elapsed().is_ok_and(|unused| unused >= grace))
        {
            return Ok(None);
        }
        let _no_pins = pin::exclude(self.dir())?;
        for path in [tree, blob] {
            let taken = path.try_exists().and_then(|exists| if exists { bin.take(&path) } else { Ok(()) });
            taken.map_err(failed_to("remove", &path))?;
        }
        Ok(about.map(|about| about.len()))
    }
}

pub(crate) fn digest_of(path: &Path) -> Option<Digest> {
    path.file_name()?.to_str()?.parse().ok()
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)
        .and_then(|all| all.map(|entry| Ok(entry?.path())).collect())
        .map_err(failed_to("read", folder))
}
