//! A Revision's pod on a cluster.

use hearth_model::{Pod, Template};
use serde_json::{Value, json};

use super::Runnable;
use super::pod::contract_variables;
use super::policy::max_instances;
use crate::knative::names::NO_COLLECTION;
use crate::knative::{GROUP, Scaler};
use crate::kubernetes::cluster::is_lasting;
use crate::kubernetes::cluster::pod_spec::{self, items_mut, overlay, retain};
use crate::kubernetes::owner_reference;

/// The fields of a Revision's spec that a pod's lacks.
const OWN_FIELDS: [&str; 4] =
    ["containerConcurrency", "timeoutSeconds", "responseStartTimeoutSeconds", "idleTimeoutSeconds"];
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// `pod` is what has become of the same Revision in the model. `None` on one machine.
pub(super) fn of(runnable: &Runnable, pod: &Pod) -> Option<Box<Template>> {
    let Runnable { name, revision, facts, .. } = runnable;
    let mut spec = revision.written.as_ref()?.unpack();
    retain(&mut spec, |field, _| !OWN_FIELDS.contains(&field));
    for container in items_mut(&mut spec, "containers") {
        let is_serving = container["name"] == pod.serving.name;
        overlay(container, &json!({"env": contract_variables(facts, is_serving.then_some(pod.port))}));
        if is_serving {
            // The agent probes it, and far more often than the kubelet would.
            retain(container, |field, probe| field != "readinessProbe" || !probe["exec"].is_null());
            container["ports"] = json!([{"name": "user-port", "containerPort": pod.port}]);
        }
    }
    for list in ["containers", "initContainers"] {
        items_mut(&mut spec, list).for_each(|container| finish_container(container, pod));
    }
    let grace = revision.stop_grace.map_or(revision.spec.timeout_seconds, |grace| grace.as_secs().max(1));
    pod_spec::finish(&mut spec, pod.port, grace);

    let mut annotations = facts.annotations.clone();
    annotations.retain(|key, _| is_lasting(key) && key != NO_COLLECTION);
    annotations.insert(DEFAULT_CONTAINER.to_owned(), pod.serving.name.clone());
    Some(Box::new(Template {
        stem: facts.name.clone(),
        owner_reference: owner_reference(&format!("{GROUP}/v1"), "Revision", &name.name, &facts.uid),
        labels: facts.labels.clone(),
        annotations,
        spec,
        main: pod.serving.name.clone(),
        is_pooled: false,
        autoscaler: autoscaler(runnable),
        has_one_log: false,
    }))
}

fn finish_container(container: &mut Value, pod: &Pod) {
    // Where Knative once resolved the tag, the Revision stays with that digest.
    let image = pod.containers().find(|it| container["name"] == it.name).map(|it| &it.image);
    if let Some(image) = image.filter(|image| image.digest().is_some()) {
        container["image"] = json!(image);
    }
    // As for an image that is named by its digest. Kubernetes would ask the registry for `latest` at every wake.
    for (field, default) in
        [("imagePullPolicy", "IfNotPresent"), ("terminationMessagePolicy", "FallbackToLogsOnError")]
    {
        if container[field].as_str().is_none_or(str::is_empty) {
            container[field] = default.into();
        }
    }
}

fn autoscaler(runnable: &Runnable) -> Option<Value> {
    let scaling = &runnable.revision.scaling;
    let Scaler::Usage { metric, target } = &scaling.scaler else { return None };
    let of_resource = |target| json!({"type": "Resource", "resource": {"name": metric, "target": target}});
    let average = |amount: String| json!({"type": "AverageValue", "averageValue": amount});
    let metric = target.map(|target| match metric.as_str() {
        "cpu" => of_resource(json!({"type": "Utilization", "averageUtilization": target.ceil() as u32})),
        "memory" => of_resource(average(format!("{}Mi", target.ceil()))),
        name => {
            let target = average(format!("{}m", (target * 1000.0).ceil()));
            json!({"type": "Pods", "pods": {"metric": {"name": name}, "target": target}})
        }
    });
    let mut spec = json!({
        "minReplicas": scaling.rules.min_instances.max(1),
        "maxReplicas": max_instances(&scaling.rules),
        "metrics": metric.as_slice(),
    });
    if scaling.has_own_window {
        let rules = json!({"stabilizationWindowSeconds": scaling.rules.stable_window.as_secs()});
        spec["behavior"] = json!({"scaleUp": rules, "scaleDown": rules});
    }
    Some(spec)
}
