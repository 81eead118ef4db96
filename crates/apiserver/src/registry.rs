//! The kinds that one server serves.

use std::sync::Arc;

use crate::builtin;
use crate::configured::{self, Configured};
use crate::kind::Kind;
use crate::object::{Key, NAMESPACES, OwnerReference};
use crate::store::OpenError;

/// A kind, with the behaviour that only built-in ones can have.
pub struct Resource {
    pub kind: Kind,
    /// Built-in kinds take strategic merge patches and unversioned updates, and have no generation.
    pub built_in: bool,
    /// What a field selector may name besides `metadata.name` and `metadata.namespace`.
    pub selectable_fields: &'static [&'static str],
}

impl Resource {
    pub fn custom(kind: Kind) -> Self {
        Self { kind, built_in: false, selectable_fields: &[] }
    }

    pub fn is_namespace(&self) -> bool {
        self.kind.group.is_empty() && self.kind.plural == NAMESPACES
    }

    pub fn key(&self, namespace: &str, name: &str) -> Key {
        Key { resource: self.kind.resource_name(), namespace: namespace.into(), name: name.into() }
    }
}

/// In the order of registration, which decides between groups that share a plural.
pub struct Registry(Vec<Arc<Resource>>);

impl Registry {
    pub fn new(kinds: Vec<Kind>, programs: &[Arc<dyn Configured>]) -> Result<Self, OpenError> {
        let mut resources = builtin::resources();
        for program in programs {
            resources = resources.into_iter().map(|it| configured::judging(it, program)).collect();
        }
        for kind in kinds {
            let name = kind.resource_name();
            if resources.iter().any(|resource| resource.kind.resource_name() == name) {
                return Err(OpenError::DuplicateKind(name));
            }
            resources.push(Resource::custom(kind));
        }
        Ok(Self(resources.into_iter().map(Arc::new).collect()))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.0.iter()
    }

    pub fn in_version(&self, group: &str, version: &str) -> impl Iterator<Item = &Arc<Resource>> {
        self.all().filter(move |resource| resource.kind.group == group && resource.kind.version == version)
    }

    /// Where the owner of an object in `namespace` would be stored, if its kind is stored.
    pub fn owner_key(&self, owner: &OwnerReference, namespace: &str) -> Option<Key> {
        let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
        let resource = self.all().find(|it| it.kind.group == group && it.kind.kind == owner.kind)?;
        match (resource.kind.namespaced, namespace) {
            _ if resource.live_kind().is_some() => None,
            (true, "") => None,
            (true, _) => Some(resource.key(namespace, &owner.name)),
            (false, _) => Some(resource.key("", &owner.name)),
        }
    }
}
