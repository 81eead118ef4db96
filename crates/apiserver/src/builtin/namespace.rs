//! Namespaces.

use serde_json::{Value, json};

use super::shape::Shape::{Any, List, Struct, Text};
use super::shape::{Fields, conform};
use crate::kind::Verdict;
use crate::object::Object;

const NAMESPACE: Fields = &[("spec", Struct(&[("finalizers", List(&Text))])), ("status", Any)];

pub fn admit(namespace: &mut Value, _old: Option<&Value>) -> Verdict {
    let verdict = conform(namespace, NAMESPACE);
    namespace["spec"] = json!({"finalizers": ["kubernetes"]});
    namespace["metadata"]["labels"]["kubernetes.io/metadata.name"] = namespace["metadata"]["name"].clone();
    verdict
}

/// The status is the server's alone, and follows from the deletion timestamp.
pub fn set_phase(namespace: &mut Object) {
    let phase = if namespace.is_terminating() { "Terminating" } else { "Active" };
    namespace.set_status(Some(&json!({"phase": phase})));
}
