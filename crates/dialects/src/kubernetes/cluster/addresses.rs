use hearth_model::ObjectRef;
use serde_json::{Value, json};

use crate::Cluster;
use crate::kubernetes::child_name;

/// As in an `ObjectRef`.
pub const CORE_SERVICES: &str = "services";
pub const ENDPOINTS: &str = "endpoints";
pub const ENDPOINT_SLICES: &str = "endpointslices.discovery.k8s.io";
pub const DEPLOYMENTS: &str = "deployments.apps";
pub const PODS: &str = "pods";
pub const INGRESSES: &str = "ingresses.networking.k8s.io";

/// The label of all that hearth makes for an object.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "hearth");

/// A Service, its Endpoints or an Ingress. It leads to the gateways, for as long as its owner exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub name: ObjectRef,
    pub manifest: Value,
}

impl Address {
    /// Another name for `host`, which takes no cluster IP.
    pub(crate) fn alias(metadata: Value, host: &str) -> Self {
        let ports = json!([{"name": "http", "port": 80, "targetPort": 80, "protocol": "TCP"}]);
        let spec = json!({"type": "ExternalName", "externalName": host, "ports": ports});
        Self::new(
            CORE_SERVICES,
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}),
        )
    }

    /// An Ingress can only lead to a Service of its own namespace, so it comes with one that names the gateways'.
    /// Returns that, and the Ingress's backend.
    pub(crate) fn public_alias(mut ingress: Value, cluster: &Cluster) -> (Self, Value) {
        let name = child_name(&format!("hearth-{}", ingress["name"].as_str().unwrap_or_default()), "");
        let backend = json!({"service": {"name": name, "port": {"number": 80}}});
        ingress["name"] = name.into();
        (Self::alias(ingress, &cluster.public_host()), backend)
    }

    pub(crate) fn ingress(metadata: Value, spec: Value) -> Self {
        let manifest = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec});
        Self::new(INGRESSES, manifest)
    }

    pub(crate) fn new(resource: &str, mut manifest: Value) -> Self {
        manifest["metadata"]["labels"][MANAGED_BY.0] = MANAGED_BY.1.into();
        Self { name: crate::kubernetes::Metadata::of(resource, &manifest).name, manifest }
    }
}
