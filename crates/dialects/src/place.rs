//! Where hearth runs, which decides what a field can do.

use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_model::ObjectRef;
use serde_json::Value;

use crate::kubernetes::cluster::ENDPOINTS;

const PRIVATE_SERVICE: &str = "hearth-private";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Machine,
    Cluster(Arc<Cluster>),
}

/// What the operator of a cluster has chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// Whether a pod may reach its node, as with `hostPath` or `privileged`.
    pub allows_host_access: bool,
    pub uses_istio: bool,
    /// hearth's own, which has the gateways' Services.
    pub namespace: String,
    pub cluster_domain: String,
    /// By family of languages, in the place of the default ones.
    pub images: BTreeMap<String, String>,
    pub builder_images: BTreeMap<String, String>,
    /// The image and resources of a container of hearth's in a user's namespace.
    pub own_container: Value,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            allows_host_access: false,
            uses_istio: false,
            namespace: "hearth-system".to_owned(),
            cluster_domain: "cluster.local".to_owned(),
            images: BTreeMap::new(),
            builder_images: BTreeMap::new(),
            own_container: Value::Null,
        }
    }
}

impl Place {
    pub fn cluster(cluster: Cluster) -> Self {
        Self::Cluster(Arc::new(cluster))
    }

    pub fn as_cluster(&self) -> Option<&Cluster> {
        match self {
            Self::Machine => None,
            Self::Cluster(cluster) => Some(cluster),
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.as_cluster().is_some()
    }
}

impl Cluster {
    /// Where the gateways serve routes.
    pub(crate) fn public_host(&self) -> String {
        self.host_of("hearth-gateway")
    }

    /// Where they serve the cluster's own workloads.
    pub(crate) fn private_host(&self) -> String {
        self.host_of(PRIVATE_SERVICE)
    }

    /// The Endpoints in which Kubernetes lists the gateways that are ready.
    pub fn gateway_list(&self) -> ObjectRef {
        ObjectRef::new(ENDPOINTS, &self.namespace, PRIVATE_SERVICE)
    }

    fn host_of(&self, service: &str) -> String {
        format!("{service}.{}.svc.{}", self.namespace, self.cluster_domain)
    }
}
