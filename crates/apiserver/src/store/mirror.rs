//! Gives a view of live state what reads need of a store: versions, and a history to watch.
//!
//! It looks only when a client reads, and takes the difference from its last look for the changes.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::history::{Change, History};
use super::{Page, Position, blocking};
use crate::limits;
use crate::live::{LiveKind, LiveState};
use crate::object::Key;
use crate::registry::Resource;
use crate::selector::Selector;
use crate::status::{ApiError, Result};

/// Versions start at random, so that one from before a restart is not taken for one of this run's.
/// They stay low, since Fission's CLI reads them into 32 bits.
const FIRST_VERSIONS: std::ops::Range<u64> = 1..1 << 30;
/// Watches wait this many times as long as a look took, which bounds their share of a core.
const REST_PER_LOOK: u32 = 10;

pub struct Mirror {
    resource: Arc<Resource>,
    pub kind: LiveKind,
    state: Arc<dyn LiveState>,
    history: History,
    seen: Arc<Mutex<Seen>>,
}

struct Seen {
    revision: u64,
    objects: BTreeMap<Key, Entry>,
    next_look: Instant,
}

struct Entry {
    /// Of the object as it was given, with no version.
    fingerprint: u64,
    body: Bytes,
}

impl Mirror {
    pub fn new(resource: Arc<Resource>, kind: LiveKind, state: Arc<dyn LiveState>) -> Self {
        let revision = fastrand::u64(FIRST_VERSIONS);
        let seen = Seen { revision, objects: BTreeMap::new(), next_look: Instant::now() };
        let history = History::new(revision, limits::HISTORY_BYTES);
        Self { resource, kind, state, history, seen: Arc::new(Mutex::new(seen)) }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub async fn revision(self: &Arc<Self>) -> Result<u64> {
        self.read(|seen| Ok(seen.revision)).await
    }

    pub async fn get(self: &Arc<Self>, key: Key) -> Result<Option<Bytes>> {
        self.read(move |seen| Ok(seen.objects.get(&key).map(|entry| entry.body.clone()))).await
    }

    /// Always one page, of the present.
    pub async fn list(self: &Arc<Self>, selector: Arc<Selector>, from: Option<Position>) -> Result<Page> {
        self.read(move |seen| {
            if let Some(from) = from.filter(|from| from.revision != seen.revision || from.after.is_some()) {
                return Err(ApiError::expired(from.revision));
            }
            let mut items = Vec::new();
            for (key, Entry { body, .. }) in &seen.objects {
                if selector.matches(key, body)? {
                    items.push((key.clone(), body.clone()));
                }
            }
            Ok(Page { revision: seen.revision, items, last: None })
        })
        .await
    }

    /// Looks again and again until the history holds `revision`. All watches share the looks.
    pub async fn reach(self: &Arc<Self>, revision: u64) {
        while timeout(limits::LIVE_INTERVAL, self.history.reach(revision)).await.is_err() {
            if self.seen.try_lock().is_ok_and(|seen| seen.next_look <= Instant::now()) {
                // The next look makes up for one that fails.
                _ = self.revision().await;
            }
        }
    }

    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Seen) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = timeout(limits::STORE_WAIT, self.seen.clone().lock_owned());
        let (mut seen, mirror) = (turn.await.map_err(|_| ApiError::busy())?, self.clone());
        blocking(move || {
            let began = Instant::now();
            let changes = seen.replace(&mirror.resource, mirror.state.objects(mirror.kind));
            mirror.history.publish(changes);
            seen.next_look = began + limits::LIVE_INTERVAL.max(began.elapsed() * REST_PER_LOOK);
            work(&seen)
        })
        .await
    }
}

impl Seen {
    fn replace(&mut self, resource: &Resource, objects: Vec<Value>) -> Vec<Change> {
        let mut former = std::mem::take(&mut self.objects);
        let mut changes = Vec::new();
        for object in objects {
            let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
            let key = resource.key(text("namespace"), text("name"));
            if key.name.is_empty() || self.objects.contains_key(&key) {
                continue;
            }
            let fingerprint = hash(&object);
            let entry = match former.remove(&key) {
                Some(same) if same.fingerprint == fingerprint => same,
                other => {
                    self.revision += 1;
                    let body = complete(object, resource, &key, self.revision);
                    let (before, after) = (other.map(|entry| entry.body), Some(body.clone()));
                    changes.push(Change { revision: self.revision, key: key.clone(), before, after });
                    Entry { fingerprint, body }
                }
            };
            self.objects.insert(key, entry);
        }
        for (key, gone) in former {
            self.revision += 1;
            changes.push(Change { revision: self.revision, key, before: Some(gone.body), after: None });
        }
        changes
    }
}

fn complete(mut object: Value, resource: &Resource, key: &Key, revision: u64) -> Bytes {
    let identity = (&key.resource, &key.namespace, &key.name, &object["metadata"]["creationTimestamp"]);
    let uid = uuid::Uuid::from_u64_pair(hash(&(0, identity)), hash(&(1, identity)));
    object["metadata"]["uid"] = uid.to_string().into();
    object["metadata"]["resourceVersion"] = revision.to_string().into();
    object["apiVersion"] = resource.kind.api_version().into();
    object["kind"] = resource.kind.kind.as_str().into();
    object.to_string().into_bytes().into_boxed_slice().into()
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
