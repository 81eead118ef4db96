//! From what a client sent to what is stored.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{FieldValidation, deletion, managers, metadata};
use crate::builtin::namespace;
use crate::kind::{FieldIssue, Kind, Verdict};
use crate::limits;
use crate::object::{Metadata, Object, depth};
use crate::ownership::Operation;
use crate::registry::Resource;
use crate::status::{ApiError, Result};

/// Which part of an object a write is addressed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

/// Who writes, when, and how strictly.
pub struct Terms {
    pub manager: String,
    /// An apply comes with its `managedFields` settled.
    pub operation: Operation,
    pub now: Timestamp,
    pub validation: FieldValidation,
}

#[derive(Debug)]
pub struct Accepted {
    pub object: Object,
    pub warnings: Vec<String>,
}

/// Reads an object that was sent to a URL, which must not contradict it.
pub fn decode(resource: &Resource, namespace: &str, name: Option<&str>, mut value: Value) -> Result<Object> {
    check_depth(&mut value)?;
    let (kind, mut object) = (&resource.kind, Object::from_value(value)?);
    if !resource.built_in {
        drop_nulls(&mut object.content);
    }
    fill_or_match("apiVersion", &mut object.api_version, &kind.api_version())?;
    fill_or_match("kind", &mut object.kind, &kind.kind)?;
    if !kind.namespaced {
        object.metadata.namespace.clear();
    }
    fill_or_match("metadata.namespace", &mut object.metadata.namespace, namespace)?;
    if let Some(name) = name {
        fill_or_match("metadata.name", &mut object.metadata.name, name)?;
    }
    Ok(object)
}

/// The records mirror the object a few levels further down, and must not make it too deep to write again.
fn check_depth(object: &mut Value) -> Result<()> {
    const RECORDS: &str = "/metadata/managedFields";
    /// The list, a record, and the `{}` that stands for a value.
    const LEVELS_OF_RECORDS: usize = 3;
    let records = object.pointer_mut(RECORDS).map(Value::take).unwrap_or_default();
    let limit = limits::OBJECT_DEPTH;
    if depth(object) > limit || depth(&records) > limit + LEVELS_OF_RECORDS {
        return Err(ApiError::bad_request(format!("the object is nested more than {limit} levels deep")));
    }
    if let Some(slot) = object.pointer_mut(RECORDS) {
        *slot = records;
    }
    Ok(())
}

/// As under a CRD's schema, a null field is an absent one, so that it is no change and has no owner.
fn drop_nulls(fields: &mut Map<String, Value>) {
    fn within(value: &mut Value) {
        match value {
            Value::Object(fields) => drop_nulls(fields),
            Value::Array(items) => items.iter_mut().for_each(within),
            _ => {}
        }
    }
    fields.retain(|_, value| !value.is_null());
    fields.values_mut().for_each(within);
}

fn fill_or_match(field: &str, actual: &mut String, expected: &str) -> Result<()> {
    if !actual.is_empty() && actual != expected {
        let message = format!("the object's {field} is {actual:?}, but its URL calls for {expected:?}");
        return Err(ApiError::bad_request(message));
    }
    expected.clone_into(actual);
    Ok(())
}

pub fn create(resource: &Resource, mut object: Object, uid: String, terms: &Terms) -> Result<Accepted> {
    if !object.metadata.resource_version.is_empty() {
        return Err(ApiError::bad_request("resourceVersion should not be set on objects to be created"));
    }
    object.metadata = Metadata {
        uid,
        creation_timestamp: terms.now.to_string(),
        generation: (!resource.built_in).then_some(1),
        deletion_timestamp: None,
        deletion_grace_period_seconds: None,
        ..object.metadata
    };
    let mut verdict = Verdict::default();
    metadata::drop_unknown_fields(&mut object.metadata, &mut verdict);
    let sent_records = object.metadata.managed_fields.take();
    let sent_status = object.content.get("status").cloned();
    let mut object = admit(resource, object, None, &mut verdict)?;
    amend_status(&resource.kind, &mut object, sent_status, None)?;
    managers::settle(resource, Part::Main, None, &mut object, sent_records, terms)?;
    accept(resource, Part::Main, object, verdict, terms.validation)
}

/// A PUT of a custom resource has to say which version it replaces.
pub fn require_version(resource: &Resource, object: &Object) -> Result<()> {
    if resource.built_in || !object.metadata.resource_version.is_empty() {
        return Ok(());
    }
    let issue = FieldIssue::new("metadata.resourceVersion", "must be specified for an update");
    Err(ApiError::invalid(&resource.kind, &object.metadata.name, &[issue]))
}

/// In a patch a uid is no precondition, but a field that cannot be changed.
pub fn require_same_uid(resource: &Resource, old: &Object, patched: &Object) -> Result<()> {
    check_preconditions(&resource.kind, old, "", &patched.metadata.resource_version)?;
    if ["", &old.metadata.uid].contains(&patched.metadata.uid.as_str()) {
        return Ok(());
    }
    let issue =
        FieldIssue::new("metadata.uid", "field is immutable; this is another object of the same name");
    Err(ApiError::invalid(&resource.kind, &old.metadata.name, &[issue]))
}

/// The result equals `old` if the write changes nothing.
pub fn update(
    resource: &Resource,
    part: Part,
    old: &Object,
    mut sent: Object,
    terms: &Terms,
) -> Result<Accepted> {
    check_preconditions(&resource.kind, old, &sent.metadata.uid, &sent.metadata.resource_version)?;
    let mut verdict = Verdict::default();
    metadata::drop_unknown_fields(&mut sent.metadata, &mut verdict);
    let sent_records = sent.metadata.managed_fields.take();
    let mut object;
    match part {
        Part::Status => {
            object = old.clone();
            object.set_status(sent.content.get("status"));
            if object.content.get("status").is_some_and(|status| !status.is_object()) {
                verdict.refuse("status", "must be a map");
            }
        }
        Part::Main => {
            sent.metadata = metadata::with_edits(&old.metadata, sent.metadata);
            let sent_status = sent.content.get("status").cloned();
            object = admit(resource, sent, Some(old), &mut verdict)?;
            if object.content != old.content {
                object.metadata.generation = old.metadata.generation.map(|generation| generation + 1);
            }
            amend_status(&resource.kind, &mut object, sent_status, Some(old))?;
        }
    }
    managers::settle(resource, part, Some(old), &mut object, sent_records, terms)?;
    accept(resource, part, object, verdict, terms.validation)
}

/// An empty `uid` or `version` sets no condition.
pub fn check_preconditions(kind: &Kind, stored: &Object, uid: &str, version: &str) -> Result<()> {
    let stored = &stored.metadata;
    if !uid.is_empty() && uid != stored.uid {
        let why =
            format!("Precondition failed: UID in precondition: {uid}, UID in object meta: {}", stored.uid);
        return Err(ApiError::conflict(kind, &stored.name, &why));
    }
    if !version.is_empty() && version != stored.resource_version {
        let why =
            "the object has been modified; please apply your changes to the latest version and try again";
        return Err(ApiError::conflict(kind, &stored.name, why));
    }
    Ok(())
}

fn admit(
    resource: &Resource,
    mut object: Object,
    old: Option<&Object>,
    verdict: &mut Verdict,
) -> Result<Object> {
    let keep_stored_status = |object: &mut Object| {
        if resource.kind.status_subresource {
            object.set_status(old.and_then(|old| old.content.get("status")));
        }
    };
    keep_stored_status(&mut object);
    if let Some(hook) = &resource.kind.admit {
        let mut value = object.to_value()?;
        verdict.absorb(hook(&mut value, old.map(Object::to_value).transpose()?.as_ref()));
        let admitted = Object::from_value(value)?;
        object.metadata = metadata::with_edits(&object.metadata, admitted.metadata);
        object.content = admitted.content;
        keep_stored_status(&mut object);
    }
    metadata::check(resource, &object.metadata, old.map(|old| &old.metadata), verdict);
    Ok(object)
}

fn amend_status(kind: &Kind, object: &mut Object, sent: Option<Value>, old: Option<&Object>) -> Result<()> {
    let Some(hook) = kind.status_on_write else { return Ok(()) };
    let old = old.map(Object::to_value).transpose()?;
    if let Some(status) = hook(&object.to_value()?, &sent.unwrap_or_default(), old.as_ref()) {
        object.set_status(Some(&status));
    }
    Ok(())
}

fn accept(
    resource: &Resource,
    part: Part,
    mut object: Object,
    verdict: Verdict,
    validation: FieldValidation,
) -> Result<Accepted> {
    let warnings = validation.enforce(&resource.kind, &object.metadata.name, verdict)?;
    if resource.is_namespace() {
        namespace::set_phase(&mut object);
    }
    // Marking an object for deletion can take it past the limit, and its last finalizer must still come off.
    let size = object.to_bytes()?.len();
    let room = if part == Part::Status { limits::STATUS_BYTES } else { 0 };
    if !deletion::is_released(&object) && size > resource.kind.max_bytes + room {
        let what = format!("{} {:?}", resource.kind.kind, object.metadata.name);
        return Err(ApiError::too_large(&what, resource.kind.max_bytes, Some(size)));
    }
    Ok(Accepted { object, warnings })
}
