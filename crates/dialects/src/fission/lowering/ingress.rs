//! The Ingress of an HTTPTrigger.

use serde_json::json;

use crate::Cluster;
use crate::fission::{GROUP, HttpTrigger};
use crate::kubernetes::cluster::Address;
use crate::kubernetes::{Metadata, child_name};
use crate::review::remove_nulls;

/// The label of an HTTPTrigger's addresses.
pub const TRIGGER_LABEL: &str = "triggerName";

/// An Ingress can only lead to a Service of its own namespace, so it comes with one that names the gateways'.
pub fn trigger_addresses(metadata: &Metadata, trigger: &HttpTrigger, cluster: &Cluster) -> Vec<Address> {
    let Some(ingress) = &trigger.ingress else { return Vec::new() };
    let (name, namespace) = (&*metadata.name.name, &metadata.name.namespace);
    let named = |own_name: &str| {
        json!({
            "name": own_name,
            "namespace": namespace,
            "labels": {TRIGGER_LABEL: name, "triggerNamespace": namespace},
            "ownerReferences": [metadata.as_owner(&format!("{GROUP}/v1"), "HTTPTrigger")],
        })
    };
    let service = child_name(&format!("hearth-{name}"), "");
    let backend = json!({"service": {"name": service, "port": {"number": 80}}});
    let paths = json!([{"path": ingress.path, "pathType": ingress.path_type, "backend": backend}]);
    let tls = ingress.tls.as_ref().map(|secret| json!([{"secretName": secret, "hosts": [ingress.host]}]));
    let mut spec = json!({"rules": [{"host": ingress.host, "http": {"paths": paths}}], "tls": tls});
    remove_nulls(&mut spec);
    let mut head = named(name);
    head["annotations"] = json!(ingress.annotations);
    vec![Address::alias(named(&service), &cluster.public_host()), Address::ingress(head, spec)]
}
