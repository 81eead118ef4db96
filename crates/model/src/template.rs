//! Pods as their owners wrote them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ObjectRef, Runtime};

/// What a backend that hands pods to Kubernetes starts from. Nothing else looks inside, and on one
/// machine there is none. It names Secrets, and holds none of their values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    /// What the Deployment's name starts with. A hash follows.
    pub stem: String,
    /// Of the Deployment, whose namespace is that of this object.
    pub owner_reference: Value,
    /// For the Deployment and its pods.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// A PodSpec with all overlays applied, and without the agent.
    pub spec: Value,
    /// The container that gets the requests, or runs the builds.
    pub main: String,
    /// Whether a pod from the workload's pool will do as well.
    pub is_pooled: bool,
    /// The HorizontalPodAutoscaler's spec, less its target, where one decides the number of pods.
    pub autoscaler: Option<Value>,
    /// Whether a client that names no container is to get what hearth's worker prints.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_one_log: bool,
}

/// The pod that waits for an Environment's builds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuilderPool {
    pub name: ObjectRef,
    /// `None` where the image's own builder runs.
    pub runtime: Option<Runtime>,
    pub template: Template,
}
