//! Keeps `managedFields` up to date as objects are written.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::write::{Part, Terms};
use crate::object::Object;
use crate::ownership::{Changes, Manager, Operation, Place, Records};
use crate::registry::Resource;
use crate::status::Result;

/// Nobody owns the rest of the metadata.
const OWNED_METADATA: &[&str] = &[
    "annotations",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "labels",
    "ownerReferences",
];

pub fn manager(resource: &Resource, part: Part, name: &str, operation: Operation) -> Manager {
    let subresource = if part == Part::Status { "status" } else { "" };
    Manager {
        name: name.into(),
        operation,
        api_version: resource.kind.api_version(),
        subresource: subresource.into(),
    }
}

/// The fields of an object that a write to `part` can change, and so own.
pub fn ownable(resource: &Resource, part: Part, object: Value) -> Value {
    let mut fields = if let Value::Object(fields) = object { fields } else { Map::new() };
    fields.retain(|name, _| match (part, name.as_str()) {
        (Part::Status, name) => name == "status",
        (Part::Main, "apiVersion" | "kind") => false,
        (Part::Main, "status") => !resource.kind.status_subresource,
        (Part::Main, "spec") => !resource.is_namespace(),
        (Part::Main, _) => true,
    });
    if part == Part::Main {
        let mut metadata =
            if let Some(Value::Object(it)) = fields.remove("metadata") { it } else { Map::new() };
        metadata.retain(|name, _| OWNED_METADATA.contains(&name.as_str()));
        fields.insert("metadata".into(), metadata.into());
    }
    fields.into()
}

/// Like [`ownable`]. A status write, the commonest kind, copies nothing but the status.
pub fn ownable_in(resource: &Resource, part: Part, object: &Object) -> Result<Value> {
    Ok(match part {
        Part::Status => {
            object.content.get_key_value("status").map(|(name, it)| (name, it.clone())).into_iter().collect()
        }
        Part::Main => ownable(resource, part, object.to_value()?),
    })
}

/// Gives an admitted object its records, so that a manager owns what is stored, as it is spelt there.
/// A write that changes nothing else leaves their times alone too.
pub fn settle(
    resource: &Resource,
    part: Part,
    old: Option<&Object>,
    object: &mut Object,
    sent: Option<Records>,
    terms: &Terms,
) -> Result<()> {
    let stored = object.metadata.managed_fields.take();
    let may_edit = part == Part::Main || terms.operation == Operation::Apply;
    let mut records = sent.filter(|_| may_edit).or(stored).unwrap_or_default();
    // An object without records stays so until something is applied to it.
    if terms.operation == Operation::Update && (old.is_none() || !records.is_empty()) {
        let blank = Object::default();
        records = after_update(
            resource,
            part,
            records,
            [old.unwrap_or(&blank), object],
            &terms.manager,
            terms.now,
        )?;
    }
    if let Some(old) = old
        && let Some(stored) =
            old.metadata.managed_fields.as_ref().filter(|it| it.differ_only_in_time(&records))
    {
        object.metadata.managed_fields = Some(stored.clone());
        if object == old {
            return Ok(());
        }
    }
    object.metadata.managed_fields = Some(records).filter(|records| !records.is_empty());
    Ok(())
}

/// `records`, once `name` has turned `old` into `new` by anything but an apply.
pub fn after_update(
    resource: &Resource,
    part: Part,
    mut records: Records,
    [old, new]: [&Object; 2],
    name: &str,
    now: Timestamp,
) -> Result<Records> {
    let (old, new) = (ownable_in(resource, part, old)?, ownable_in(resource, part, new)?);
    let changes = Changes::between(&Place::root(resource.kind.merging), &old, &new);
    records.record_update(&manager(resource, part, name, Operation::Update), changes, now);
    Ok(records)
}
