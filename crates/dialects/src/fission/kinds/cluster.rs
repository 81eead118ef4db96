//! What only a cluster reads of an Environment, a Function and an HTTPTrigger.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kubernetes::cluster::Marks;

pub(crate) const RUNTIME_PORT: u16 = 8888;
/// Fission's. A pod has to finish its requests within it.
pub(crate) const GRACE_SECONDS: u64 = 360;

/// In each PodSpec the main container comes first, with every overlay applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EnvironmentPods {
    pub uid: String,
    pub marks: Marks,
    pub runtime: Value,
    pub builder: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FunctionPods {
    pub marks: Marks,
    pub resources: Value,
    /// The PodSpec of a container Function.
    pub spec: Option<Value>,
    pub autoscaler: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ingress {
    pub host: Option<String>,
    pub path: String,
    pub path_type: &'static str,
    pub annotations: BTreeMap<String, String>,
    /// The name of a Secret.
    pub tls: Option<String>,
}
