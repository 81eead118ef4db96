use std::sync::Arc;
use std::time::SystemTime;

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

/// An instance that has loaded, or a worker that waits in a pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resident {
    /// As in the log. It has no hyphen.
    pub name: Arc<str>,
    pub since: SystemTime,
    /// Empty for a worker.
    pub containers: Vec<ContainerState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerState {
    pub name: String,
    pub is_ready: bool,
    pub restarts: u32,
}

/// What the instances of a target that autoscales are doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FleetState {
    pub ready: u32,
    pub desired: u32,
    /// False from when it is found idle, which is before its last instance goes.
    pub is_active: bool,
    /// Whether the initial number of instances have been ready at once.
    pub has_started: bool,
    /// Why the last start failed. It goes once an instance is ready.
    pub failure: Option<Failure>,
    /// What a start that takes long is waiting for.
    pub delay: Option<String>,
}

/// One second of the requests that one gateway sent straight to a target's instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub mean_concurrency: f64,
    pub requests: u32,
    /// The instances that still had one at its end.
    pub busy: Vec<Arc<str>>,
}

/// The live state of one pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolObservation {
    pub size: u32,
    pub workers: Vec<Resident>,
}

/// All of a target's failures that had one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incident {
    /// The latest of them.
    pub failure: Failure,
    pub first: SystemTime,
    pub last: SystemTime,
    pub count: u64,
}
