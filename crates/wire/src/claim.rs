//! Between a gateway and the control port of a pool pod's agent.

use hearth_model::{Digest, Failure, ObjectRef};
use serde::{Deserialize, Serialize};

use crate::Token;

/// The one message that a gateway sends. The load goes on if the gateway then leaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub target: ObjectRef,
    pub version: Digest,
    /// See [`Signer::grant`](crate::Signer::grant).
    pub grant: Token,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    /// Another was first, or the pod is going.
    Taken,
    /// What the load is waiting for. Another answer follows.
    Delay(String),
    Loaded {
        serial: bool,
    },
    Failed(Failure),
}
