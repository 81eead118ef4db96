use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hearth_model::ObjectRef;
use parking_lot::Mutex;

use crate::Log;
use crate::archive::{Archive, Limits};
use crate::tap::{self, Inlet, Tap};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Every function's log. A log outlives the function's instances and versions.
#[derive(Clone, Default)]
pub struct Logs {
    open: Arc<Mutex<HashMap<ObjectRef, Log>>>,
    archive: Option<Arc<Archive>>,
    tap: Arc<OnceLock<Inlet>>,
}

impl Logs {
    /// The logs of `resources` outlive the process too. A folder that cannot be written leaves them in memory.
    pub fn stored_in(folder: PathBuf, resources: &'static [&'static str]) -> io::Result<Self> {
        Ok(Self::with(Archive::start(folder, resources, Limits::default())?))
    }

    pub(crate) fn with(archive: Arc<Archive>) -> Self {
        Self { archive: Some(archive), ..Self::default() }
    }

    pub fn open(&self, owner: &ObjectRef) -> Log {
        let new = || Log::new(owner.clone(), self.archive_for(owner).cloned(), self.tap.clone());
        self.open.lock().entry(owner.clone()).or_insert_with(new).clone()
    }

    /// Unlike `open`, never makes one.
    pub fn find(&self, owner: &ObjectRef) -> Option<Log> {
        self.open.lock().get(owner).cloned()
    }

    /// Its files go too. Followers end once the last writer has gone.
    pub fn remove(&self, owner: &ObjectRef) {
        let removed = self.open.lock().remove(owner);
        removed.inspect(|log| log.0.is_removed.store(true, SeqCst));
        self.archive_for(owner).inspect(|archive| archive.remove(owner));
    }

    /// Removes what an earlier process stored for objects that have gone since.
    pub fn keep_only(&self, exists: impl Fn(&ObjectRef) -> bool + Send + 'static) {
        self.archive.as_ref().inspect(|archive| archive.keep_only(Box::new(exists)));
    }

    /// Stores all that waits for the archive's next round, unless the disk takes too long.
    pub async fn flush(&self) {
        let logs = self.clone();
        _ = tokio::time::timeout(FLUSH_TIMEOUT, tokio::task::spawn_blocking(move || logs.store_all())).await;
    }

    pub(crate) fn store_all(&self) {
        self.archive.as_ref().inspect(|archive| _ = archive.store(self.all().into_iter().map(|it| it.1)));
    }

    /// [`Log::dropped`] of each log that has lost lines.
    pub fn dropped(&self) -> Vec<(ObjectRef, u64)> {
        self.all().into_iter().map(|(owner, log)| (owner, log.dropped())).filter(|it| it.1 > 0).collect()
    }

    /// Every line from now on. `None` if somebody has the tap already.
    pub fn tap(&self) -> Option<Tap> {
        let (inlet, tap) = tap::channel();
        self.tap.set(inlet).ok().map(|()| tap)
    }

    fn all(&self) -> Vec<(ObjectRef, Log)> {
        self.open.lock().iter().map(|(owner, log)| (owner.clone(), log.clone())).collect()
    }

    fn archive_for(&self, owner: &ObjectRef) -> Option<&Arc<Archive>> {
        self.archive.as_ref().filter(|archive| archive.takes(owner))
    }
}
