use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use hearth_model::{Failure, Observation};
use hearth_telemetry::Log;
use parking_lot::Mutex;

/// What is recorded about a target, across all its versions.
pub struct Stats {
    pub log: Log,
    instances: AtomicU32,
    requests: AtomicU64,
    cold_starts: AtomicU64,
    last_failure: Mutex<Option<Failure>>,
}

/// Counts as one instance for as long as it exists.
pub struct CountedInstance(Arc<Stats>);

impl Stats {
    pub fn new(log: Log) -> Self {
        let (instances, requests, cold_starts, last_failure) = Default::default();
        Self { log, instances, requests, cold_starts, last_failure }
    }

    pub fn count_request(&self) {
        self.requests.fetch_add(1, Relaxed);
    }

    pub fn count_cold_start(&self) {
        self.cold_starts.fetch_add(1, Relaxed);
    }

    pub fn count_instance(self: &Arc<Self>) -> CountedInstance {
        self.instances.fetch_add(1, Relaxed);
        CountedInstance(self.clone())
    }

    pub fn record(&self, failure: &Failure) {
        self.log.note(&failure.detail);
        *self.last_failure.lock() = Some(failure.clone());
    }

    pub fn observe(&self) -> Observation {
        Observation {
            instances: self.instances.load(Relaxed),
            requests: self.requests.load(Relaxed),
            cold_starts: self.cold_starts.load(Relaxed),
            last_failure: self.last_failure.lock().clone(),
            ..Observation::default()
        }
    }
}

impl Drop for CountedInstance {
    fn drop(&mut self) {
        self.0.instances.fetch_sub(1, Relaxed);
    }
}
