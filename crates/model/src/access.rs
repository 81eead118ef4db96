//! Who may call a route, how often, and with how much.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{BasicAuth, Digest, ObjectRef, Sensitive};

/// Tells a workload who called. No caller can set it.
pub const CALLER_HEADER: &str = "x-hearth-caller";

/// A caller must pass one of the schemes that are named, if any is. A scheme that is named but
/// empty, as when its Secret is missing, admits nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    pub basic: Option<BasicAuth>,
    pub keys: Option<BearerKeys>,
    pub jwt: Option<Jwt>,
    /// All of them hold.
    pub rates: Vec<RateLimit>,
    /// Of a request's body, in bytes.
    pub max_body: Option<u64>,
}

impl Access {
    pub fn wants_credentials(&self) -> bool {
        self.basic.is_some() || self.keys.is_some() || self.jwt.is_some()
    }

    /// Admits nobody.
    pub fn closed() -> Self {
        Self { keys: Some(BearerKeys::new()), ..Self::default() }
    }
}

/// The SHA-256 sum of each key, by the name of its holder.
pub type BearerKeys = BTreeMap<String, Sensitive<Digest>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jwt {
    /// A JSON Web Key Set. With none, nobody may call.
    pub key_set: Option<Sensitive<String>>,
    pub issuer: Option<String>,
    /// A token must name one of them, if there are any.
    pub audiences: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RateLimit {
    /// The object that sets the limit. All routes that carry it draw on the same allowance.
    pub owner: ObjectRef,
    /// In each `period`. At least 1.
    pub requests: u32,
    pub period: Duration,
    /// How many may come at once. At least 1.
    pub burst: u32,
    pub by: RateKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RateKey {
    /// Each identity has an allowance, or each address where there is no identity.
    Caller,
    /// All callers share one.
    Route,
}
