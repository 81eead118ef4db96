//! Create, replace, patch and apply. Each runs whole on the writer, so a patch never loses a race.

use std::sync::Arc;

use serde_json::json;

use super::{Written, collector};
use crate::object::{Key, Object, parse_json};
use crate::ownership::Operation;
use crate::patch::PatchFormat;
use crate::registry::{Registry, Resource};
use crate::rules::FieldValidation;
use crate::rules::apply::{Configuration, Intent};
use crate::rules::collection::Owner;
use crate::rules::write::{self as rules, Accepted, Part, Terms};
use crate::status::{ApiError, Result};
use crate::store::Transaction;
use crate::{builtin, names};

/// What every write says besides its body.
pub struct Write {
    pub registry: Arc<Registry>,
    pub resource: Arc<Resource>,
    pub namespace: String,
    pub manager: String,
    pub validation: FieldValidation,
    pub dry_run: bool,
}

impl Write {
    pub fn create(&self, transaction: &mut Transaction, body: &[u8]) -> Result<Written> {
        let mut object = rules::decode(&self.resource, &self.namespace, None, parse_json(body)?)?;
        if object.metadata.name.is_empty() && !object.metadata.generate_name.is_empty() {
            object.metadata.name = self.generate_name(transaction, &object.metadata.generate_name)?;
        }
        self.insert(transaction, object, &self.terms(Operation::Update))
    }

    pub fn replace(
        &self,
        transaction: &mut Transaction,
        name: &str,
        part: Part,
        body: &[u8],
    ) -> Result<Written> {
        let sent = rules::decode(&self.resource, &self.namespace, Some(name), parse_json(body)?)?;
        let old = self.stored(transaction, name)?;
        let sent = self.catch_up(transaction, part, sent, &old)?;
        rules::require_version(&self.resource, &sent)?;
        let accepted = rules::update(&self.resource, part, &old, sent, &self.terms(Operation::Update))?;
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
        let mut old = self.stored(transaction, name)?;
        // Only a JSON patch can look into the records. Every status write would pay to convert them.
        let spared = old.metadata.managed_fields.take_if(|_| format != PatchFormat::Json);
        let patched = format.apply(old.to_value()?, parse_json(body)?)?;
        old.metadata.managed_fields = old.metadata.managed_fields.or(spared);
        let sent = rules::decode(&self.resource, &self.namespace, Some(name), patched)?;
        rules::require_same_uid(&self.resource, &old, &sent)?;
        let terms = Terms { validation: self.validation.in_patch(), ..self.terms(Operation::Update) };
        let accepted = rules::update(&self.resource, part, &old, sent, &terms)?;
        self.finish(transaction, Some(&old), accepted)
    }

    /// Creates the object if it is absent, unless only its status is applied.
    pub fn apply(
        &self,
        transaction: &mut Transaction,
        name: &str,
        part: Part,
        force: bool,
        body: &[u8],
    ) -> Result<Written> {
        let (resource, terms) = (&self.resource, self.terms(Operation::Apply));
        let configuration = Configuration::read(resource, &self.namespace, name, parse_json(body)?)?;
        let old = match part {
            Part::Main => transaction.get(&self.key(name))?,
            Part::Status => Some(self.stored(transaction, name)?),
        };
        let Intent { mut object, warnings } =
            configuration.apply(resource, part, old.as_ref(), &terms, force)?;
        let mut outcome = match old {
            Some(old) => rules::require_same_uid(resource, &old, &object)
                .and_then(|()| rules::update(resource, part, &old, object, &terms))
                .and_then(|accepted| self.finish(transaction, Some(&old), accepted)),
            None if !object.metadata.uid.is_empty() => {
                let why = format!(
                    "uid mismatch: no object has the UID {}; remove it to create a new one",
                    object.metadata.uid
                );
                Err(ApiError::conflict(&resource.kind, name, &why))
            }
            None => {
                object.metadata.resource_version.clear();
                self.insert(transaction, object, &terms)
            }
        };
        match &mut outcome {
            Ok(written) => written.warnings.extend(warnings),
            Err(refusal) => refusal.warnings.extend(warnings),
        }
        outcome
    }

    fn terms(&self, operation: Operation) -> Terms {
        Terms { manager: self.manager.clone(), operation, now: super::now(), validation: self.validation }
    }

    fn insert(&self, transaction: &mut Transaction, object: Object, terms: &Terms) -> Result<Written> {
        let (kind, key) = (&self.resource.kind, self.key(&object.metadata.name));
        if kind.namespaced {
            self.require_open_namespace(transaction, &key.name)?;
        }
        let accepted = rules::create(&self.resource, object, new_uid(), terms)?;
        if transaction.get(&key)?.is_some() {
            return Err(ApiError::already_exists(kind, &key.name));
        }
        self.finish(transaction, None, accepted)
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
        Ok(Written { created: old.is_none(), body, warnings })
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
            // Those that it has read would undo who owns the status.
            sent.metadata.managed_fields = None;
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

/// The object of this name, which is made with nothing else in it if it is absent.
pub fn ensure(
    transaction: &mut Transaction,
    resource: &Resource,
    namespace: &str,
    name: &str,
) -> Result<Object> {
    let key = resource.key(namespace, name);
    if let Some(stored) = transaction.get(&key)? {
        return Ok(stored);
    }
    let object = rules::decode(resource, namespace, Some(name), json!({}))?;
    let terms = Terms {
        manager: "apiserver".into(),
        operation: Operation::Update,
        now: super::now(),
        validation: FieldValidation::Strict,
    };
    let accepted = rules::create(resource, object, new_uid(), &terms)?;
    collector::save(transaction, &key, None, accepted.object.clone()).map(|_| accepted.object)
}

fn new_uid() -> String {
    uuid::Uuid::new_v4().to_string()
}
