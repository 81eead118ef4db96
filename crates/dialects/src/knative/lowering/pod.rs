//! What Knative's runtime contract adds to the pod that a Revision declares.

use std::collections::BTreeMap;

use hearth_model::{Check, Pod, Protocol};
use serde_json::Value;

use crate::knative::names::{AUTOSCALING, CONFIGURATION, REVISION, REVISION_UID, SERVICE, SERVING};
use crate::knative::{RevisionSpec, Settings};
use crate::kubernetes::containers::{PinnedImages, PodFacts, PodPlan};
use crate::kubernetes::variables::EnvVar;
use crate::kubernetes::{Configs, Metadata, child_name};
use crate::status::Verdict;

const DEFAULT_PORT: u16 = 8080;
/// Under `serving.knative.dev/`. They change while a Revision runs, and must not restart it.
const ROUTING_KEYS: [&str; 5] = ["routingState", "routingStateModified", "routes", "route", "lastPinned"];

pub(in crate::knative) fn facts(metadata: &Metadata, object: &Value) -> PodFacts {
    let name = &*metadata.name.name;
    let lasting = |map: &str| -> BTreeMap<_, _> {
        let is_passing = |key: &str| {
            key.starts_with(AUTOSCALING)
                || key.strip_prefix(SERVING).is_some_and(|it| ROUTING_KEYS.contains(&it))
        };
        let entries = object["metadata"][map].as_object().into_iter().flatten();
        let lasting = entries.filter(|(key, _)| !is_passing(key));
        lasting.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    };
    let mut labels = lasting("labels");
    labels.insert(REVISION.to_owned(), name.to_owned());
    labels.insert(REVISION_UID.to_owned(), metadata.uid.clone());
    labels.entry("app".to_owned()).or_insert_with(|| name.to_owned());
    let account = object["spec"]["serviceAccountName"].as_str().filter(|name| !name.is_empty());
    PodFacts {
        namespace: metadata.name.namespace.to_string(),
        name: child_name(name, "-deployment"),
        uid: metadata.uid.clone(),
        labels,
        annotations: lasting("annotations"),
        service_account: account.unwrap_or("default").to_owned(),
    }
}

pub(super) fn lower(
    spec: &RevisionSpec,
    facts: &PodFacts,
    images: &PinnedImages,
    configs: &Configs,
    settings: &Settings,
) -> Result<Pod, Verdict> {
    let serving = spec.serving_index();
    let declared = spec.containers.get(serving).and_then(|container| container.ports.first());
    let port = declared.and_then(|it| u16::try_from(it.container_port).ok()).filter(|port| *port > 0);
    let port = port.unwrap_or(DEFAULT_PORT);

    let mut containers = spec.containers.clone();
    for (index, container) in containers.iter_mut().enumerate() {
        container.env.extend(contract_variables(facts, (index == serving).then_some(port)));
    }
    let plan = PodPlan {
        init: &spec.init_containers,
        containers: &containers,
        serving,
        port,
        volumes: &spec.volumes,
        identity: &spec.security_context.identity,
        facts,
        images,
        configs,
    };
    let mut pod = Pod { collects_var_log: settings.enable_var_log_collection, ..plan.lower()? };
    if declared.is_some_and(|port| port.name == "h2c") {
        pod.protocol = Protocol::H2c;
    }
    if let Some(Check::Http { port: probed, .. } | Check::Tcp { port: probed }) =
        pod.serving.probes.liveness.as_mut().map(|probe| &mut probe.check)
        && settings.disabled_features.contains(&"multi-container-probing")
    {
        *probed = port;
    }
    Ok(pod)
}

/// Only the container that serves has a `port`.
pub(super) fn contract_variables(facts: &PodFacts, port: Option<u16>) -> Vec<EnvVar> {
    let of_label = |(name, label)| EnvVar::literal(name, facts.labels.get(label).map_or("", String::as_str));
    let names = [("K_REVISION", REVISION), ("K_CONFIGURATION", CONFIGURATION), ("K_SERVICE", SERVICE)];
    port.map(|port| EnvVar::literal("PORT", &port.to_string()))
        .into_iter()
        .chain(names.map(of_label))
        .collect()
}
