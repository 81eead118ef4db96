//! The first message to the controller, and what all conversations share.

use std::fmt;
use std::sync::Arc;

use hearth_model::{Digest, HttpConventions, ObjectRef, Policy, Target, as_text};
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::Token;
use crate::agent::Contact;
use crate::gateway::Peer;

#[derive(Debug, Serialize, Deserialize)]
pub enum Hello {
    /// Needs a client certificate. `ToGateway` and `FromGateway` follow.
    Gateway(Peer),
    /// `ToAgent` and `FromAgent` follow.
    Agent(Badge, Contact),
    /// Answered with a `Result<u64, String>`, and then that many raw bytes.
    Download { badge: Badge, artifact: Digest },
    /// Answered with a `Result<(), String>`. That many raw bytes follow, and then the connection ends
    /// once they are stored.
    Upload { badge: Badge, artifact: Digest, bytes: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PodName {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl fmt::Display for PodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Who an agent is, and its proof.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Badge {
    pub pod: PodName,
    pub deployment: String,
    /// See [`Signer::ticket`](crate::Signer::ticket).
    pub ticket: Token,
}

/// A [`Target`] less its workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub name: ObjectRef,
    pub policy: Policy,
    #[serde(with = "as_text")]
    pub request_headers: Vec<(HeaderName, HeaderValue)>,
    pub conventions: Arc<HttpConventions>,
}

impl From<&Target> for Published {
    fn from(target: &Target) -> Self {
        let Target { name, policy, request_headers, conventions, .. } = target.clone();
        Self { name, policy, request_headers, conventions }
    }
}
