//! A bound on the requests that wait, in all queues together.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub const DEFAULT_MAX_WAITING: u32 = 20_000;
/// A queue is short while it has less than this part of the bound.
const SHORT_QUEUE_DIVISOR: u32 = 1000;

pub struct Line {
    max: u32,
    waiting: AtomicU32,
}

/// Counts as one waiting request until it is dropped.
pub struct Ticket<'a>(&'a Line);

impl Line {
    pub fn new(max: u32) -> Self {
        Self { max, waiting: AtomicU32::new(0) }
    }

    /// For a request that has `ahead` others before it in its own queue.
    pub fn join(&self, ahead: u32) -> Option<Ticket<'_>> {
        let (before, ticket) = (self.waiting.fetch_add(1, Relaxed), Ticket(self));
        (before < limit_for(ahead, self.max)).then_some(ticket)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}

/// The last quarter is kept for short queues, so that a flood at one function shuts no other out.
fn limit_for(ahead: u32, max: u32) -> u32 {
    if ahead < (max / SHORT_QUEUE_DIVISOR).max(1) { max } else { max - max / 4 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_queues_leave_a_quarter_to_short_ones() {
        let line = Line::new(DEFAULT_MAX_WAITING);
        let flood: Vec<_> = (0..).map_while(|ahead| line.join(ahead)).collect();
        assert!(line.join(20).is_none());
        let others: Vec<_> = std::iter::from_fn(|| line.join(19)).collect();
        assert_eq!((flood.len(), others.len()), (15_000, 5_000));
        drop((flood, others));
        assert_eq!(line.waiting.load(Relaxed), 0);
    }
}
