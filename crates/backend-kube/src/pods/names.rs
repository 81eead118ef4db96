//! What hearth calls the objects that it makes, and how it marks them.

use std::fmt;
use std::sync::Arc;

use hearth_model::{Digest, ObjectRef};

pub const AGENT: &str = "hearth-agent";
/// What the names of the init containers that fill volumes start with.
pub const FETCHER: &str = "hearth-fetch";

/// Whether hearth added this container to the pod.
pub fn is_own(container: &str) -> bool {
    container == AGENT || container.starts_with(FETCHER)
}

/// A label, by which `hearth uninstall` finds things.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "hearth");
/// A label with hearth's namespace. Only what has it is watched.
pub const INSTALLATION: &str = "hearth/installation";
/// As a label it is the Deployment's selector, and a claimed pod loses it. As an annotation it stays.
pub const DEPLOYMENT: &str = "hearth/deployment";
/// Annotates a pool's pod with a hash of what a workload must have in common with it.
pub const FIT: &str = "hearth/fit";
/// Annotates a Deployment with a hash of the agent's settings.
pub const AGENT_STAMP: &str = "hearth/agent";
/// Annotates a Deployment with a hash of what its agents need in order to reach the controller.
pub const TRUST_STAMP: &str = "hearth/trust";
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// With the hash, and what Kubernetes adds for the ReplicaSet and the pod, this makes 63.
const MAX_STEM: usize = 35;
const HASH_DIGITS: usize = 10;

/// A Deployment's ticket and autoscaler have its name too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeploymentName {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl DeploymentName {
    /// `hash` must cover the owner, since long stems are cut.
    pub fn new(namespace: &Arc<str>, stem: &str, hash: Digest) -> Self {
        let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' };
        let stem: String = stem.chars().map(plain).take(MAX_STEM).collect();
        let name = format!("{}-{:.HASH_DIGITS$}", stem.trim_end_matches('-'), hash.to_string());
        Self { namespace: namespace.clone(), name: name.trim_start_matches('-').into() }
    }

    pub fn object(&self) -> ObjectRef {
        ObjectRef::new("deployments.apps", &self.namespace, &self.name)
    }
}

impl fmt::Display for DeploymentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
