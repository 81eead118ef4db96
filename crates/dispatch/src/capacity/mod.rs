//! What all workloads on one machine share: places for instances, memory, and room to wait.
//!
//! While there is room, a start takes its place from a counter and nothing else happens. Otherwise its queue
//! makes a claim. The `warden` then looks at every queue that has instances, and does what `plan` decides.

mod line;
pub mod plan;
#[cfg(test)]
mod simulation;
mod trial;
mod warden;

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use tokio::sync::{Notify, mpsc};

pub use line::{DEFAULT_MAX_WAITING, Line};
pub use plan::Memory;
use plan::Standing;
pub use warden::Warden;

/// For all workloads together.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Those that are starting or stopping count too.
    pub instances: u32,
    pub waiting: u32,
}

impl Bounds {
    /// Where others decide how many instances there is room for.
    pub const WAITING_ONLY: Self = Self { instances: u32::MAX, waiting: DEFAULT_MAX_WAITING };
}

pub struct Capacity {
    pub line: Line,
    max_instances: u32,
    held: AtomicU32,
    /// Below this many, a start need not ask. It is 0 while a claim waits, so that none is overtaken.
    ceiling: AtomicU32,
    changed: Notify,
    newcomers: mpsc::UnboundedSender<Weak<dyn Holder>>,
}

/// One instance's place, which is free again when this is dropped.
pub struct Permit(Arc<Capacity>);

/// Whatever holds or claims places.
pub trait Holder: Send + Sync {
    /// `None` if it does neither any more. It is then forgotten until it enrols again.
    fn standing(&self) -> Option<Standing>;

    fn offer(self: Arc<Self>, permit: Permit);

    /// Stops the instance that has been idle longest, if one still is.
    fn evict_idle(self: Arc<Self>) {}

    /// Whether the next of its instances that falls idle must go.
    fn set_owing(self: Arc<Self>, _is_owing: bool) {}
}

impl Capacity {
    /// Claims are settled only while the warden runs.
    pub fn new(bounds: Bounds) -> (Arc<Self>, Warden) {
        let (newcomers, enrolments) = mpsc::unbounded_channel();
        let capacity = Arc::new(Self {
            line: Line::new(bounds.waiting),
            max_instances: bounds.instances,
            held: AtomicU32::new(0),
            ceiling: AtomicU32::new(bounds.instances),
            changed: Notify::new(),
            newcomers,
        });
        (capacity.clone(), Warden::new(capacity, enrolments))
    }

    pub fn try_take(self: &Arc<Self>) -> Option<Permit> {
        self.take_below(self.ceiling.load(SeqCst))
    }

    /// Returns whether there is now a permit in `hand`.
    pub fn fill(self: &Arc<Self>, hand: &mut Option<Permit>) -> bool {
        *hand = hand.take().or_else(|| self.try_take());
        hand.is_some()
    }

    pub fn enrol(&self, holder: Weak<dyn Holder>) {
        _ = self.newcomers.send(holder);
    }

    /// A holder's standing has a new claim.
    pub fn announce_claim(&self) {
        self.ceiling.store(0, SeqCst);
        self.changed.notify_one();
    }

    fn take_below(self: &Arc<Self>, ceiling: u32) -> Option<Permit> {
        self.held.fetch_update(SeqCst, SeqCst, |held| (held < ceiling).then(|| held + 1)).ok()?;
        Some(Permit(self.clone()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.0.held.fetch_sub(1, SeqCst) > self.0.ceiling.load(SeqCst) {
            self.0.changed.notify_one();
        }
    }
}
