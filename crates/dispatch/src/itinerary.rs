//! Where a request's time goes, for a caller that asks.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

/// Among a request's extensions, it is filled in as the request goes.
#[derive(Clone, Default)]
pub struct Itinerary(Arc<Mutex<Stages>>);

#[derive(Default)]
pub struct Stages {
    /// When it first queued.
    pub queued: Option<Instant>,
    /// It was refused, since no instance could be started.
    pub start_failed: bool,
    /// The last one, unless the request came back from that.
    pub departure: Option<Departure>,
}

pub struct Departure {
    pub at: Instant,
    pub instance: Option<Arc<str>>,
    /// When the instance was starting, if this queue started it.
    pub start: Option<Range<Instant>>,
    /// The instance is the gateway that has the real queue.
    pub is_relay: bool,
}

impl Itinerary {
    pub fn take(&self) -> Stages {
        std::mem::take(&mut self.0.lock())
    }

    pub(crate) fn queued(&self, at: Instant) {
        *self.0.lock() = Stages { queued: Some(at), ..Stages::default() };
    }

    pub(crate) fn start_failed(&self) {
        self.0.lock().start_failed = true;
    }

    pub(crate) fn departed(&self, departure: Departure) {
        self.0.lock().departure = Some(departure);
    }
}
