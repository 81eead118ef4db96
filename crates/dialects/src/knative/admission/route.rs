//! The traffic and the visibility of a Route or a Service.

use std::collections::HashSet;

use serde_json::Value;

use super::annotations::{Annotations, whole_seconds};
use super::metadata::check_label;
use crate::knative::names::{CLUSTER_LOCAL, CLUSTER_LOCAL_TAGS, SERVING, VISIBILITY, items};
use crate::knative::wording::{DISALLOWED, check_bounds, check_choice, check_one_of, invalid};
use crate::knative::{Routing, Settings, TrafficTarget};
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

pub(super) fn check(
    object: &Value,
    is_service: bool,
    settings: &Settings,
    review: &mut Review,
) -> Option<Routing> {
    let traffic: Option<Vec<TrafficTarget>> =
        review.read(object["spec"]["traffic"].clone(), "spec.traffic")?;
    let traffic = traffic.unwrap_or_default();
    let mut tags = HashSet::new();
    for (index, target) in traffic.iter().enumerate() {
        let path = format!("spec.traffic[{index}]");
        check_target(target, is_service, &path, review);
        if !target.tag.is_empty() && !tags.insert(&target.tag) {
            review.refuse(
                format_args!("{path}.tag"),
                format_args!("Multiple definitions for {:?}", target.tag),
            );
        }
    }
    let hidden = object["metadata"]["annotations"][CLUSTER_LOCAL_TAGS].as_str().unwrap_or_default();
    for tag in items(hidden).filter(|tag| traffic.iter().all(|target| target.tag != *tag)) {
        let advice = "spec.traffic has no such tag, so this would hide nothing";
        review.refuse(format_args!("metadata.annotations[{CLUSTER_LOCAL_TAGS}]"), invalid(tag, advice));
    }
    let total = traffic.iter().map(|target| target.percent).fold(0, u64::saturating_add);
    if total != 100 {
        review.refuse("spec.traffic", format_args!("Traffic targets sum to {total}, want 100"));
    }
    let parse =
        |text: &str| if text.is_empty() { Ok(settings.rollout_duration) } else { whole_seconds(text) };
    let rollout = Annotations::of(object, "", SERVING).read("rollout-duration", parse, review);
    Some(Routing {
        traffic,
        is_cluster_local: check_visibility(object, review),
        rollout_duration: rollout.unwrap_or(settings.rollout_duration),
    })
}

fn check_target(target: &TrafficTarget, is_service: bool, path: &str, review: &mut Review) {
    let at = |field: &str| format!("{path}.{field}");
    let names = [("revisionName", &target.revision_name), ("configurationName", &target.configuration_name)];
    if !is_service {
        check_one_of(&names.map(|(field, name)| (field, !name.is_empty())), path, review);
    } else if !target.configuration_name.is_empty() {
        review.refuse(at("configurationName"), format_args!("{DISALLOWED}; a Service has only its own"));
    }
    for (field, name) in names.into_iter().filter(|(_, name)| !name.is_empty() && !is_dns_subdomain(name)) {
        review.refuse(at(field), invalid(name, "no object can have this name"));
    }
    match (target.latest_revision, target.revision_name.as_str()) {
        (false, "") => {
            review.refuse(at("latestRevision"), invalid(false, "give a revisionName, or make it true"))
        }
        (true, "") | (false, _) => {}
        (true, name) => review.refuse(
            at("latestRevision"),
            format_args!(
                "may not set revisionName {name:?} when latestRevision is true; remove one of the two"
            ),
        ),
    }
    if !target.url.is_empty() {
        review.refuse(at("url"), format_args!("{DISALLOWED}; only the status has one"));
    }
    check_label(&target.tag, &at("tag"), review);
    check_bounds(target.percent, 0, 100, at("percent"), review);
}

/// A label that is mistyped or misplaced would leave public what was meant to be private.
fn check_visibility(object: &Value, review: &mut Review) -> bool {
    let label =
        |object: &Value, key: &str| object["metadata"]["labels"][key].as_str().unwrap_or_default().to_owned();
    let is_cluster_local = VISIBILITY.iter().any(|key| label(object, key) == CLUSTER_LOCAL);
    for key in VISIBILITY {
        check_choice(&label(object, key), &[CLUSTER_LOCAL], format_args!("metadata.labels[{key}]"), review);
        let (as_annotation, in_template) =
            (&object["metadata"]["annotations"][key], label(&object["spec"]["template"], key));
        let misplaced = [
            ("metadata.annotations", *as_annotation == CLUSTER_LOCAL),
            ("spec.template.metadata.labels", in_template == CLUSTER_LOCAL),
        ];
        for (place, _) in misplaced.into_iter().filter(|(_, is_there)| *is_there && !is_cluster_local) {
            review.refuse(format_args!("{place}[{key}]"), "hides nothing here; put it in metadata.labels");
        }
    }
    is_cluster_local
}
