//! Has the artifact store and the dependency caches collected now and then.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use hearth_artifacts::{Collected, Store};
use hearth_dialects::declared;
use hearth_model::{Digest, ObjectRef};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use crate::api::REVISIONS;
use crate::builds::Builds;
use crate::watch::Change;

/// A blob's last use is noted only by a collection, so this is also how exact its age is.
const COLLECTIONS_PER_GRACE: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// While room is short. It is still enough for the moments between an upload and the object that names it.
const SHORT_GRACE: Duration = Duration::from_secs(60);
/// Lets the controllers take in a deletion, and many refusals bring one collection.
const SHORT_PAUSE: Duration = Duration::from_secs(2);

pub struct Collector {
    store: Store,
    builds: Builds,
    grace: Duration,
    next: Instant,
    running: Option<JoinHandle<()>>,
    /// The artifact of each ControllerRevision, and the source that a rollback to it needs.
    revisions: HashMap<ObjectRef, Box<[Digest]>>,
}

impl Collector {
    pub fn new(store: Store, builds: Builds, grace: Duration) -> Self {
        Self { store, builds, grace, next: Instant::now(), running: None, revisions: HashMap::new() }
    }

    pub fn observe(&mut self, change: &Change) {
        match change {
            Change::Applied(metadata, revision) if &*metadata.name.resource == REVISIONS => {
                let named = [&revision["data"]["artifact"], &revision["data"][declared::FIELD]["source"]];
                let digests = named.into_iter().filter_map(|it| it.as_str()?.parse().ok());
                self.revisions.insert(metadata.name.clone(), digests.collect());
            }
            Change::Deleted(name) => {
                self.revisions.remove(name);
                if self.store.room().is_short() {
                    self.hurry();
                }
            }
            Change::Applied(..) | Change::Listed => {}
        }
    }

    /// Nothing is lost if this is dropped.
    pub async fn due(&mut self) {
        if let Some(running) = &mut self.running {
            _ = running.await;
            self.running = None;
            self.next = Instant::now() + (self.present_grace() / COLLECTIONS_PER_GRACE).min(LONGEST_PAUSE);
        }
        let room = self.store.room().clone();
        while timeout_at(self.next, room.refusal()).await.is_ok() {
            self.hurry();
        }
    }

    fn hurry(&mut self) {
        self.next = self.next.min(Instant::now() + SHORT_PAUSE);
    }

    fn present_grace(&self) -> Duration {
        if self.store.room().is_short() { self.grace.min(SHORT_GRACE) } else { self.grace }
    }

    /// `namespaces` are those that have something that may be built.
    pub fn start(&mut self, needed: impl Iterator<Item = Digest>, mut namespaces: HashSet<Arc<str>>) {
        let needed = HashSet::from_iter(needed.chain(self.revisions.values().flatten().copied()));
        let (store, builds, grace) = (self.store.clone(), self.builds.clone(), self.present_grace());
        let is_short = store.room().is_short();
        if is_short {
            // A cache only saves time.
            namespaces.clear();
        }
        self.running = Some(tokio::task::spawn_blocking(move || {
            match store.collect(&needed, grace) {
                Ok(Collected { archives: 0, .. }) => {}
                Ok(Collected { archives, bytes }) => {
                    tracing::info!("removed unused archives: {archives}, with {} KiB", bytes.div_ceil(1024));
                }
                Err(error) => tracing::warn!("unused archives stay for now: {error}"),
            }
            builds.builder().collect_caches(&namespaces, if is_short { Duration::ZERO } else { grace });
            store.room().measure_anew();
        }));
    }
}
