//! What requests share with the task that drives a worker's socket.

use std::collections::HashMap;
use std::task::Waker;
use std::time::Instant;

use bytes::{BufMut, BytesMut};
use hearth_model::Reason;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::codec::{self, HEADER_LENGTH, Header, Kind};
use super::exchange::{Caller, Exchange, RESPONSE_WINDOW, Upgrade};
use super::head;
use crate::body::RequestBody;
use crate::deadline::Deadline;
use crate::link::{Call, Outcome};
use crate::queue::Lease;
use crate::upgrade::offers_websocket;

/// An `Exchange` or a `Caller` is never dropped while this is locked, since either may lock it again.
#[derive(Default)]
pub struct Link(pub(super) Mutex<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    /// Frames that have not been written yet.
    pub outbox: BytesMut,
    pub unissued_tickets: usize,
    /// How many requests have ever been put in the outbox.
    pub sent: u64,
    pub exchanges: HashMap<u32, Exchange>,
    /// No deadline is earlier than this.
    pub next_deadline: Option<Instant>,
    /// Recalled requests that the worker has yet to skip.
    pub unskipped: usize,
    /// The instance is being replaced.
    pub winding_down: bool,
    pub closed: bool,
    pub driver: Option<Waker>,
    /// Uploads that wait for the outbox to drain.
    pub blocked_uploads: Vec<Waker>,
}

/// Ids start at 1 and wrap around, since 0 means no request.
pub(super) fn request_id(number: u64) -> u32 {
    (number % u64::from(u32::MAX)) as u32 + 1
}

impl Link {
    pub async fn send(&self, call: &Call<'_>, body: RequestBody, lease: Lease) -> Outcome {
        let Call { head, added, limits, .. } = *call;
        let (reply, outcome) = oneshot::channel();
        let upgrade = if offers_websocket(head) { Upgrade::Offered } else { Upgrade::None };
        let id = {
            let mut shared = self.0.lock();
            if shared.closed || shared.unskipped > 0 {
                drop(shared);
                return Outcome::NotStarted(body);
            }
            let id = shared.put_request(head, added, &body);
            let now = Instant::now();
            let mut deadline = Deadline::new(limits, now);
            if shared.winding_down {
                deadline.wind_down(now);
            }
            shared.wake_by(deadline.at());
            let exchange = Exchange {
                lease,
                request: call.id.cloned(),
                caller: Caller::Waiting(reply),
                is_head: head.method == Method::HEAD,
                upgrade,
                deadline,
                hung: false,
                unsent_body: Some(body),
                upload: None,
                upload_credit: 0,
                upload_waker: None,
                download_credit: RESPONSE_WINDOW,
            };
            shared.exchanges.insert(id, exchange);
            id
        };
        let cancel = CancelOnDrop { link: self, id };
        let outcome = outcome.await.unwrap_or_else(|_| Outcome::Failed(Reason::InstanceExited.into()));
        std::mem::forget(cancel);
        outcome
    }

    /// Sees that every request ends in bounded time, so that the instance can be replaced.
    pub fn wind_down(&self, now: Instant) {
        let mut shared = self.0.lock();
        shared.winding_down = true;
        shared.exchanges.values_mut().for_each(|exchange| exchange.deadline.wind_down(now));
        shared.wake_by(now);
        shared.wake_driver();
    }

    /// Tells the worker that nobody is listening. The slot stays taken until it ends the request.
    pub(super) fn cancel(&self, id: u32) -> Caller {
        let mut shared = self.0.lock();
        let Some(exchange) = shared.exchanges.get_mut(&id) else { return Caller::Gone };
        let caller = exchange.take_caller();
        if !matches!(caller, Caller::Gone) {
            exchange.lease.abandon();
            exchange.deadline.abandon(Instant::now());
            let deadline = exchange.deadline.at();
            shared.wake_by(deadline);
            shared.put(Header::new(Kind::Cancel, id), &[]);
        }
        caller
    }

    pub(super) fn grant_credit(&self, id: u32, bytes: usize) {
        let mut shared = self.0.lock();
        if let Some(exchange) = shared.exchanges.get_mut(&id) {
            exchange.download_credit += bytes;
            shared.put(Header { argument: bytes as u32, ..Header::new(Kind::Credit, id) }, &[]);
        }
    }
}

impl Shared {
    pub fn put(&mut self, header: Header, payload: &[u8]) {
        codec::put(&mut self.outbox, header, payload);
        self.wake_driver();
    }

    pub fn wake_by(&mut self, deadline: Instant) {
        self.next_deadline = Some(self.next_deadline.map_or(deadline, |next| next.min(deadline)));
    }

    fn wake_driver(&mut self) {
        if let Some(driver) = self.driver.take() {
            driver.wake();
        }
    }

    fn put_request(&mut self, head: &Parts, added: &[(HeaderName, HeaderValue)], body: &RequestBody) -> u32 {
        let id = request_id(self.sent);
        let (whole, more) = match body {
            RequestBody::Whole(bytes) => (&bytes[..], false),
            RequestBody::Stream(_) => (&[][..], true),
        };
        let start = self.outbox.len();
        let payload_start = start + HEADER_LENGTH;
        self.outbox.put_bytes(0, HEADER_LENGTH);
        head::put_request(&mut self.outbox, head, added, more);
        let head_length = self.outbox.len() - payload_start;
        self.outbox.extend_from_slice(whole);
        let header = Header { more, argument: head_length as u32, ..Header::new(Kind::Request, id) };
        self.outbox[start..payload_start].copy_from_slice(&header.to_bytes(head_length + whole.len()));
        self.sent += 1;
        self.unissued_tickets += 1;
        self.wake_driver();
        id
    }
}

struct CancelOnDrop<'a> {
    link: &'a Link,
    id: u32,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.link.cancel(self.id);
    }
}
