//! What is known of the objects that Fission's kinds are decided from.

use std::collections::HashMap;
use std::sync::Arc;

use hearth_dialects::Place;
use hearth_dialects::fission::{
    self, CANARY_CONFIGS, Canary, ENVIRONMENTS, Environment, FUNCTIONS, Function, HTTP_TRIGGERS, HttpTrigger,
    PACKAGES, Package,
};
use hearth_dialects::kubernetes::{CLAIMS, CONFIG_MAPS, Config, Configs, Metadata, PinnedImages, SECRETS};
use hearth_dialects::status::{Input, Verdict};
use hearth_model::{Digest, Language, ObjectRef, Restrictions};
use serde_json::Value;

use crate::Seal;

#[derive(Default)]
pub struct Objects {
    pub place: Place,
    pub languages: Vec<Language>,
    pub cross_namespace_references: bool,
    pub restrictions: Restrictions,
    pub seal: Seal,
    pub environments: HashMap<ObjectRef, Object<Arc<Environment>>>,
    pub packages: HashMap<ObjectRef, Object<Package>>,
    pub functions: HashMap<ObjectRef, Object<Arc<Function>>>,
    pub triggers: HashMap<ObjectRef, Object<HttpTrigger>>,
    pub event_triggers: HashMap<ObjectRef, Object<fission::EventTrigger>>,
    pub canaries: HashMap<ObjectRef, Object<Canary>>,
    pub configs: Configs,
    /// The code that each Package stands for. One that is being fetched or built may have none.
    pub artifacts: HashMap<ObjectRef, Digest>,
    /// Of each Function, Environment and builder that runs any.
    pub images: HashMap<ObjectRef, Result<PinnedImages, Verdict>>,
    /// What each Environment, Package and Function last offered to those that refer to it.
    pub offers: HashMap<ObjectRef, Offer>,
}

pub struct Object<S> {
    /// As of the last change to the spec, so that a status write changes nothing that is derived from it.
    pub metadata: Metadata,
    pub spec: Result<S, Verdict>,
}

/// Whether an object can be used. A Function can while any version of it serves.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub verdict: Verdict,
    /// What a dependant that repeats the verdict has thereby relied on.
    pub inputs: Vec<Input>,
}

impl From<Verdict> for Offer {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, inputs: Vec::new() }
    }
}

impl Objects {
    /// Returns whether anything changed that matters to the object's dependants.
    pub fn insert(&mut self, metadata: &Metadata, object: &Value) -> bool {
        let resource = &*metadata.name.resource;
        if [SECRETS, CONFIG_MAPS, CLAIMS].contains(&resource) {
            self.configs.insert(metadata.name.clone(), Config::of(resource, object));
            return true;
        }
        if !resource.ends_with(fission::GROUP) {
            return false;
        }
        let (metadata, object) = (metadata.clone(), &mut object.clone());
        match resource {
            ENVIRONMENTS => {
                let spec = fission::read_environment(object, &self.languages, &self.place).map(Arc::new);
                replace(&mut self.environments, metadata, spec)
            }
            PACKAGES => replace(&mut self.packages, metadata, fission::read_package(object)),
            FUNCTIONS => replace(
                &mut self.functions,
                metadata,
                fission::read_function(object, &self.place).map(Arc::new),
            ),
            HTTP_TRIGGERS => {
                replace(&mut self.triggers, metadata, fission::read_trigger(object, &self.place))
            }
            resource if fission::EVENT_TRIGGERS.contains(&resource) => {
                let spec = fission::read_event_trigger(resource, object);
                replace(&mut self.event_triggers, metadata, spec)
            }
            CANARY_CONFIGS => replace(&mut self.canaries, metadata, fission::read_canary(object)),
            _ => false,
        }
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.environments.remove(name);
        self.packages.remove(name);
        self.functions.remove(name);
        self.triggers.remove(name);
        self.event_triggers.remove(name);
        self.canaries.remove(name);
        self.configs.remove(name);
        self.artifacts.remove(name);
        self.images.remove(name);
        self.offers.remove(name);
    }

    pub fn may_refer(&self, from: &ObjectRef, to: &ObjectRef) -> bool {
        self.cross_namespace_references || from.namespace == to.namespace
    }

    /// Empty for an owner that runs none.
    pub fn images_of(&self, owner: &ObjectRef) -> Result<PinnedImages, Verdict> {
        self.images.get(owner).cloned().unwrap_or(Ok(PinnedImages::new()))
    }

    /// The objects as they are now, each once.
    pub fn inputs(&self, mut names: Vec<ObjectRef>) -> Vec<Input> {
        names.sort();
        names.dedup();
        names.iter().map(|name| self.input(name).unwrap_or_else(|| Input::missing(name))).collect()
    }

    fn input(&self, name: &ObjectRef) -> Option<Input> {
        Some(match &*name.resource {
            ENVIRONMENTS => self.environments.get(name)?.metadata.as_input(),
            PACKAGES => self.packages.get(name)?.metadata.as_input(),
            FUNCTIONS => self.functions.get(name)?.metadata.as_input(),
            HTTP_TRIGGERS => self.triggers.get(name)?.metadata.as_input(),
            _ => Input::at_resource_version(name, &self.configs.get(name)?.resource_version),
        })
    }
}

fn replace<S: PartialEq>(
    objects: &mut HashMap<ObjectRef, Object<S>>,
    metadata: Metadata,
    spec: Result<S, Verdict>,
) -> bool {
    // An annotation can change what was read without changing the generation.
    let is_same = |known: &Object<S>| known.metadata.generation == metadata.generation && known.spec == spec;
    let changed = !objects.get(&metadata.name).is_some_and(is_same);
    if changed {
        objects.insert(metadata.name.clone(), Object { metadata, spec });
    }
    changed
}
