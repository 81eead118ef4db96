//! The pods of pools, builders and Functions on a cluster, under the labels that Kubeless gives them.

use hearth_model::Template;
use serde_json::{Value, json};

use super::phases;
use crate::kubeless::kinds::deployment::ClusterPod;
use crate::kubeless::kinds::{API_VERSION, CREATED_BY};
use crate::kubeless::{Runner, Setup, Worker};
use crate::kubernetes::Metadata;
use crate::kubernetes::cluster::Marks;
use crate::kubernetes::cluster::pod_spec::{self, items_mut, overlay, retain};

const POOLED_CONTAINER: &str = "function";
/// Kubernetes' own. A pod's requests have ended before it is stopped.
const GRACE_SECONDS: u64 = 30;

pub(super) fn of_pool(worker: &Worker) -> Template {
    ownerless(format!("kubeless-{}", worker.family), plain_pod(POOLED_CONTAINER, &worker.image))
}

pub(super) fn of_builder(worker: &Worker) -> Template {
    ownerless(format!("builder-kubeless-{}", worker.family), plain_pod("builder", &worker.builder_image))
}

pub(super) fn of_function(metadata: &Metadata, setup: &Setup) -> Option<Box<Template>> {
    let (name, own) = (&*metadata.name.name, setup.on_cluster.as_ref()?);
    let mut spec = match setup.runner.as_worker() {
        // A worker is told its variables when it loads.
        Some(worker) if own.is_pooled => {
            let (mut spec, main) = (plain_pod(POOLED_CONTAINER, &worker.image), &own.spec["containers"][0]);
            overlay(&mut spec["containers"][0], &json!({"env": main["env"], "envFrom": main["envFrom"]}));
            spec
        }
        _ => own.spec.clone(),
    };
    match setup.worker() {
        Some(_) => spec["containers"][0]["imagePullPolicy"] = "IfNotPresent".into(),
        None => overlay(&mut spec["containers"][0], &json!({"env": setup.added_variables()})),
    }
    if matches!(setup.runner, Runner::Phases(_)) {
        phases::add_code_volume(&mut spec, 1);
    }
    pod_spec::finish(&mut spec, setup.service.target_port, GRACE_SECONDS);
    let Marks { labels, annotations } = own.marks.clone().labelled(&[CREATED_BY, ("function", name)]);
    Some(Box::new(Template {
        owner_reference: metadata.as_owner(API_VERSION, "Function"),
        labels,
        annotations,
        is_pooled: own.is_pooled,
        autoscaler: own.autoscaler.clone(),
        ..ownerless(name.to_owned(), spec)
    }))
}

/// The Function's own pod, with the `containers` of `steps` as its init containers and their `volumes`. It has
/// none of the Function's labels, by which clients and Services would take it for an instance.
pub(super) fn of_steps(metadata: &Metadata, own: &ClusterPod, mut steps: Value) -> Template {
    let name = &*metadata.name.name;
    // A namespace's security standard may ask for these of every container.
    let mut limits = own.spec["containers"][0]["securityContext"].clone();
    retain(&mut limits, |field, _| {
        ["allowPrivilegeEscalation", "capabilities", "seccompProfile"].contains(&field)
    });
    items_mut(&mut steps, "containers").for_each(|step| step["securityContext"] = limits.clone());

    let mut spec = own.spec.clone();
    (spec["initContainers"], spec["volumes"]) = (steps["containers"].take(), steps["volumes"].take());
    // A shell that is process 1 ignores SIGTERM, and nobody wants the result of a build that is stopped.
    (spec["containers"], spec["terminationGracePeriodSeconds"]) = (json!([]), 1.into());
    pod_spec::finish(&mut spec, 0, GRACE_SECONDS);
    let mut annotations = own.marks.annotations.clone();
    annotations.retain(|key, _| !key.starts_with("prometheus.io/"));
    Template {
        stem: format!("build-{name}"),
        owner_reference: metadata.as_owner(API_VERSION, "Function"),
        labels: [("hearth/build-of".to_owned(), name.to_owned())].into(),
        annotations,
        main: spec["initContainers"][0]["name"].as_str().unwrap_or_default().to_owned(),
        spec,
        ..Template::default()
    }
}

fn plain_pod(container: &str, image: &str) -> Value {
    let mut spec =
        json!({"containers": [{"name": container, "image": image, "imagePullPolicy": "IfNotPresent"}]});
    pod_spec::finish(&mut spec, 0, GRACE_SECONDS);
    spec
}

fn ownerless(stem: String, spec: Value) -> Template {
    let main = spec["containers"][0]["name"].as_str().unwrap_or_default().to_owned();
    // Kubeless's clients read a log with no container's name.
    Template { stem, main, spec, has_one_log: true, ..Template::default() }
}
