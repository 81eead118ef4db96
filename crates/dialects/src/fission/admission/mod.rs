//! What a Fission object must be like. The control plane reads objects through the same checks, so one
//! that was stored without them fails in its status with the same words.

mod builder;
mod canary;
mod cluster;
mod container;
mod cors;
mod environment;
mod event_trigger;
mod executor;
mod function;
mod own_images;
mod package;
mod pod;
mod queue_trigger;
mod trigger;
mod trigger_access;

use hearth_model::{Findings, KindInfo, Language};
use serde_json::Value;

use super::kinds::Reference;
use super::kinds::event_trigger::{EventTrigger, QUEUE_TRIGGERS, TIME_TRIGGERS};
use super::{Canary, Environment, Function, HttpTrigger, Package};
use crate::fields::{annotation_field, metadata, runtime_annotation};
use crate::kubernetes::is_dns_label;
use crate::review::{Reading, Review, strictly};
use crate::status::Verdict;
use crate::{Place, access};

const LABEL_RULE: &str =
    "must be at most 63 lower-case letters, digits and \"-\", and start and end with a letter or digit";

pub(crate) fn admit(
    kind: &KindInfo,
    object: &mut Value,
    old: Option<&Value>,
    languages: &[Language],
    reading: Reading,
    place: &Place,
) -> Findings {
    let mut review = Review { reading, ..Review::at(place) };
    match kind.kind {
        "Environment" => _ = environment::check(object, old, languages, &mut review),
        "Package" => _ = package::check(object, old, &mut review),
        "Function" => _ = function::check(object, &mut review),
        "HTTPTrigger" => _ = trigger::check(object, &mut review),
        "TimeTrigger" => _ = event_trigger::check_time(object, &mut review),
        "MessageQueueTrigger" => _ = queue_trigger::check(object, &mut review),
        "KubernetesWatchTrigger" => _ = event_trigger::check_watch(object, &mut review),
        "CanaryConfig" => _ = canary::check(object, &mut review),
        _ => {}
    }
    // An object that asks for a generated name may have none yet.
    let name = metadata(object, "name");
    if !name.is_empty() && !is_dns_label(name) {
        review.refuse("metadata.name", LABEL_RULE);
    }
    if kind.kind != "HTTPTrigger" {
        let annotations = &object["metadata"]["annotations"];
        access::refuse_misplaced(annotations, "metadata.annotations", "on the HTTPTrigger", &mut review);
    }
    if kind.kind != "Environment" && runtime_annotation(object).is_some() {
        review.warn(annotation_field(), "has no effect here; put it on the Environment");
    }
    review.findings
}

pub fn read_environment(
    object: &mut Value,
    languages: &[Language],
    place: &Place,
) -> Result<Environment, Verdict> {
    strictly(place, |review| environment::check(object, None, languages, review))
}

/// It reads the same in every place, as do event triggers and canaries.
pub fn read_package(object: &mut Value) -> Result<Package, Verdict> {
    strictly(&Place::Machine, |review| package::check(object, None, review))
}

pub fn read_function(object: &mut Value, place: &Place) -> Result<Function, Verdict> {
    strictly(place, |review| function::check(object, review))
}

pub fn read_trigger(object: &mut Value, place: &Place) -> Result<HttpTrigger, Verdict> {
    strictly(place, |review| trigger::check(object, review))
}

/// What stays in force of one that [`read_trigger`] refuses for `cause`. `None` if it names no URL.
pub fn shut_trigger(object: &Value, place: &Place, cause: &Verdict) -> Option<HttpTrigger> {
    let essentials = ["/host", "/prefix", "/relativeurl", "/functionref/name"];
    let (mut read, review) = access::salvage(object, place, &essentials, trigger::check)?;
    if read.methods.is_empty() || review.has_refused("spec.method") {
        read.methods = trigger::METHODS.iter().filter_map(|name| name.parse().ok()).collect();
    }
    read.cors = None;
    read.exposure.rules.shut(cause, !review.has_refused("spec.functionref"), &review);
    (!review.has_refused("spec.host")).then_some(read)
}

/// `resource` is one of [`EVENT_TRIGGERS`](super::EVENT_TRIGGERS).
pub fn read_event_trigger(resource: &str, object: &mut Value) -> Result<EventTrigger, Verdict> {
    strictly(&Place::Machine, |review| match resource {
        TIME_TRIGGERS => event_trigger::check_time(object, review),
        QUEUE_TRIGGERS => queue_trigger::check(object, review),
        _ => event_trigger::check_watch(object, review),
    })
}

pub fn read_canary(object: &mut Value) -> Result<Canary, Verdict> {
    strictly(&Place::Machine, |review| canary::check(object, review))
}

fn check_name(name: &str, path: &str, review: &mut Review) {
    if name.is_empty() {
        review.refuse(path, "is required");
    } else if !is_dns_label(name) {
        review.refuse(path, LABEL_RULE);
    }
}

fn check_reference(reference: &Reference, path: &str, review: &mut Review) {
    check_name(&reference.name, &format!("{path}.name"), review);
    if !reference.namespace.is_empty() {
        check_name(&reference.namespace, &format!("{path}.namespace"), review);
    }
}

fn check_maximum(value: u64, maximum: u64, path: &str, review: &mut Review) {
    if value > maximum {
        review.warn(path, format_args!("counts as {maximum}, the most that hearth allows"));
    }
}
