//! What has become of builds.

use std::time::Instant;

use hearth_model::Histogram;
use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct BuildCounts {
    pub waiting: u64,
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    /// The result of an earlier one would do.
    pub reused: u64,
    /// Of those that ran to their end, without their wait.
    pub duration: Histogram,
}

/// Counts as a build that waits or runs for as long as it exists.
pub struct CountedBuild<'a> {
    counts: &'a Mutex<BuildCounts>,
    began: Option<Instant>,
}

impl<'a> CountedBuild<'a> {
    pub fn waiting(counts: &'a Mutex<BuildCounts>) -> Self {
        counts.lock().waiting += 1;
        Self { counts, began: None }
    }

    pub fn begin(&mut self) {
        if self.began.replace(Instant::now()).is_none() {
            let mut counts = self.counts.lock();
            counts.waiting -= 1;
            counts.running += 1;
        }
    }

    pub fn reuse(self) {
        self.counts.lock().reused += 1;
    }

    pub fn end(self, has_succeeded: bool) {
        let counts = &mut *self.counts.lock();
        *(if has_succeeded { &mut counts.succeeded } else { &mut counts.failed }) += 1;
        self.began.into_iter().for_each(|began| counts.duration.record(began.elapsed()));
    }
}

impl Drop for CountedBuild<'_> {
    fn drop(&mut self) {
        let counts = &mut *self.counts.lock();
        *(if self.began.is_some() { &mut counts.running } else { &mut counts.waiting }) -= 1;
    }
}
