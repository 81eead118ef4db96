//! The keys of `metadata` and of the built-in kinds, for a client that forgives letter case.

use hearth_model::Findings;
use serde_json::Value;

use crate::review::{Reading, Review};
use crate::shape::Shape::{Any, List, Map, Object, Text};
use crate::shape::{self, Field, field};

const METADATA: &[Field] = &[
    field("name", Text),
    field("namespace", Text),
    field("generateName", Text),
    field("labels", Map(&Text)),
    field("annotations", Map(&Text)),
    field("finalizers", List(&Text)),
    field("ownerReferences", Any),
    field("uid", Any),
    field("resourceVersion", Any),
    field("generation", Any),
    field("creationTimestamp", Any),
    field("deletionTimestamp", Any),
    field("deletionGracePeriodSeconds", Any),
    field("managedFields", Any),
    field("selfLink", Any),
    field("clusterName", Any),
];

/// Corrects letter case and removes unknown keys, at the top of an object and in its metadata. Values
/// outside the metadata are not looked at, so no message shows a Secret's.
pub fn correct_spelling(kind: &str, object: &mut Value, reading: Reading) -> Findings {
    let content: &[_] = match kind {
        "Secret" => &["data", "stringData", "type", "immutable"],
        "ConfigMap" => &["data", "binaryData", "immutable"],
        _ => &["spec"],
    };
    let mut fields = vec![field("metadata", Object(METADATA))];
    fields.extend(["apiVersion", "kind", "status"].iter().chain(content).map(|name| field(name, Any)));
    let mut review = Review::new(reading);
    shape::conform_document(object, &fields, &mut review);
    review.findings
}
