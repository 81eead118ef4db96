use serde::{Deserialize, Serialize};

use crate::{Digest, Failure};

/// The live state of one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    /// The workload that takes new requests.
    pub workload: Option<Digest>,
    /// Processes that hold the function's code: starting, serving or stopping, of any version.
    pub instances: u32,
    pub in_flight: u32,
    pub waiting: u32,
    /// Totals since the server started.
    pub requests: u64,
    pub cold_starts: u64,
    pub last_failure: Option<Failure>,
}
