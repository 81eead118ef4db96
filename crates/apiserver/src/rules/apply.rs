//! Server-side apply: from a manager's configuration to the object that it asks for.

use serde_json::Value;

use super::write::{self, Part, Terms};
use super::{managers, spelling};
use crate::kind::{FieldIssue, Verdict};
use crate::object::{Metadata, Object};
use crate::ownership::{self, Changes, FieldSet, Operation, Place, Records};
use crate::registry::Resource;
use crate::status::{ApiError, Result};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The one manager that carries on where client-side apply left off.
const KUBECTL: &str = "kubectl";
/// Owns what an object had before it had any records.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

pub struct Configuration {
    /// As it was sent. Unlike in an object, a null or an empty map here says something.
    sent: Value,
    decoded: Object,
}

/// What to create or update, with its records settled.
pub struct Intent {
    pub object: Object,
    pub warnings: Vec<String>,
}

impl Configuration {
    pub fn read(resource: &Resource, namespace: &str, name: &str, sent: Value) -> Result<Self> {
        if !sent["metadata"]["managedFields"].is_null() {
            return Err(ApiError::bad_request(
                "metadata.managedFields must be nil; remove it from what is applied",
            ));
        }
        let decoded = write::decode(resource, namespace, Some(name), sent.clone())?;
        Ok(Self { sent, decoded })
    }

    pub fn apply(
        self,
        resource: &Resource,
        part: Part,
        live: Option<&Object>,
        terms: &Terms,
        force: bool,
    ) -> Result<Intent> {
        let (kind, name) = (&resource.kind, &self.decoded.metadata.name);
        let root = Place::root(kind.merging);
        let manager = managers::manager(resource, part, &terms.manager, Operation::Apply);

        let (applied, unknown_fields) =
            spelling::as_admitted(resource, part, self.sent.clone(), &self.decoded)?;
        let warnings =
            terms.validation.enforce(kind, name, Verdict { unknown_fields, ..Verdict::default() })?;
        let applied = managers::ownable(resource, part, applied);
        if let Some(path) = ownership::find_duplicate(&root, &applied) {
            let issue = FieldIssue::new(path.trim_start_matches('.'), "Duplicate value: list each item once");
            return Err(ApiError::invalid(kind, name, &[issue]));
        }

        let mut records = live.map(|live| records_of(resource, live, terms)).transpose()?.unwrap_or_default();
        let before = managers::ownable_in(resource, part, live.unwrap_or(&Object::default()))?;
        let claimed = ownership::fields_of(&root, &applied);
        let mut owned = records.fields_of_all_but(&manager);
        owned.add(&claimed);
        let mut after = ownership::merge(&root, Some(&before), &applied);
        ownership::prune(&root, &mut after, &records.fields_of(&manager), &owned);

        let changes = Changes::between(&root, &before, &after);
        let mut contested = changes.written.clone();
        if terms.manager == KUBECTL
            && let Some(last) = live.and_then(|live| live.metadata.annotations.get(LAST_APPLIED))
        {
            contested.subtract(&applied_by_client(resource, part, last, &before));
        }
        let conflicts = records.conflicts(&manager, &contested);
        if !force && !conflicts.is_empty() {
            return Err(ApiError::apply_conflicts(conflicts));
        }
        records.record_apply(&manager, claimed, &changes, terms.now);

        let mut object = write::decode(resource, &self.decoded.metadata.namespace, Some(name), after)?;
        if terms.manager == KUBECTL {
            refresh_last_applied(&mut object, self.sent);
        }
        let Metadata { uid, resource_version, unknown, .. } = self.decoded.metadata;
        object.metadata =
            Metadata { uid, resource_version, unknown, managed_fields: Some(records), ..object.metadata };
        Ok(Intent { object, warnings })
    }
}

fn records_of(resource: &Resource, live: &Object, terms: &Terms) -> Result<Records> {
    if let Some(records) = &live.metadata.managed_fields {
        return Ok(records.clone());
    }
    let sides = [&Object::default(), live];
    managers::after_update(resource, Part::Main, Records::default(), sides, BEFORE_FIRST_APPLY, terms.now)
}

/// The fields that still are as client-side apply left them. kubectl may change those without force.
fn applied_by_client(resource: &Resource, part: Part, last: &str, live: &Value) -> FieldSet {
    let Ok(last) = serde_json::from_str(last) else {
        return FieldSet::default();
    };
    let (root, last) = (Place::root(resource.kind.merging), managers::ownable(resource, part, last));
    let (mut fields, since) = (ownership::fields_of(&root, &last), Changes::between(&root, &last, live));
    fields.subtract(&since.written);
    fields.subtract(&since.removed);
    fields
}

/// Keeps the way back to client-side apply open.
fn refresh_last_applied(object: &mut Object, mut sent: Value) {
    if let Some(text) = object.metadata.annotations.get_mut(LAST_APPLIED).filter(|text| !text.is_empty()) {
        if let Some(Value::Object(metadata)) = sent.get_mut("metadata")
            && let Some(Value::Object(mut annotations)) = metadata.remove("annotations")
        {
            annotations.remove(LAST_APPLIED);
            metadata.insert("annotations".into(), annotations.into());
        }
        *text = format!("{sent}\n");
    }
}
