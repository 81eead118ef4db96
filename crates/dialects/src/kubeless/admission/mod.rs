//! What a Kubeless object must be like. The control plane reads objects through the same checks, so one
//! that was stored without them fails in its status with the same words.

mod cluster;
mod event_trigger;
mod function;
mod pod;
mod scaling;
mod service;
mod source;
mod trigger;
mod trigger_annotations;

use hearth_model::{Findings, KindInfo, Language, Methods};
use serde_json::Value;

use super::{CRON_TRIGGERS, EventTrigger, Function, HttpTrigger, KAFKA_TRIGGERS, Settings};
use crate::fields::{annotation_field, metadata, runtime_annotation};
use crate::kubernetes::{is_dns_label, is_dns_subdomain};
use crate::review::{Reading, Review, strictly};
use crate::shape::{self, Shape};
use crate::status::Verdict;
use crate::{Place, access};
pub(super) use pod::check_default_deployment;
pub use trigger::holds_restriction;

/// Judges an object that is about to be stored, and removes the fields that its kind lacks.
pub fn admit(kind: &KindInfo, object: &mut Value, settings: &Settings, languages: &[Language]) -> Findings {
    // Whatever is wrong with it, its finalizers must be able to go.
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Findings::default();
    }
    let mut review = Review::at(&settings.place);
    tidy(object, &mut review);
    match kind.kind {
        "Function" => _ = function::check(object, settings, languages, &mut review),
        "HTTPTrigger" => _ = trigger::check(object, &mut review),
        "CronJobTrigger" => _ = event_trigger::check_cron(object, &mut review),
        "KafkaTrigger" => _ = event_trigger::check_kafka(object, &mut review),
        "NATSTrigger" => _ = event_trigger::check_nats(object, &mut review),
        _ => {}
    }
    if kind.kind != "HTTPTrigger" {
        let annotations = &object["metadata"]["annotations"];
        access::refuse_misplaced(annotations, "metadata.annotations", "on the HTTPTrigger", &mut review);
    }
    if kind.kind != "Function" && runtime_annotation(object).is_some() {
        review.warn(annotation_field(), "has no effect here; put it on the Function");
    }
    // A manifest that is judged offline may not have a namespace yet.
    let namespace = metadata(object, "namespace");
    if let Some(only) = &settings.functions_namespace
        && !["", only].contains(&namespace)
    {
        let message = format_args!("only {only} is served, as functions-namespace in kubeless-config says");
        review.warn("metadata.namespace", message);
    }
    review.findings
}

pub fn read_function(
    object: &mut Value,
    settings: &Settings,
    languages: &[Language],
) -> Result<Function, Verdict> {
    read(object, &settings.place, |object, review| function::check(object, settings, languages, review))
}

pub fn read_trigger(object: &mut Value, place: &Place) -> Result<HttpTrigger, Verdict> {
    read(object, place, trigger::check)
}

/// What stays in force of one that [`read_trigger`] refuses for `cause`. `None` if it names no URL.
pub fn shut_trigger(object: &Value, place: &Place, cause: &Verdict) -> Option<HttpTrigger> {
    let essentials = ["/host-name", "/path", "/function-name"];
    let (mut read, review) = access::salvage(object, place, &essentials, |object, review| {
        tidy(object, review);
        trigger::check(object, review)
    })?;
    if read.methods == Methods::Only(Vec::new()) {
        read.methods = Methods::Any;
    }
    read.cors = None;
    read.exposure.rules.shut(cause, !review.has_refused("spec.function-name"), &review);
    // Left out, either would stand for all.
    let is_unreadable = |key: &str| {
        matches!(object["spec"][key], Value::Array(_) | Value::Object(_))
            || review.has_refused(&format!("spec.{key}"))
    };
    (!is_unreadable("host-name") && !is_unreadable("path")).then_some(read)
}

/// `resource` is one of [`EVENT_TRIGGERS`](super::EVENT_TRIGGERS).
pub fn read_event_trigger(resource: &str, object: &mut Value) -> Result<EventTrigger, Verdict> {
    read(object, &Place::Machine, |object, review| match resource {
        CRON_TRIGGERS => event_trigger::check_cron(object, review),
        KAFKA_TRIGGERS => event_trigger::check_kafka(object, review),
        _ => event_trigger::check_nats(object, review),
    })
}

fn read<T>(
    object: &mut Value,
    place: &Place,
    check: impl FnOnce(&mut Value, &mut Review) -> Option<T>,
) -> Result<T, Verdict> {
    strictly(place, |review| {
        tidy(object, review);
        check(object, review)
    })
}

/// Forgives what Kubeless's own examples and clients write into metadata.
fn tidy(object: &mut Value, review: &mut Review) {
    review.reading = Reading::Schemaless;
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    if metadata.remove("label").is_some() {
        review.warn("metadata.label", "has no effect, as in Kubeless; did you mean \"labels\"?");
    }
    for name in ["labels", "annotations"] {
        if let Some(map) = metadata.get_mut(name) {
            shape::conform(map, Shape::Map(&Shape::Text), &format!("metadata.{name}"), review);
        }
    }
}

fn check_function_name(name: &str, review: &mut Review) {
    if !is_dns_label(name) {
        review.refuse("spec.function-name", "must be the name of a Function in the same namespace");
    }
}

/// `None` if it is empty.
fn secret_name(name: String, field: &str, review: &mut Review) -> Option<String> {
    if !name.is_empty() && !is_dns_subdomain(&name) {
        review.refuse(field, "must be the name of a Secret in the same namespace");
    }
    Some(name).filter(|name| !name.is_empty())
}
