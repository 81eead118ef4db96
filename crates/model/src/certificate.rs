//! What the gateway needs to end TLS.

use serde::{Deserialize, Serialize};

use crate::Sensitive;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    /// It is shown for these alone, whatever else it covers. In lower case, and never a wildcard.
    pub hosts: Vec<String>,
    /// PEM, with the leaf first.
    pub chain: String,
    /// PEM.
    pub key: Sensitive<String>,
}

/// What becomes of a request that arrives without TLS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Https {
    /// It is served.
    #[default]
    Optional,
    /// It is sent to the HTTPS listener. Set only while that has a certificate for the route's host.
    Redirect,
}

impl Https {
    pub fn is_optional(&self) -> bool {
        *self == Self::Optional
    }
}
