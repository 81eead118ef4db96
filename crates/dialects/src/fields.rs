//! Reads the parts of an object's metadata that Fission's admission and Kubeless's both need.

use serde_json::Value;

use crate::fission::RUNTIME_ANNOTATION;

pub(crate) fn metadata<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"][key].as_str().unwrap_or_default()
}

pub(crate) fn runtime_annotation(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][RUNTIME_ANNOTATION].as_str()
}

pub(crate) fn annotation_field() -> String {
    format!("metadata.annotations[{RUNTIME_ANNOTATION}]")
}
