//! A manifest replaces its whole object, except for what others have attached to that. The server
//! itself keeps the result of a Package's build.

use hearth_dialects::fission::spec_folder::{NAME_ANNOTATION, UID_ANNOTATION};
use hearth_dialects::knative::names::{CREATOR, LAST_MODIFIER};
use serde_json::{Value, json};

use crate::object::{patched, text};

/// Of the annotations by which a cluster provisions and binds a claim.
const CLAIM_PREFIXES: [&str; 3] =
    ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"];

pub fn replacement(object: &Value, live: Option<&Value>) -> Value {
    let mut desired = super::guards::keeping(object.clone(), live);
    let Some(live) = live else { return desired };
    let mut keep = |path: &[&str]| {
        let at = |value: &Value| path.iter().fold(value, |value, key| &value[key]).clone();
        if at(object).is_null() && !at(live).is_null() {
            desired =
                patched(desired.take(), &path.iter().rfold(at(live), |inner, key| json!({*key: inner})));
        }
    };
    keep(&["metadata", "finalizers"]);
    keep(&["metadata", "ownerReferences"]);
    for annotation in [NAME_ANNOTATION, UID_ANNOTATION, CREATOR, LAST_MODIFIER] {
        keep(&["metadata", "annotations", annotation]);
    }
    // A cluster fills these in, and refuses to change those of a claim.
    match text(object, "/kind") {
        "PersistentVolumeClaim" => {
            ["volumeName", "storageClassName"].iter().for_each(|field| keep(&["spec", field]));
            let annotations =
                live["metadata"]["annotations"].as_object().into_iter().flat_map(|it| it.keys());
            for annotation in
                annotations.filter(|it| CLAIM_PREFIXES.iter().any(|prefix| it.starts_with(prefix)))
            {
                keep(&["metadata", "annotations", annotation]);
            }
        }
        "ServiceAccount" => keep(&["secrets"]),
        _ => {}
    }
    // Fission's client stamps this, and a Function would count as changed for losing it.
    let package = |function| text(function, "/spec/package/packageref/name");
    if package(object) == package(live) {
        keep(&["spec", "package", "packageref", "resourceversion"]);
    }
    crate::builds::retrying(desired, Some(live))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_left_the_manifest_leaves_the_object() {
        let live =
            json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["f"]}, "data": {"a": "1", "b": "2"}});
        let desired = replacement(&json!({"metadata": {}, "data": {"a": "1"}}), Some(&live));
        assert_eq!(desired, json!({"metadata": {"finalizers": ["f"]}, "data": {"a": "1"}}));
    }
}
