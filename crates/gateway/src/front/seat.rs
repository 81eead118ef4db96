//! Whether a connection is in use. A request notes that here, and takes no lock for it.

use std::pin::Pin;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use http_body::{Body, Frame, SizeHint};
use tokio::task::AbortHandle;

/// Added to the count of uses, once the connection has been told to give way.
const EVICTED: u32 = 1 << 31;

pub struct Seat {
    uses: AtomicU32,
    taken: Instant,
    /// In milliseconds after `taken`.
    last_used: AtomicU64,
    task: OnceLock<AbortHandle>,
}

/// The connection is in use until this is dropped.
pub struct Busy(Arc<Seat>);

impl Seat {
    pub fn new(taken: Instant) -> Arc<Self> {
        Arc::new(Self { uses: 0.into(), taken, last_used: 0.into(), task: OnceLock::new() })
    }

    pub fn held_by(&self, task: AbortHandle) {
        _ = self.task.set(task);
    }

    /// `None` if the connection is being closed, so that no request may start on it.
    pub fn occupy(self: &Arc<Self>) -> Option<Busy> {
        (self.uses.fetch_add(1, Relaxed) < EVICTED).then(|| Busy(self.clone()))
    }

    pub fn idle_since(&self) -> Option<Instant> {
        (self.uses.load(Relaxed) == 0)
            .then(|| self.taken + Duration::from_millis(self.last_used.load(Relaxed)))
    }

    /// Closes the connection, unless it is in use.
    pub fn evict(&self) -> bool {
        let is_evicted = self.uses.compare_exchange(0, EVICTED, Relaxed, Relaxed).is_ok();
        self.task.get().filter(|_| is_evicted).inspect(|task| task.abort());
        is_evicted
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.last_used.store(self.0.taken.elapsed().as_millis() as u64, Relaxed);
        self.0.uses.fetch_sub(1, Relaxed);
    }
}

/// A reply's body, which keeps its connection in use.
pub struct Occupying<B> {
    body: B,
    _busy: Option<Busy>,
}

impl<B> Occupying<B> {
    pub fn new(body: B, busy: Option<Busy>) -> Self {
        Self { body, _busy: busy }
    }
}

impl<B: Body + Unpin> Body for Occupying<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// What keeps `seat` in use for a request. On one that is being closed, it never comes.
pub async fn occupy(seat: Option<&Arc<Seat>>) -> Option<Busy> {
    match seat?.occupy() {
        Some(busy) => Some(busy),
        None => std::future::pending().await,
    }
}
