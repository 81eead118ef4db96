//! A Deployment, what goes with it, and the changes that are made to its pods.

use std::collections::BTreeMap;

use hearth_model::Template;
use hearth_wire::{Token, pod};
use serde_json::{Value, json};

use super::names::{AGENT_STAMP, DELETION_COST, DEPLOYMENT, FIT, INSTALLATION, MANAGED_BY, TRUST_STAMP};
use super::{Blueprint, DeploymentName, Site, hash, spec};

pub const TICKET_KEY: &str = "ticket";

const ISTIO_INJECTION: &str = "sidecar.istio.io/inject";
const ISTIO_BYPASS: &str = "traffic.sidecar.istio.io/excludeInboundPorts";

/// Says which settings a Deployment was made with. They are no part of its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamps {
    pub agent: String,
    pub trust: String,
}

impl Stamps {
    pub fn of(Site { settings, authority }: &Site) -> Self {
        let agent = hash(&(&settings.agent, settings.uses_istio, env!("CARGO_PKG_VERSION"))).short();
        Self { agent, trust: hash(&(&settings.hub, authority)).short() }
    }
}

pub fn deployment(
    name: &DeploymentName,
    blueprint: &Blueprint,
    replicas: u32,
    site: &Site,
) -> Result<Value, String> {
    let template = &blueprint.template;
    let mut labels = template.labels.clone();
    labels.extend(own_labels(name, &site.settings.namespace));
    let stamps = Stamps::of(site);
    let mut annotations = template.annotations.clone();
    annotations.extend([(AGENT_STAMP.into(), stamps.agent), (TRUST_STAMP.into(), stamps.trust)]);
    Ok(json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": name.name,
            "namespace": name.namespace,
            "labels": labels,
            "annotations": annotations,
            "ownerReferences": Vec::from_iter(Some(&template.owner_reference).filter(|it| !it.is_null())),
        },
        "spec": {
            "replicas": replicas,
            "revisionHistoryLimit": 0,
            "selector": {"matchLabels": {DEPLOYMENT: name.name}},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0}},
            "template": {
                "metadata": pod_metadata(name, blueprint, labels.clone(), site),
                "spec": spec::with_agent(blueprint, name, site)?,
            },
        },
    }))
}

fn pod_metadata(
    name: &DeploymentName,
    Blueprint { template, fit, .. }: &Blueprint,
    mut labels: BTreeMap<String, String>,
    site: &Site,
) -> Value {
    let mut annotations = template.annotations.clone();
    annotations.entry("kubectl.kubernetes.io/default-container".into()).or_insert(template.main.clone());
    annotations.insert(DEPLOYMENT.into(), name.name.to_string());
    annotations.remove(FIT);
    annotations.extend(fit.map(|fit| (FIT.into(), fit.to_string())));
    if site.settings.uses_istio {
        let choice = annotations.get(ISTIO_INJECTION).map_or("true", String::as_str).to_owned();
        labels.entry(ISTIO_INJECTION.into()).or_insert(choice);
        // Gateways are not in the mesh, and bring credentials of their own.
        let own = format!("{},{},{}", pod::DATA_PORT, pod::CONTROL_PORT, pod::KUBELET_PORT);
        let users = annotations.remove(ISTIO_BYPASS).filter(|ports| !ports.is_empty());
        annotations.insert(ISTIO_BYPASS.into(), users.map_or(own.clone(), |users| format!("{users},{own}")));
    }
    json!({"labels": labels, "annotations": annotations})
}

fn own_labels(name: &DeploymentName, installation: &str) -> BTreeMap<String, String> {
    let labels = [MANAGED_BY, (INSTALLATION, installation), (DEPLOYMENT, &name.name)];
    labels.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Of something that goes when the Deployment with this `uid` does.
fn dependant(name: &DeploymentName, uid: &str, installation: &str) -> Value {
    json!({
        "name": name.name,
        "namespace": name.namespace,
        "labels": own_labels(name, installation),
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name.name, "uid": uid}],
    })
}

pub fn ticket(name: &DeploymentName, uid: &str, installation: &str, ticket: &Token) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": dependant(name, uid, installation),
        "stringData": {TICKET_KEY: ticket.reveal()},
    })
}

pub fn autoscaler(name: &DeploymentName, uid: &str, installation: &str, spec: &Value) -> Value {
    let mut spec = spec.as_object().cloned().unwrap_or_default();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name.name});
    spec.insert("scaleTargetRef".into(), target);
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": dependant(name, uid, installation),
        "spec": spec,
    })
}

/// A merge patch that takes a pod from its pool, which then makes another, and gives it to a workload.
pub fn detachment(template: &Template) -> Value {
    let is_own = |key: &str| [MANAGED_BY.0, INSTALLATION, DEPLOYMENT, FIT].contains(&key);
    let users = |map: &BTreeMap<String, String>| {
        Value::from_iter(map.iter().filter(|(key, _)| !is_own(key)).map(|(key, it)| (key, it.as_str())))
    };
    let mut labels = users(&template.labels);
    labels[DEPLOYMENT] = Value::Null;
    let (annotations, owners) = (users(&template.annotations), [&template.owner_reference]);
    json!({"metadata": {"labels": labels, "annotations": annotations, "ownerReferences": owners}})
}

/// A merge patch that makes a pod the first to go when its Deployment shrinks.
pub fn first_to_go() -> Value {
    json!({"metadata": {"annotations": {DELETION_COST: (i32::MIN + 1).to_string()}}})
}
