use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// What is on its way to a gateway or an agent. If it fills up, the line is ended: the next starts afresh.
pub struct Outbox<T> {
    /// Later lines have higher ones.
    pub id: u64,
    pub hang_up: CancellationToken,
    sender: mpsc::Sender<T>,
}

impl<T> Outbox<T> {
    pub fn new(capacity: usize) -> (Self, mpsc::Receiver<T>) {
        let (sender, receiver) = mpsc::channel(capacity);
        (Self { id: next_id(), hang_up: CancellationToken::new(), sender }, receiver)
    }

    pub fn send(&self, message: T) {
        if self.sender.try_send(message).is_err() {
            self.hang_up.cancel();
        }
    }
}

impl<T> Clone for Outbox<T> {
    fn clone(&self) -> Self {
        Self { id: self.id, hang_up: self.hang_up.clone(), sender: self.sender.clone() }
    }
}

pub fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}
