//! The folders in which package managers keep their downloads: one for each namespace and family of languages.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hearth_builds::limits::MAX_CACHE_BYTES;
use parking_lot::Mutex;

use crate::disk::{bytes_in, give_to_sandbox, remove_tree};

/// No namespace's name starts with a dot.
const DISCARDED: &str = ".discarded";

pub struct Caches {
    top: PathBuf,
    /// How many builds have each folder now.
    users: Mutex<HashMap<PathBuf, usize>>,
}

/// Dropping it blocks.
pub struct Cache {
    caches: Arc<Caches>,
    pub folder: PathBuf,
}

impl Caches {
    pub fn new(top: PathBuf) -> Self {
        Self { top, users: Mutex::default() }
    }

    pub fn open(self: &Arc<Self>, namespace: &str, family: &str) -> io::Result<Cache> {
        let folder = self.top.join(namespace).join(family);
        *self.users.lock().entry(folder.clone()).or_default() += 1;
        let cache = Cache { caches: self.clone(), folder };
        fs::create_dir_all(&cache.folder)?;
        give_to_sandbox(&cache.folder);
        File::open(self.top.join(namespace))?.set_modified(SystemTime::now())?;
        Ok(cache)
    }

    /// Removes those of other namespaces than `needed`, unless a build has started there within `grace`. Blocks.
    pub fn collect(&self, needed: &HashSet<Arc<str>>, grace: Duration) {
        for entry in fs::read_dir(&self.top).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            match &*entry.file_name().to_string_lossy() {
                DISCARDED => _ = remove_tree(&entry.path()),
                name if !needed.contains(name) && age > Some(grace) => self.discard(&entry.path()),
                _ => {}
            }
        }
    }

    /// Unless it is in use. It is moved first, so that no build finds half of it.
    fn discard(&self, folder: &Path) {
        let bin = self.top.join(DISCARDED);
        let (users, place) = (self.users.lock(), bin.join(crate::random_name()));
        if users.keys().any(|used| used.starts_with(folder)) {
            return;
        }
        let moved = fs::create_dir_all(bin).and_then(|()| fs::rename(folder, &place));
        drop(users);
        if let Err(error) = moved.and_then(|()| remove_tree(&place)) {
            tracing::warn!("cannot remove the dependency cache {}: {error}", folder.display());
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let mut users = self.caches.users.lock();
        users.entry(self.folder.clone()).and_modify(|count| *count -= 1);
        users.retain(|_, count| *count > 0);
        drop(users);
        if bytes_in(&self.folder) > MAX_CACHE_BYTES {
            self.caches.discard(&self.folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_goes_once_it_is_neither_needed_nor_in_use_nor_recent() {
        let top = tempfile::tempdir().unwrap();
        let caches = Arc::new(Caches::new(top.path().to_owned()));
        let [needed, busy, idle] = ["needed", "busy", "idle"].map(|it| caches.open(it, "go").unwrap());
        let folders = [&needed, &busy, &idle].map(|it| it.folder.clone());
        drop((needed, idle));
        let left = |grace| {
            caches.collect(&HashSet::from(["needed".into()]), grace);
            folders.each_ref().map(|it| it.exists())
        };
        assert_eq!(left(Duration::from_secs(3600)), [true, true, true]);
        assert_eq!(left(Duration::ZERO), [true, true, false]);
        drop(busy);
        assert_eq!(left(Duration::ZERO), [true, false, false]);
    }
}
