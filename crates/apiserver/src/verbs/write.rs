//! Create, replace and patch. Each runs whole on the writer, so a patch never loses a race.

use std::sync::Arc;

use serde_json::json;

use super::{Written, collector};
use crate::object::{DEFAULT_NAMESPACE, Key, Object, parse_json};
use crate::patch::PatchFormat;
use crate::registry::{Registry, Resource};
use crate::rules::FieldValidation;
use crate::rules::collection::Owner;
use crate::rules::write::{self as rules, Accepted, Part};
use crate::status::{ApiError, Result};
use crate::store::Transaction;
use crate::{builtin, names};

/// What every write says besides its body.
pub struct Write {
    pub registry: Arc<Registry>,
    pub resource: Arc<Resource>,
    pub namespace: String,
    pub validation: FieldValidation,
    pub dry_run: bool,
}

impl Write {
    pub fn create(&self, transaction: &mut Transaction, body: &[u8]) -> Result<Written> {
        let kind = &self.resource.kind;
        let mut object = rules::decode(kind, &self.namespace, None, parse_json(body)?)?;
        if object.metadata.name.is_empty() && !object.metadata.generate_name.is_empty() {
            object.metadata.name = self.generate_name(transaction, &object.metadata.generate_name)?;
        }
        let key = self.key(&object.metadata.name);
        if kind.namespaced {
            self.require_open_namespace(transaction, &key.name)?;
        }
        let accepted = rules::create(&self.resource, object, new_uid(), super::now(), self.validation)?;
        if transaction.get(&key)?.is_some() {
            return Err(ApiError::already_exists(kind, &key.name));
        }
        self.finish(transaction, None, accepted)
    }

    pub fn replace(
        &self,
        transaction: &mut Transaction,
        name: &str,
        part: Part,
        body: &[u8],
    ) -> Result<Written> {
        let sent = rules::decode(&self.resource.kind, &self.namespace, Some(name), parse_json(body)?)?;
        let old = self.stored(transaction, name)?;
        let sent = self.catch_up(transaction, part, sent, &old)?;
        rules::require_version(&self.resource, &sent)?;
        let accepted = rules::update(&self.resource, part, &old, sent, self.validation)?;
        self.finish(transaction, Some(&old), accepted)
    }

    pub fn patch(
        &self,
        transaction: &mut Transaction,
        name: &str,
        part: Part,
        format: PatchFormat,
        body: &[u8],
    ) -> Result<Written> {
        let old = self.stored(transaction, name)?;
        let patched = format.apply(old.to_value()?, parse_json(body)?)?;
        let sent = rules::decode(&self.resource.kind, &self.namespace, Some(name), patched)?;
        let accepted = rules::update(&self.resource, part, &old, sent, self.validation)?;
        self.finish(transaction, Some(&old), accepted)
    }

    fn finish(
        &self,
        transaction: &mut Transaction,
        old: Option<&Object>,
        accepted: Accepted,
    ) -> Result<Written> {
        let Accepted { object, mut warnings } = accepted;
        let owners = collector::owner_states(transaction, &self.registry, &object)?;
        if !object.is_terminating()
            && !owners.is_empty()
            && owners.iter().all(|owner| *owner == Owner::Absent)
        {
            warnings
                .push("metadata.ownerReferences: no such owner exists, so the object will be deleted".into());
        }
        let body = if self.dry_run {
            object.to_bytes()?
        } else {
            collector::save(transaction, &self.key(&object.metadata.name), old, object)?
        };
        Ok(Written { body, warnings })
    }

    /// Gives `sent` the stored version, if all that its writer has missed is forgiven.
    fn catch_up(
        &self,
        transaction: &Transaction,
        part: Part,
        mut sent: Object,
        old: &Object,
    ) -> Result<Object> {
        let forgives = self.resource.kind.forgives_missed_status && part == Part::Main;
        if forgives && transaction.missed_only_status(&sent, old)? {
            sent.metadata.resource_version.clone_from(&old.metadata.resource_version);
        }
        Ok(sent)
    }

    fn key(&self, name: &str) -> Key {
        self.resource.key(&self.namespace, name)
    }

    fn stored(&self, transaction: &Transaction, name: &str) -> Result<Object> {
        if let Some(object) = transaction.get(&self.key(name))? {
            return Ok(object);
        }
        if self.resource.kind.namespaced {
            self.require_namespace(transaction)?;
        }
        Err(ApiError::not_found(&self.resource.kind, name))
    }

    fn require_namespace(&self, transaction: &Transaction) -> Result<Object> {
        let namespace = transaction.get(&Key::of_namespace(&self.namespace))?;
        namespace.ok_or_else(|| ApiError::not_found(&builtin::namespaces().kind, &self.namespace))
    }

    fn require_open_namespace(&self, transaction: &Transaction, name: &str) -> Result<()> {
        if self.require_namespace(transaction)?.is_terminating() {
            return Err(ApiError::namespace_terminating(&self.resource.kind, name, &self.namespace));
        }
        Ok(())
    }

    fn generate_name(&self, transaction: &Transaction, prefix: &str) -> Result<String> {
        const ATTEMPTS: usize = 8;
        let mut random = fastrand::Rng::new();
        for _ in 0..ATTEMPTS {
            let name = names::generate(prefix, &mut random);
            if transaction.get(&self.key(&name))?.is_none() {
                return Ok(name);
            }
        }
        Err(ApiError::conflict(&self.resource.kind, prefix, "found no free name with this prefix; try again"))
    }
}

pub fn ensure_default_namespace(transaction: &mut Transaction) -> Result<()> {
    let key = Key::of_namespace(DEFAULT_NAMESPACE);
    if transaction.get(&key)?.is_some() {
        return Ok(());
    }
    let resource = builtin::namespaces();
    let object = rules::decode(&resource.kind, "", Some(DEFAULT_NAMESPACE), json!({}))?;
    let accepted = rules::create(&resource, object, new_uid(), super::now(), FieldValidation::Strict)?;
    collector::save(transaction, &key, None, accepted.object).map(drop)
}

fn new_uid() -> String {
    uuid::Uuid::new_v4().to_string()
}
