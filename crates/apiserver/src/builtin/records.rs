//! Events and ControllerRevisions: records that controllers keep about other objects.

use serde_json::Value;

use super::shape::Shape::{Any, Int32, Int64, Struct, Text, Time};
use super::shape::{Fields, conform};
use crate::kind::Verdict;

const REFERENCE: Fields = &[
    ("apiVersion", Text),
    ("fieldPath", Text),
    ("kind", Text),
    ("name", Text),
    ("namespace", Text),
    ("resourceVersion", Text),
    ("uid", Text),
];

const EVENT: Fields = &[
    ("action", Text),
    ("count", Int32),
    ("eventTime", Time),
    ("firstTimestamp", Time),
    ("involvedObject", Struct(REFERENCE)),
    ("lastTimestamp", Time),
    ("message", Text),
    ("reason", Text),
    ("related", Struct(REFERENCE)),
    ("reportingComponent", Text),
    ("reportingInstance", Text),
    ("series", Struct(&[("count", Int32), ("lastObservedTime", Time)])),
    ("source", Struct(&[("component", Text), ("host", Text)])),
    ("type", Text),
];

pub const EVENT_SELECTABLE_FIELDS: &[&str] = &[
    "involvedObject.apiVersion",
    "involvedObject.fieldPath",
    "involvedObject.kind",
    "involvedObject.name",
    "involvedObject.namespace",
    "involvedObject.resourceVersion",
    "involvedObject.uid",
    "reason",
    "reportingComponent",
    "type",
];

const REVISION: Fields = &[("data", Any), ("revision", Int64)];

pub fn admit_event(event: &mut Value, _old: Option<&Value>) -> Verdict {
    let mut verdict = conform(event, EVENT);
    if event["involvedObject"].is_null() {
        verdict.refuse("involvedObject", "Required value: name the object that the event is about");
    }
    verdict
}

pub fn admit_revision(revision: &mut Value, old: Option<&Value>) -> Verdict {
    let mut verdict = conform(revision, REVISION);
    if revision["revision"].is_null() {
        revision["revision"] = 0.into();
    }
    if revision["revision"].as_i64().is_some_and(i64::is_negative) {
        verdict.refuse("revision", "must not be negative");
    }
    if old.is_some_and(|old| old["data"] != revision["data"]) {
        verdict.refuse("data", "field is immutable; create another ControllerRevision");
    }
    verdict
}
