//! The pod by which a cluster's service proxy, and so `serverless invoke`, reaches a namespace's Functions.
//!
//! That proxy calls only pods of a Service's own namespace, and an idle Function has none.

use hearth_model::ObjectRef;
use serde_json::{Value, json};

use super::invocation_path;
use crate::Cluster;
use crate::kubernetes::cluster::{DEPLOYMENTS, MANAGED_BY};
use crate::review::remove_nulls;

const NAME: &str = "hearth-doorway";
pub const LABEL: (&str, &str) = ("app.kubernetes.io/name", NAME);
pub const PORT: u16 = 8080;
const USER: u32 = 65532;

pub fn name(namespace: &str) -> ObjectRef {
    ObjectRef::new(DEPLOYMENTS, namespace, NAME)
}

pub fn deployment(namespace: &str, cluster: &Cluster) -> Value {
    let base = format!("http://{}{}", cluster.private_host(), invocation_path(namespace, ""));
    let mut container = cluster.own_container.clone();
    container["name"] = "doorway".into();
    container["args"] = json!(["doorway", base.trim_end_matches('/')]);
    container["securityContext"] = json!({
        "runAsNonRoot": true,
        "runAsUser": USER,
        "runAsGroup": USER,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    remove_nulls(&mut container);
    let labels = json!({LABEL.0: LABEL.1, MANAGED_BY.0: MANAGED_BY.1});
    let mut pod = json!({
        "metadata": {"labels": labels},
        "spec": {"containers": [container], "automountServiceAccountToken": false, "enableServiceLinks": false},
    });
    // The API server is in no mesh.
    pod["metadata"]["labels"]["sidecar.istio.io/inject"] = "false".into();
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": NAME, "namespace": namespace, "labels": labels},
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod},
    })
}

/// For Endpoints, while the pod can serve. The proxy checks the address against the pod that it names.
pub fn address(pod: &Value) -> Option<Value> {
    let (metadata, status) = (&pod["metadata"], &pod["status"]);
    let serves = status["containerStatuses"][0]["ready"] == true && metadata["deletionTimestamp"].is_null();
    let reference = json!({"kind": "Pod", "namespace": metadata["namespace"], "name": metadata["name"]});
    status["podIP"].as_str().filter(|_| serves).map(|ip| json!({"ip": ip, "targetRef": reference}))
}
