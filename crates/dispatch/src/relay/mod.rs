//! How a request that has been routed passes to an agent, or to the gateway that owns its target.
//!
//! It stays plain HTTP/1.1 or h2c. A header names its target and carries the receiver's key. The same
//! header marks a reply that is not the workload's: a failure, which the first gateway words, or a
//! refusal, after which the request queues again. The last hop keeps the request's time.
//! Small requests that crowd an agent share a [`trunk`] instead.

mod notes;
mod pass;
pub mod trunk;
mod verdict;

use std::sync::Arc;

use hearth_model::{Digest, ObjectRef};
use http::{HeaderName, HeaderValue};

pub(crate) use notes::{Arrived, Notes};
pub use notes::{NOTES, restore};
pub use pass::Pass;
pub use verdict::Verdict;

/// Holds a request's [`Pass`], or a reply's [`Verdict`].
pub const HEADER: HeaderName = HeaderName::from_static("x-hearth-relay");
/// The address of whoever called the first gateway.
pub const CALLER: HeaderName = HeaderName::from_static("x-hearth-relay-caller");

/// What is at the receiving end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hop {
    Agent,
    /// It has the target's queue, and relays once more.
    Gateway,
}

/// Why a request that no handler has seen comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It has no free slot for now.
    Full,
    /// Or it has gone already, and another has its address.
    Draining,
    /// It has another target or version, or does not own the target.
    Elsewhere,
    /// The sender's own finding: no connection could be made, or it was lost in time.
    Unreachable,
}

/// Makes an [`HttpServer`](crate::HttpServer) the receiving end of a relay.
#[derive(Clone)]
pub struct Relay {
    pub(crate) hop: Hop,
    pub(crate) pass: HeaderValue,
    pub(crate) on_refusal: Arc<dyn Fn(Refusal) + Send + Sync>,
}

impl Relay {
    pub fn new(hop: Hop, key: &str, target: &ObjectRef, version: Digest) -> Self {
        let pass = Pass { target: target.clone(), version }.write(key);
        Self { hop, pass, on_refusal: Arc::new(|_| {}) }
    }

    /// Is told before the request queues again, and so can take the instance out of service.
    pub fn on_refusal(self, tell: impl Fn(Refusal) + Send + Sync + 'static) -> Self {
        Self { on_refusal: Arc::new(tell), ..self }
    }
}
