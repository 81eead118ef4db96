//! TimeTrigger and KubernetesWatchTrigger.

use bytes::Bytes;
use hearth_model::{ObjectWatch, Stamp};
use http::{HeaderName, Method};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::trigger::METHODS;
use super::{check_name, metadata};
use crate::events::{Firing, Origin, check_schedule, fixed};
use crate::fission::kinds::event_trigger::{TIME_SPEC, TimeSpec, WATCH_SPEC, WatchSpec};
use crate::fission::kinds::trigger::FunctionReference;
use crate::fission::{EventSource, EventTrigger};
use crate::kubernetes::is_label;
use crate::review::Review;

const WATCHED_KINDS: [&str; 4] = ["Pod", "Service", "ReplicationController", "Job"];
const NOT_IN_A_URL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

pub(super) fn check_time(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: TimeSpec = review.read_spec(object, TIME_SPEC)?;
    let function = check_function(spec.functionref, review);
    let method = METHODS.iter().find(|method| method.eq_ignore_ascii_case(&spec.method));
    if !spec.method.is_empty() && method.is_none() {
        review.refuse("spec.method", format_args!("must be one of {}", METHODS.join(", ")));
    }
    if spec.subpath.contains(char::is_control) || spec.subpath.split('/').any(|segment| segment == "..") {
        review.refuse("spec.subpath", "must be a path such as /reports, without a \"..\" segment");
    }
    let schedule = check_schedule(&spec.cron, "spec.cron", review)?;
    let subpath = spec.subpath.strip_prefix('/').unwrap_or(&spec.subpath);
    let firing = Firing {
        method: method.and_then(|it| it.parse().ok()).unwrap_or(Method::POST),
        subpath: format!("/{}", utf8_percent_encode(subpath, NOT_IN_A_URL)),
        headers: Vec::from_iter(fixed("x-fission-timer-name", metadata(object, "name"))),
        condition: Some("Scheduled"),
        ..Firing::plain(Origin::Clock { schedule: schedule.clone(), payload: Bytes::new() })
    };
    Some(EventTrigger { function, source: EventSource::Time { cron: spec.cron, schedule }, firing })
}

pub(super) fn check_watch(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: WatchSpec = review.read_spec(object, WATCH_SPEC)?;
    let function = check_function(spec.functionref, review);
    for (key, value) in spec.labelselector.iter().filter(|(key, value)| !is_label(key, value)) {
        let message =
            format_args!("{key}={value} is not a label; use letters, digits, \"-\", \"_\" and \".\"");
        review.refuse(format_args!("spec.labelselector[{key}]"), message);
    }
    let namespace = if spec.namespace.is_empty() {
        metadata(object, "namespace").to_owned()
    } else {
        check_name(&spec.namespace, "spec.namespace", review);
        spec.namespace
    };
    let Some(kind) = WATCHED_KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(&spec.kind)) else {
        review.refuse("spec.type", format_args!("must be one of {}", WATCHED_KINDS.join(", ")));
        return None;
    };
    let selector =
        Vec::from_iter(spec.labelselector.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
    let headers = [
        fixed("content-type", "application/json"),
        fixed("x-kubernetes-object-type", kind),
        Some((HeaderName::from_static("x-kubernetes-event-type"), Stamp::Change)),
    ];
    let firing = Firing {
        headers: headers.into_iter().flatten().collect(),
        condition: Some("Subscribed"),
        ..Firing::plain(Origin::Objects(ObjectWatch { kind, namespace: namespace.clone(), selector }))
    };
    Some(EventTrigger { function, source: EventSource::Watch { kind, namespace }, firing })
}

pub(super) fn check_function(reference: FunctionReference, review: &mut Review) -> String {
    if ["", "name"].contains(&reference.kind.as_str()) {
        check_name(&reference.name, "spec.functionref.name", review);
        if !reference.functionweights.is_empty() {
            review.warn("spec.functionref.functionweights", "has no effect: only an HTTPTrigger has weights");
        }
    } else {
        review.refuse("spec.functionref.type", "must be name: only an HTTPTrigger has weights");
    }
    reference.name
}
