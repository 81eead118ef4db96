//! Counts the replies of each destination of a route that splits its traffic.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hearth_model::Replies;
use http::StatusCode;

#[derive(Default)]
pub struct Tally {
    good: AtomicU64,
    failed: AtomicU64,
}

impl Tally {
    pub fn count(&self, status: StatusCode) {
        let counter = if status.as_u16() >= 400 { &self.failed } else { &self.good };
        counter.fetch_add(1, Relaxed);
    }

    pub fn read(&self) -> Replies {
        Replies { good: self.good.load(Relaxed), failed: self.failed.load(Relaxed) }
    }
}
