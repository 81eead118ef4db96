//! The objects that plans are made from, and which refers to which.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use hearth_dialects::knative::Settings;
use hearth_dialects::knative::plans::{self, Object, Objects};
use hearth_model::ObjectRef;

use crate::dependencies::Dependencies;

#[derive(Default)]
pub struct Known {
    objects: HashMap<ObjectRef, Object>,
    links: Dependencies,
}

impl Known {
    /// Returns whether anything has changed that could matter to another object.
    pub fn insert(&mut self, object: Object) -> bool {
        match self.objects.entry(object.metadata.name.clone()) {
            Entry::Occupied(mut known) => return known.get_mut().update(object),
            Entry::Vacant(place) => place.insert(object),
        };
        true
    }

    /// Works out the object's references anew.
    pub fn link(&mut self, name: &ObjectRef, settings: &Settings) {
        let references = self.objects.get(name).map(|object| plans::references(object, settings));
        self.links.set(name, references.unwrap_or_default());
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.objects.remove(name);
        self.links.set(name, Vec::new());
    }

    pub fn names(&self) -> Vec<ObjectRef> {
        self.objects.keys().cloned().collect()
    }

    pub fn references(&self, name: &ObjectRef) -> &[ObjectRef] {
        self.links.needs(name)
    }

    pub fn dependants(&self, name: &ObjectRef) -> impl Iterator<Item = &ObjectRef> {
        self.links.dependants(name)
    }
}

impl Objects for Known {
    fn get(&self, name: &ObjectRef) -> Option<&Object> {
        self.objects.get(name)
    }

    fn referrers(&self, name: &ObjectRef, resource: &str) -> Vec<&Object> {
        self.dependants(name).filter(|it| &*it.resource == resource).filter_map(|it| self.get(it)).collect()
    }
}
