//! A Function's Service. It leads to the gateways, which wake the Function.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::kubeless::Service;
use crate::kubeless::kinds::{API_VERSION, CREATED_BY};
use crate::kubernetes::Metadata;
use crate::kubernetes::cluster::{Address, CORE_SERVICES, ENDPOINTS, Marks};
use crate::kubernetes::views::time;
use crate::status::{Reason, Report, Verdict};

const SERVICE_AVAILABLE: &str = "ServiceAvailable";

/// What Kubeless's clients find a Function's Service and pods by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labelled {
    pub metadata: Metadata,
    pub(crate) labels: BTreeMap<String, String>,
}

impl Labelled {
    pub fn of(metadata: &Metadata, function: &Value) -> Self {
        let labels = Marks::of(function).labelled(&[CREATED_BY, ("function", &metadata.name.name)]).labels;
        Self { metadata: metadata.clone(), labels }
    }

    pub(crate) fn owner(&self) -> Value {
        self.metadata.as_owner(API_VERSION, "Function")
    }

    fn child(&self, kind: &str) -> Value {
        let name = &self.metadata.name;
        let metadata = json!({
            "name": name.name, "namespace": name.namespace, "labels": self.labels, "ownerReferences": [self.owner()],
        });
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})
    }
}

/// The ready gateways, as the addresses of Endpoints. Each names its pod, without which the API server's proxy
/// would refuse it.
pub fn gateway_addresses(endpoints: &Value) -> Vec<Value> {
    let subsets = endpoints["subsets"].as_array().into_iter().flatten();
    subsets.flat_map(|subset| subset["addresses"].as_array()).flatten().cloned().collect()
}

impl Service {
    /// A selector cannot reach into hearth's namespace, so the Service has Endpoints of hearth's making.
    pub fn on_cluster(&self, function: &Labelled, gateways: &[Value], gateway_port: u16) -> Vec<Address> {
        let (mut service, mut endpoints) = (function.child("Service"), function.child("Endpoints"));
        service["spec"] = self.spec.clone();
        service["spec"]["ports"][0]["targetPort"] = gateway_port.into();
        for field in ["loadBalancerIP", "loadBalancerSourceRanges"] {
            // It is written as a merge patch, in which only a null takes a field away.
            service["spec"][field] = self.spec[field].clone();
        }
        let ports = json!([{"name": self.port_name, "port": gateway_port, "protocol": "TCP"}]);
        let subset = (!gateways.is_empty()).then(|| json!({"addresses": gateways, "ports": ports}));
        endpoints["subsets"] = Value::from_iter(subset);
        vec![Address::new(CORE_SERVICES, service), Address::new(ENDPOINTS, endpoints)]
    }

    /// The inverse of [`Self::on_cluster`].
    pub fn gateway_port(stored: &Value) -> Option<u16> {
        stored["spec"]["ports"][0]["targetPort"].as_u64()?.try_into().ok()
    }

    pub fn on_machine(&self, function: &Labelled) -> Value {
        let mut service = function.child("Service");
        service["metadata"]["creationTimestamp"] = time(function.metadata.created).into();
        (service["spec"], service["status"]) = (self.spec.clone(), json!({"loadBalancer": {}}));
        service["spec"]["clusterIP"] = "None".into();
        service
    }
}

/// The Function stays Ready, since its triggers do not go through its Service.
pub fn add_service_failure(report: &mut Report, cause: &str) {
    report.conditions.push((SERVICE_AVAILABLE, Verdict::new(Reason::ServiceFailed, cause)));
}
