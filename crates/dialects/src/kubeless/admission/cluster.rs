//! A Function's pod on a cluster, where every field counts.

use serde_json::{Value, json};

use super::metadata;
use super::pod::PATH;
use crate::kubeless::CREATED_BY;
use crate::kubeless::Setup;
use crate::kubeless::kinds::autoscaler::Scaling;
use crate::kubeless::kinds::deployment::ClusterPod;
use crate::kubernetes::cluster::main_container::{give_to_worker, warn_of_hooks};
use crate::kubernetes::cluster::pod_spec::{items, retain};
use crate::kubernetes::cluster::{Marks, check};
use crate::review::Review;
use crate::shape::Shape;

/// What a pod from a pool can be told of its main container after it has started, or has already.
const OF_POOLED: [&str; 4] = ["name", "image", "env", "envFrom"];

/// `spec` is the completed pod of `deployment`.
pub(super) fn place(
    setup: &Setup,
    object: &Value,
    deployment: &Value,
    mut spec: Value,
    autoscaler: Option<Value>,
    review: &mut Review,
) -> ClusterPod {
    let template = &deployment["spec"]["template"];
    let mut marks = Marks::default();
    for (owner, path) in
        [(object, ""), (deployment, "spec.deployment."), (template, "spec.deployment.spec.template.")]
    {
        check::check_annotations(owner, path, review);
        let Marks { labels, annotations } = Marks::of(owner);
        marks.labels.extend(labels);
        marks.annotations.extend(annotations);
    }
    warn_of_hooks(&spec, PATH, review);
    if setup.worker().is_some() {
        give_to_worker(&mut spec, PATH, review);
        // Kubeless's CLI writes one into every Function, which would keep them all from the pools.
        if Shape::Text.is_set(&spec["containers"][0]["imagePullPolicy"]) {
            let field = format_args!("{PATH}.containers[0].imagePullPolicy");
            review.warn(field, "has no effect: the image is the installation's, for hearth's own worker");
        }
        retain(&mut spec["containers"][0], |field, _| field != "imagePullPolicy");
    } else {
        let port = setup.service.target_port.to_string();
        for (key, value) in [("scrape", "true"), ("path", "/metrics"), ("port", &port)] {
            marks.annotations.entry(format!("prometheus.io/{key}")).or_insert_with(|| value.to_owned());
        }
    }
    // A webhook that reads a pod's labels or annotations does so when the pod is made.
    let is_pooled = setup.scaling == Scaling::FromZero
        && Marks::of(template) == Marks::default()
        && is_like_a_pool(setup, &spec);
    if !is_pooled && spec["affinity"].is_null() {
        spec["affinity"] = apart(metadata(object, "name"));
    }
    ClusterPod { marks, spec, is_pooled, autoscaler }
}

fn is_like_a_pool(setup: &Setup, spec: &Value) -> bool {
    let has_only = |object: &Value, fields: &[&str]| {
        let mut all = object.as_object().into_iter().flatten();
        all.all(|(field, value)| fields.contains(&field.as_str()) || !Shape::Any.is_set(value))
    };
    let main = &spec["containers"][0];
    setup.worker().is_some()
        && has_only(spec, &["containers"])
        && items(&spec["containers"]).count() == 1
        && has_only(main, &OF_POOLED)
        // The others are the kubelet's to work out.
        && items(&main["env"]).count() == setup.own_variables().len()
}

/// Kubeless spreads a Function's pods over the nodes where it can.
fn apart(name: &str) -> Value {
    let selector = json!({"matchLabels": {CREATED_BY.0: CREATED_BY.1, "function": name}});
    let term = json!({"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"});
    json!({"podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}],
    }})
}
