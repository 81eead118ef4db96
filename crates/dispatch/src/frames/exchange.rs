//! The state of one request between being sent and the worker ending it.

use std::sync::Arc;
use std::task::Waker;

use hearth_model::Failure;
use http::HeaderValue;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::download::Inbox;
use crate::body::RequestBody;
use crate::deadline::Deadline;
use crate::link::Outcome;
use crate::queue::Lease;

/// The bytes of a response that a worker may send before the caller has read any.
pub const RESPONSE_WINDOW: usize = 256 << 10;

/// Who is listening for the worker's next frame.
pub enum Caller {
    Waiting(oneshot::Sender<Outcome>),
    Reading(Arc<Inbox>),
    Gone,
}

impl Caller {
    pub fn fail(self, failure: Failure) {
        match self {
            Self::Waiting(reply) => _ = reply.send(Outcome::Failed(failure)),
            Self::Reading(inbox) => inbox.end(Err(failure)),
            Self::Gone => {}
        }
    }
}

/// How far a request is on its way to being a WebSocket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upgrade {
    None,
    Offered,
    Accepted,
}

pub struct Exchange {
    pub lease: Lease,
    /// The id that the log knows it by.
    pub request: Option<HeaderValue>,
    pub caller: Caller,
    pub is_head: bool,
    pub upgrade: Upgrade,
    pub deadline: Deadline,
    /// It has had all its time, and nothing but the end of the worker will end it.
    pub hung: bool,
    /// Kept until the worker is known to have started, in case the request must go elsewhere.
    pub unsent_body: Option<RequestBody>,
    pub upload: Option<AbortOnDropHandle<()>>,
    pub upload_credit: usize,
    pub upload_waker: Option<Waker>,
    pub download_credit: usize,
}

impl Exchange {
    pub fn take_caller(&mut self) -> Caller {
        std::mem::replace(&mut self.caller, Caller::Gone)
    }

    /// Gives a request that never started back to its caller.
    pub fn hand_back(mut self, otherwise: &Failure) {
        match (self.take_caller(), self.unsent_body.take()) {
            (Caller::Waiting(reply), Some(body)) => _ = reply.send(Outcome::NotStarted(body)),
            (caller, _) => caller.fail(otherwise.clone()),
        }
    }
}
