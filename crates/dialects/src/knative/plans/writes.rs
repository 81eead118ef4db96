//! The writes that bring an object into the shape that its parent wants.

use hearth_model::ObjectRef;
use serde_json::{Value, json};

use super::Object;
use super::object::Texts;
use crate::knative::{GROUP, Settings, defaults};
use crate::kubernetes::merge_patch;

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create(ObjectRef, Value),
    /// A merge patch, which names the version that it was made for.
    Patch(ObjectRef, Value),
    Delete(ObjectRef),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub object: ObjectRef,
    pub cause: String,
}

/// What a child should be like.
pub(super) struct Child {
    pub kind: &'static str,
    pub labels: Texts,
    pub annotations: Texts,
    pub spec: Value,
}

impl Child {
    pub fn manifest(self, name: &str, parent: &Object, parent_kind: &str) -> Value {
        let api_version = format!("{GROUP}/v1");
        json!({
            "apiVersion": api_version,
            "kind": self.kind,
            "metadata": {
                "name": name,
                "namespace": parent.metadata.name.namespace,
                "labels": self.labels,
                "annotations": self.annotations,
                "ownerReferences": [parent.metadata.as_owner(&api_version, parent_kind)],
            },
            "spec": self.spec,
        })
    }

    /// `None` if it is like this already.
    pub fn patch(self, stored: &Object, settings: &Settings) -> Option<Write> {
        let spec = spec_patch(self.kind, self.spec, stored, settings);
        patch(stored, self.labels, self.annotations, spec)
    }
}

/// `None` if admission would make of `spec` what is stored.
pub(super) fn spec_patch(kind: &str, spec: Value, stored: &Object, settings: &Settings) -> Option<Value> {
    let (old, mut new) = (json!({"spec": stored.spec()}), json!({"spec": spec}));
    defaults::fill(kind, &mut new, Some(&old), settings);
    merge_patch(&old["spec"], &new["spec"])
}

pub(super) fn patch(
    stored: &Object,
    labels: Texts,
    annotations: Texts,
    spec: Option<Value>,
) -> Option<Write> {
    let old = json!({"labels": stored.labels, "annotations": stored.annotations});
    let metadata = merge_patch(&old, &json!({"labels": labels, "annotations": annotations}));
    if metadata.is_none() && spec.is_none() {
        return None;
    }
    let mut patch = json!({"metadata": metadata, "spec": spec.unwrap_or_else(|| json!({}))});
    patch["metadata"]["resourceVersion"] = stored.metadata.resource_version.as_str().into();
    Some(Write::Patch(stored.metadata.name.clone(), patch))
}

/// A copy in which each of these keys has this value, or is absent if the value is empty.
pub(super) fn with(texts: &Texts, changes: &[(&str, &str)]) -> Texts {
    let mut texts = texts.clone();
    for (key, value) in changes {
        match *value {
            "" => texts.remove(*key),
            _ => texts.insert((*key).to_owned(), (*value).into()),
        };
    }
    texts
}
