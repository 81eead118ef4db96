//! The way to one instance, whatever its transport.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::Failure;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response};
use parking_lot::Mutex;

use crate::body::{RequestBody, ResponseBody};
use crate::deadline::TimeLimits;
use crate::queue::Lease;

#[derive(Clone)]
pub enum Link {
    Frames(Arc<crate::frames::Link>),
    Http(Arc<crate::http::Link>),
}

/// All of a request but its body. It outlasts a try, so that the request can be sent elsewhere.
pub struct Call<'a> {
    pub head: &'a Parts,
    /// They replace the headers of the same names.
    pub added: &'a [(HeaderName, HeaderValue)],
    /// As in the request's and the reply's header.
    pub id: Option<&'a HeaderValue>,
    pub limits: TimeLimits,
    /// How many instances have handed it back.
    pub returns: u32,
    /// When it first queued, and for how long from then it may be handed back.
    pub queued: Instant,
    pub queue_timeout: Duration,
}

impl Call<'_> {
    /// How much of the limits that count from its arrival has gone.
    pub fn age(&self) -> Duration {
        self.limits.from_arrival.map(|(_, arrived)| arrived.elapsed()).unwrap_or_default()
    }
}

/// Among a request's extensions, it learns which server the request is sent to.
#[derive(Clone, Default)]
pub struct SentTo(pub(crate) Arc<Mutex<Option<Arc<str>>>>);

impl SentTo {
    pub fn instance(&self) -> Option<Arc<str>> {
        self.0.lock().clone()
    }
}

pub enum Outcome {
    Replied(Response<ResponseBody>),
    Failed(Failure),
    /// The handler was never called, so the request can go to another instance.
    NotStarted(RequestBody),
}

impl Link {
    pub async fn send(&self, call: &Call<'_>, body: RequestBody, lease: Lease) -> Outcome {
        match self {
            Self::Frames(link) => link.send(call, body, lease).await,
            Self::Http(link) => link.send(call, body, lease).await,
        }
    }

    /// Sees that every request ends in bounded time, so that the instance can be replaced.
    pub fn wind_down(&self, now: Instant) {
        match self {
            Self::Frames(link) => link.wind_down(now),
            Self::Http(link) => link.wind_down(),
        }
    }
}
