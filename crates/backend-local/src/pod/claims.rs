//! The folders that outlast instances, by namespace and name.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearth_artifacts::Locks;
use hearth_model::{Digest, ObjectRef};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::disk;

pub struct Claims {
    top: PathBuf,
    locks: Locks<RwLock<()>>,
}

/// Keeps a claim from removal.
pub type Use = OwnedRwLockReadGuard<()>;

impl Claims {
    pub fn new(top: PathBuf) -> Self {
        Self { top, locks: Locks::default() }
    }

    /// Its folder, which may not exist yet.
    pub async fn take(&self, namespace: &str, name: &str) -> io::Result<(PathBuf, Use)> {
        let (folder, lock) = self.find(namespace, name)?;
        Ok((folder, lock.read_owned().await))
    }

    pub async fn remove(&self, claim: &ObjectRef) -> io::Result<()> {
        let (folder, lock) = self.find(&claim.namespace, &claim.name)?;
        let alone =
            lock.try_write_owned().map_err(|_| io::Error::other("an instance still has it mounted"))?;
        tokio::task::spawn_blocking(move || (disk::remove_tree(&folder), alone)).await?.0
    }

    fn find(&self, namespace: &str, name: &str) -> io::Result<(PathBuf, Arc<RwLock<()>>)> {
        let relative = Path::new(namespace).join(name);
        if !disk::is_plain(&relative) || relative.components().count() != 2 {
            return Err(io::Error::other(format!("{name:?} is not the name of a claim")));
        }
        let lock = self.locks.of(Digest::of(relative.as_os_str().as_encoded_bytes()));
        Ok((std::path::absolute(self.top.join(relative))?, lock))
    }
}
