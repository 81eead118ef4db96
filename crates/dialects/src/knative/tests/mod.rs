mod admission;
mod cluster;
mod defaults;
mod lowering;
mod old_forms;
mod revision_status;
mod scaling;
mod settings;
mod updates;
mod views;

use hearth_model::{Findings, KindInfo};
use serde_json::{Value, json};

use super::*;
use crate::testing::overlay;

fn kind_of(object: &Value) -> &'static KindInfo {
    KINDS.iter().find(|kind| object["kind"] == kind.kind).unwrap()
}

/// A small valid object, with `changes` laid over it.
fn object(kind: &str, changes: Value) -> Value {
    let pod = json!({"containers": [{"image": "app"}]});
    let (name, spec) = match kind {
        "Revision" => ("it", pod),
        "Route" => ("it", json!({"traffic": [{"configurationName": "it", "percent": 100}]})),
        "DomainMapping" => (
            "it.example.com",
            json!({"ref": {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "name": "it"}}),
        ),
        _ => ("it", json!({"template": {"spec": pod}})),
    };
    let mut object = json!({"kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec});
    overlay(&mut object, changes);
    object
}

fn with_pod(changes: Value) -> Value {
    object("Revision", json!({"spec": changes}))
}

fn with_container(mut changes: Value) -> Value {
    changes.as_object_mut().unwrap().entry("image").or_insert("app".into());
    with_pod(json!({"containers": [changes]}))
}

fn judge(object: &mut Value, old: Option<&Value>, settings: &Settings) -> Findings {
    admit(kind_of(object), object, old, settings, Some("ada"))
}

fn stored(mut object: Value) -> Value {
    let findings = judge(&mut object, None, &Settings::default());
    assert_eq!((findings.errors, findings.unknown_fields), (vec![], vec![]));
    object
}

fn declared(object: Value) -> Declared {
    read(kind_of(&object), &stored(object), &Settings::default()).unwrap()
}

/// There must be one issue, and its text must hold `expected`.
#[track_caller]
fn assert_only(issues: &[hearth_model::FieldIssue], expected: &str) {
    assert!(matches!(issues, [issue] if issue.to_string().contains(expected)), "{expected}: {issues:#?}");
}

#[track_caller]
fn assert_refused(mut object: Value, expected: &str) {
    assert_only(&judge(&mut object, None, &Settings::default()).errors, expected);
}
