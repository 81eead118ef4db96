//! A response body that arrives in pieces.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use hearth_model::Failure;
use parking_lot::Mutex;

use super::exchange::RESPONSE_WINDOW;
use super::link::Link;

/// What has arrived and not been read. The worker's credit bounds it.
#[derive(Default)]
pub struct Inbox(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    end: Option<Result<(), Failure>>,
    reader: Option<Waker>,
}

impl Inbox {
    pub fn push(&self, bytes: &[u8]) {
        self.change(|contents| contents.bytes.extend_from_slice(bytes));
    }

    pub fn end(&self, result: Result<(), Failure>) {
        self.change(|contents| contents.end = Some(result));
    }

    fn change(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.0.lock();
        change(&mut contents);
        if let Some(reader) = contents.reader.take() {
            reader.wake();
        }
    }
}

pub struct Download {
    link: Arc<Link>,
    id: u32,
    inbox: Arc<Inbox>,
    /// Bytes that have been read and not yet credited.
    owed: usize,
}

impl Download {
    pub(super) fn new(link: Arc<Link>, id: u32, inbox: Arc<Inbox>) -> Self {
        Self { link, id, inbox, owed: 0 }
    }

    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Failure>>> {
        let mut contents = self.inbox.0.lock();
        if contents.bytes.is_empty() {
            return match contents.end.clone() {
                Some(result) => Poll::Ready(result.err().map(Err)),
                None => {
                    contents.reader = Some(cx.waker().clone());
                    Poll::Pending
                }
            };
        }
        let chunk = Bytes::from(std::mem::take(&mut contents.bytes));
        drop(contents);
        self.owed += chunk.len();
        if self.owed >= RESPONSE_WINDOW / 4 {
            self.link.grant_credit(self.id, std::mem::take(&mut self.owed));
        }
        Poll::Ready(Some(Ok(chunk)))
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.link.cancel(self.id);
    }
}
