//! The Ingress of an HTTPTrigger.

use serde_json::json;

use crate::Cluster;
use crate::fission::{GROUP, HttpTrigger};
use crate::kubernetes::Metadata;
use crate::kubernetes::cluster::Address;
use crate::review::remove_nulls;

/// The label of an HTTPTrigger's addresses.
pub const TRIGGER_LABEL: &str = "triggerName";

pub fn trigger_addresses(metadata: &Metadata, trigger: &HttpTrigger, cluster: &Cluster) -> Vec<Address> {
    let Some(ingress) = &trigger.ingress else { return Vec::new() };
    let (name, namespace) = (&*metadata.name.name, &metadata.name.namespace);
    let mut head = json!({
        "name": name,
        "namespace": namespace,
        "labels": {TRIGGER_LABEL: name, "triggerNamespace": namespace},
        "ownerReferences": [metadata.as_owner(&format!("{GROUP}/v1"), "HTTPTrigger")],
    });
    let (alias, backend) = Address::public_alias(head.clone(), cluster);
    let paths = json!([{"path": ingress.path, "pathType": ingress.path_type, "backend": backend}]);
    let tls = ingress.tls.as_ref().map(|secret| json!([{"secretName": secret, "hosts": [ingress.host]}]));
    let mut spec = json!({"rules": [{"host": ingress.host, "http": {"paths": paths}}], "tls": tls});
    remove_nulls(&mut spec);
    head["annotations"] = json!(ingress.annotations);
    vec![alias, Address::ingress(head, spec)]
}
