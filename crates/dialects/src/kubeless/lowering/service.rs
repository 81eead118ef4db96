//! A Function's Service. It leads to the gateways, which wake the Function.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::{Value, json};

use crate::kubeless::kinds::{API_VERSION, CREATED_BY};
use crate::kubeless::{Service, doorway};
use crate::kubernetes::Metadata;
use crate::kubernetes::cluster::{Address, CORE_SERVICES, ENDPOINT_SLICES, ENDPOINTS, MANAGED_BY, Marks};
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

/// Of the gateways that these Endpoints list as ready.
pub fn gateway_addresses(endpoints: &Value) -> Vec<IpAddr> {
    let subsets = endpoints["subsets"].as_array().into_iter().flatten();
    let addresses = subsets.flat_map(|subset| subset["addresses"].as_array()).flatten();
    addresses.filter_map(|it| it["ip"].as_str()?.parse().ok()).collect()
}

/// What a Function's Service leads to on a cluster.
pub struct Backends<'a> {
    pub gateways: &'a [IpAddr],
    /// The Function's own.
    pub gateway_port: u16,
    /// Each is a [`doorway::address`].
    pub doorways: Vec<Value>,
}

impl Service {
    /// A selector cannot reach into hearth's namespace, so the Service has none. Its traffic follows the
    /// EndpointSlice, and the API server's proxy the Endpoints.
    pub fn on_cluster(&self, function: &Labelled, backends: &Backends) -> Vec<Address> {
        let Backends { gateways, gateway_port, doorways } = backends;
        let ports = |port: u16| json!([{"name": self.port_name, "port": port, "protocol": "TCP"}]);

        let mut service = function.child("Service");
        service["spec"] = self.spec.clone();
        service["spec"]["ports"][0]["targetPort"] = (*gateway_port).into();
        for field in ["loadBalancerIP", "loadBalancerSourceRanges"] {
            // It is written as a merge patch, in which only a null takes a field away.
            service["spec"][field] = self.spec[field].clone();
        }

        let mut endpoints = function.child("Endpoints");
        endpoints["metadata"]["labels"]["endpointslice.kubernetes.io/skip-mirror"] = "true".into();
        let subset = json!({"addresses": doorways, "ports": ports(doorway::PORT)});
        endpoints["subsets"] = Value::from_iter((!doorways.is_empty()).then_some(subset));

        let slice = gateways.first().map(|first| {
            let (name, mut slice) = (&*function.metadata.name.name, function.child("EndpointSlice"));
            slice["apiVersion"] = "discovery.k8s.io/v1".into();
            // No name that Kubernetes gives a slice has a dot.
            slice["metadata"]["name"] = format!("{name}.hearth").into();
            slice["metadata"]["labels"]["kubernetes.io/service-name"] = name.into();
            slice["metadata"]["labels"]["endpointslice.kubernetes.io/managed-by"] = MANAGED_BY.1.into();
            slice["addressType"] = if first.is_ipv4() { "IPv4" } else { "IPv6" }.into();
            let ready = |ip| json!({"addresses": [ip], "conditions": {"ready": true}});
            (slice["endpoints"], slice["ports"]) =
                (gateways.iter().map(ready).collect(), ports(*gateway_port));
            Address::new(ENDPOINT_SLICES, slice)
        });
        [Address::new(CORE_SERVICES, service), Address::new(ENDPOINTS, endpoints)]
            .into_iter()
            .chain(slice)
            .collect()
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
