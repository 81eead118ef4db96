//! The messages that have been taken from a broker and not yet acknowledged.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::message::Message;

/// Beyond this, no message is taken ahead of need.
const READ_AHEAD_BYTES: usize = 16 << 20;

/// Names a held message. They rise in the order of arrival.
pub type Ticket = u64;

/// `R` is what the broker wants back with an acknowledgement.
pub struct Hold<R> {
    window: Window,
    held: Mutex<Held<R>>,
    /// Bounded by the readers, which ask for room or have the broker keep to a limit.
    waiting: mpsc::UnboundedSender<(Ticket, Message)>,
    shrunk: Notify,
}

struct Held<R> {
    receipts: BTreeMap<Ticket, (R, usize)>,
    bytes: usize,
    next: Ticket,
}

impl<R: Clone> Hold<R> {
    pub fn new(window: Window, waiting: mpsc::UnboundedSender<(Ticket, Message)>) -> Self {
        let held = Mutex::new(Held { receipts: BTreeMap::new(), bytes: 0, next: 0 });
        Self { window, held, waiting, shrunk: Notify::new() }
    }

    /// Waits until it is worth asking the broker for more, and says for how many.
    pub async fn room(&self) -> usize {
        loop {
            let (messages, bytes) = self.size();
            match self.window.room(messages, bytes) {
                0 => self.shrunk.notified().await,
                room => return room,
            }
        }
    }

    pub fn add(&self, message: Message, receipt: R) {
        let headers: usize = message.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        let bytes = message.body.len() + headers;
        let mut held = self.held.lock();
        let ticket = held.next;
        held.next += 1;
        held.bytes += bytes;
        held.receipts.insert(ticket, (receipt, bytes));
        // Nobody listens once the trigger is stopping. The message is then released with the rest.
        let _ = self.waiting.send((ticket, message));
    }

    /// In messages and in bytes.
    pub fn size(&self) -> (usize, usize) {
        let held = self.held.lock();
        (held.receipts.len(), held.bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.held.lock().receipts.is_empty()
    }

    pub fn all_receipts(&self) -> Vec<R> {
        self.held.lock().receipts.values().map(|(receipt, _)| receipt.clone()).collect()
    }

    pub fn receipts(&self, tickets: &[Ticket]) -> Vec<R> {
        let held = self.held.lock();
        tickets.iter().filter_map(|ticket| Some(held.receipts.get(ticket)?.0.clone())).collect()
    }

    pub fn remove(&self, tickets: &[Ticket]) {
        let mut held = self.held.lock();
        for ticket in tickets {
            held.bytes -= held.receipts.remove(ticket).map_or(0, |(_, bytes)| bytes);
        }
        self.shrunk.notify_one();
    }
}

/// How many messages may be with the function, and how many may be held in all.
#[derive(Clone, Copy)]
pub struct Window {
    pub concurrency: usize,
    pub messages: usize,
}

impl Window {
    pub fn new(concurrency: usize, messages_per_slot: usize) -> Self {
        const AMPLE: usize = 2048;
        let concurrency = concurrency.max(1);
        let messages = concurrency.saturating_mul(messages_per_slot).min(AMPLE);
        Self { concurrency, messages: messages.max(concurrency.saturating_mul(2)) }
    }

    /// Refills by halves, so that reads are batches and the function has work while one is under way.
    fn room(self, messages: usize, bytes: usize) -> usize {
        if bytes >= READ_AHEAD_BYTES {
            self.concurrency.saturating_sub(messages)
        } else if messages <= self.messages / 2 {
            self.messages - messages
        } else {
            0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_refilled_once_it_is_half_empty() {
        let window = Window::new(10, 4);
        assert_eq!([0, 20, 21, 40, 99].map(|held| window.room(held, 0)), [40, 20, 0, 0, 0]);
    }

    #[test]
    fn large_messages_are_taken_only_for_free_slots() {
        let window = Window::new(10, 4);
        assert_eq!([7, 10, 15].map(|held| window.room(held, READ_AHEAD_BYTES)), [3, 0, 0]);
    }

    #[test]
    fn no_slot_waits_for_a_refill() {
        for concurrency in [1, 100, 5000] {
            assert!(Window::new(concurrency, 32).room(concurrency, 0) > 0, "{concurrency}");
        }
    }
}
