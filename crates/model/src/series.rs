//! The recent history of targets, as charts show it.

use serde::{Deserialize, Serialize};

use crate::ObjectRef;

/// Each list has one value for each of `times`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    /// In seconds.
    pub step: u64,
    /// When each step ended, in seconds since 1970.
    pub times: Vec<u64>,
    /// Requests that ended, per second.
    pub rate: Vec<f64>,
    /// Those of them that [went wrong](crate::CallKind::is_error), per second.
    pub errors: Vec<f64>,
    /// In milliseconds. `None` for a step with no request.
    pub p50: Vec<Option<f64>>,
    pub p99: Vec<Option<f64>>,
    /// Of all steps' requests together, which the steps' own quantiles cannot tell.
    pub window_p50: Option<f64>,
    pub window_p99: Option<f64>,
    /// At the end of the step.
    pub instances: Vec<u64>,
    pub cold_starts: Vec<u64>,
}

/// The last minutes of every target that had a request or a cold start in them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub step: u64,
    pub times: Vec<u64>,
    pub targets: Vec<Glance>,
}

/// Two lists as a [`Series`] has them, and figures for the whole time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Glance {
    pub name: ObjectRef,
    pub rate: Vec<f64>,
    pub errors: Vec<f64>,
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    pub cold_starts: u64,
}
