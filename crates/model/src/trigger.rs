//! What calls a function, other than a request.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use jiff::Timestamp;

use crate::cron::Schedule;
use crate::{ObjectRef, Subscription};

/// Limits a request to the routes that one object owns, named as [`ObjectRef::in_full`] does. Without it, a
/// catch-all route could take the event of a function that has just gone. Ignored on the public side.
pub const TARGET_HEADER: HeaderName = HeaderName::from_static("x-hearth-target");
/// Is on a reply that the platform made in a function's place, and holds a [`Reason`](crate::Reason).
pub const REASON_HEADER: HeaderName = HeaderName::from_static("x-hearth-reason");

/// One source of events for one target. An object that selects several functions has one for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub owner: ObjectRef,
    pub uid: String,
    pub target: ObjectRef,
    pub source: Source,
    pub delivery: Delivery,
    /// How many events may be with the function at once. At least 1.
    pub concurrency: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Clock {
        schedule: Schedule,
        /// An interval counts from here, so that a restart does not put it off.
        start: Timestamp,
        payload: Bytes,
    },
    Objects(ObjectWatch),
    Broker(Box<Subscription>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectWatch {
    pub kind: &'static str,
    pub namespace: String,
    /// As `kubectl --selector` takes it.
    pub selector: String,
}

/// How an event becomes a request, and what counts as handling it.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub method: Method,
    /// The target's private route, and what follows it.
    pub path: http::uri::PathAndQuery,
    pub headers: Vec<(HeaderName, Stamp)>,
    /// Whether a message's own headers are passed on, in place of those above.
    pub passes_headers: bool,
    pub success: Success,
    /// Attempts after the first. Those that never reached the function do not count.
    pub retries: u32,
}

/// The value of a header.
#[derive(Clone, Debug, PartialEq)]
pub enum Stamp {
    Fixed(HeaderValue),
    EventId,
    /// The event's time in UTC, in this `strftime` format.
    Time(&'static str),
    /// `ADDED`, `MODIFIED` or `DELETED`.
    Change,
    /// JSON's media type if the body is a JSON object, and otherwise a form's.
    JsonOrForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Success {
    Only200,
    Any2xx,
    Below400,
}

impl Success {
    pub fn includes(self, status: StatusCode) -> bool {
        match self {
            Self::Only200 => status == StatusCode::OK,
            Self::Any2xx => status.is_success(),
            Self::Below400 => status.as_u16() < 400,
        }
    }
}

/// What has become of an object's triggers since they were started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TriggerState {
    pub connection: Connection,
    /// With the function's status, or why it gave none.
    pub last_run: Option<(Timestamp, String)>,
    pub next_run: Option<Timestamp>,
    pub last_error: Option<(Timestamp, String)>,
    /// Messages that wait to be replayed.
    pub recorded_failures: u64,
}

/// From best to worst.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Connection {
    Made,
    #[default]
    Pending,
    /// Connected, but taking no more until this is mended.
    Stalled(String),
    Failed(String),
}

/// Doubles from `first` with each failure in a row, up to `longest`.
pub fn backoff(failures: u32, first: Duration, longest: Duration) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(30)).min(longest)
}
