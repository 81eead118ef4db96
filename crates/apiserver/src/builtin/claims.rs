//! PersistentVolumeClaims. Each is a folder on this machine, and so is bound from the start.

use serde_json::{Value, json};

use super::shape::Shape::{Any, List, Struct, Text};
use super::shape::{Fields, conform};
use crate::kind::{FieldIssue, Verdict};

/// Whoever keeps the folders takes it off, once the folder has gone.
const PROTECTION: &str = "kubernetes.io/pvc-protection";

const AMOUNTS: Fields = &[("storage", Any)];
const SPEC: Fields = &[
    ("accessModes", List(&Text)),
    ("resources", Struct(&[("requests", Struct(AMOUNTS)), ("limits", Struct(AMOUNTS))])),
    ("storageClassName", Text),
    ("volumeAttributesClassName", Text),
    ("volumeMode", Text),
    ("volumeName", Text),
    ("selector", Any),
    ("dataSource", Any),
    ("dataSourceRef", Any),
];
const CLAIM: Fields = &[("spec", Struct(SPEC)), ("status", Any)];

pub fn admit(claim: &mut Value, old: Option<&Value>) -> Verdict {
    let mut verdict = conform(claim, CLAIM);
    if !verdict.errors.is_empty() {
        return verdict;
    }
    let spec = &claim["spec"];
    for field in ["volumeName", "selector", "dataSource", "dataSourceRef"] {
        if spec.get(field).is_some_and(|value| value != "") {
            verdict.refuse(
                format!("spec.{field}"),
                "is not supported: a claim starts as an empty folder; remove it",
            );
        }
    }
    if spec["volumeMode"].as_str().is_some_and(|mode| mode != "Filesystem") {
        verdict.refuse("spec.volumeMode", "must be Filesystem: instances get no devices");
    }
    if spec["accessModes"].as_array().into_iter().flatten().any(|mode| mode == "ReadWriteOncePod") {
        let message =
            "ReadWriteOncePod cannot be enforced, as instances overlap in an update; use ReadWriteOnce";
        verdict.refuse("spec.accessModes", message);
    }
    let mut warn = |field: &str, message: &str| {
        let pointer = format!("/{}", field.replace('.', "/"));
        if claim.pointer(&pointer).is_some_and(|it| old.and_then(|old| old.pointer(&pointer)) != Some(it)) {
            verdict.warnings.push(FieldIssue::new(field, message));
        }
    };
    warn(
        "spec.resources",
        "is neither reserved nor enforced: the folder may use all the free space of its disk",
    );
    for field in ["spec.storageClassName", "spec.volumeAttributesClassName"] {
        warn(field, "has no effect: every claim is a folder in the server's data folder");
    }
    if old.is_none_or(|old| old["metadata"]["deletionTimestamp"].is_null()) {
        let mut finalizers = claim["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        if !finalizers.iter().any(|it| it == PROTECTION) {
            finalizers.push(PROTECTION.into());
        }
        claim["metadata"]["finalizers"] = finalizers.into();
    }
    verdict
}

pub fn status(claim: &Value, _sent: &Value, _old: Option<&Value>) -> Option<Value> {
    let mut status = json!({"phase": "Bound"});
    for (field, pointer) in [("accessModes", "/spec/accessModes"), ("capacity", "/spec/resources/requests")] {
        claim.pointer(pointer).inspect(|value| status[field] = (*value).clone());
    }
    Some(status)
}
