//! The latest changes, bounded by bytes. Every watch reads this one copy at its own pace.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::object::Key;
use crate::selector::Selector;
use crate::status::{ApiError, Result};

#[derive(Debug)]
pub struct Change {
    pub revision: u64,
    pub key: Key,
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
}

impl Change {
    pub fn size(&self) -> usize {
        /// The struct, its key and their allocations.
        const OVERHEAD: usize = 384;
        OVERHEAD + self.before.iter().chain(&self.after).map(Bytes::len).sum::<usize>()
    }
}

#[derive(Debug)]
pub struct Batch {
    pub changes: Vec<Arc<Change>>,
    /// The revision up to which nothing is left out.
    pub through: u64,
}

pub struct History {
    log: Mutex<Log>,
    newest: watch::Sender<u64>,
    opened_at: u64,
    capacity: usize,
}

#[derive(Default)]
struct Log {
    changes: VecDeque<Arc<Change>>,
    bytes: usize,
    /// The last revision dropped for each resource, so that a busy one never expires a quiet one's watch.
    dropped: HashMap<String, u64>,
}

impl History {
    pub fn new(revision: u64, capacity: usize) -> Self {
        Self { log: Mutex::default(), newest: watch::Sender::new(revision), opened_at: revision, capacity }
    }

    pub(super) fn publish(&self, changes: Vec<Change>) {
        let Some(newest) = changes.last().map(|change| change.revision) else { return };
        let fresh = changes.len();
        let mut log = self.log.lock();
        log.bytes += changes.iter().map(Change::size).sum::<usize>();
        log.changes.extend(changes.into_iter().map(Arc::new));
        // The last commit stays whatever its size: no watch has had a chance to read it.
        while log.bytes > self.capacity
            && log.changes.len() > fresh
            && let Some(oldest) = log.changes.pop_front()
        {
            log.bytes -= oldest.size();
            log.dropped.insert(oldest.key.resource.clone(), oldest.revision);
        }
        drop(log);
        self.newest.send_replace(newest);
    }

    /// Changes after `revision` that the selector may match, until they add up to `enough_bytes`.
    pub fn since(&self, revision: u64, selector: &Selector, enough_bytes: usize) -> Result<Batch> {
        let log = self.log.lock();
        if revision < log.dropped.get(&selector.resource).copied().unwrap_or(self.opened_at) {
            return Err(ApiError::expired(revision));
        }
        let start = log.changes.partition_point(|change| change.revision <= revision);
        let mut batch = Batch { changes: Vec::new(), through: revision };
        let mut bytes = 0;
        for change in log.changes.range(start..) {
            batch.through = change.revision;
            if selector.covers(&change.key) {
                bytes += change.size();
                batch.changes.push(change.clone());
            }
            if bytes >= enough_bytes {
                break;
            }
        }
        Ok(batch)
    }

    /// Waits until the history holds `revision`.
    pub async fn reach(&self, revision: u64) {
        // This fails only without a sender, and `self` is the sender.
        let _ = self.newest.subscribe().wait_for(|newest| *newest >= revision).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kind::Kind;
    use crate::registry::Resource;

    fn everything(plural: &str) -> Selector {
        Selector::parse(&Resource::custom(Kind::custom("", "v1", "Any", plural)), None, "", "").unwrap()
    }

    fn publish(history: &History, revision: u64, bytes: usize) {
        let key = Key { resource: "busy".into(), namespace: "default".into(), name: "a".into() };
        history.publish(vec![Change { revision, key, before: None, after: Some(vec![0; bytes].into()) }]);
    }

    #[test]
    fn only_the_resource_that_lost_changes_expires() {
        let history = History::new(10, 25_000);
        (11..=15).for_each(|revision| publish(&history, revision, 10_000));
        assert_eq!(history.since(12, &everything("busy"), usize::MAX).unwrap_err().code, 410);
        assert_eq!(history.since(13, &everything("busy"), usize::MAX).unwrap().changes.len(), 2);
        assert_eq!(history.since(10, &everything("quiet"), usize::MAX).unwrap().through, 15);
        assert_eq!(history.since(9, &everything("quiet"), usize::MAX).unwrap_err().code, 410);
    }

    #[test]
    fn a_change_larger_than_the_history_is_still_delivered() {
        let history = History::new(0, 1000);
        publish(&history, 1, 5000);
        assert_eq!(history.since(0, &everything("busy"), 1).unwrap().changes.len(), 1);
    }
}
