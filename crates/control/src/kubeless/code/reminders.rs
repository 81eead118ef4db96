//! Says, ever more seldom, when to try a build again whose image the kubelet could not pull.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hearth_model::{Digest, ObjectRef};

use crate::jobs::{Jobs, Lane, Pace};

const PACE: Pace =
    Pace { parallel: 64, first_delay: Duration::from_secs(15), longest_delay: Duration::from_secs(300) };

/// By the build's key. Each is a job that never succeeds, and leaves a flag that is taken once.
pub struct Reminders(Lane<Digest, (), Arc<AtomicBool>>);

impl Reminders {
    pub fn new() -> Self {
        Self(Lane::new(PACE))
    }

    /// The first is due at once: a kubelet may not yet have seen a pull secret that was there in time.
    pub fn keep(&mut self, jobs: &mut Jobs, function: &ObjectRef, key: Digest) {
        self.0.ensure(jobs, function, key, || async { Err(Arc::new(AtomicBool::new(true))) });
    }

    pub fn take_due(&self, function: &ObjectRef) -> bool {
        self.0.outcome(function).is_some_and(|(_, it)| it.is_err_and(|due| due.swap(false, Relaxed)))
    }

    pub fn cancel(&mut self, function: &ObjectRef) {
        self.0.cancel(function);
    }
}
