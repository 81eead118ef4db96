//! What is known of the objects that Fission's kinds are decided from.

use std::collections::HashMap;
use std::sync::Arc;

use hearth_dialects::Place;
use hearth_dialects::fission::{
    self, CANARY_CONFIGS, Canary, ENVIRONMENTS, Environment, FUNCTIONS, Function, HTTP_TRIGGERS, HttpTrigger,
    PACKAGES, Package,
};
use hearth_dialects::kubernetes::{Configs, Metadata, PinnedImages};
use hearth_dialects::status::{Input, Verdict};
use hearth_model::{Digest, Language, ObjectRef, Restrictions};
use serde_json::Value;

use crate::Seal;
use crate::objects::{self, Object, observe_config, put, replace};
use crate::rollouts::Offer;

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
    /// What stays in force of those that cannot be read.
    pub shut_triggers: HashMap<ObjectRef, HttpTrigger>,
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

impl Objects {
    /// Returns whether anything changed that matters to the object's dependants.
    pub fn insert(&mut self, metadata: &Metadata, object: &Value) -> bool {
        let resource = &*metadata.name.resource;
        if observe_config(&mut self.configs, &metadata.name, object) {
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
                let spec = fission::read_trigger(object, &self.place);
                let shut =
                    spec.as_ref().err().and_then(|why| fission::shut_trigger(object, &self.place, why));
                put(&mut self.shut_triggers, &metadata.name, shut)
                    | replace(&mut self.triggers, metadata, spec)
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
        self.shut_triggers.remove(name);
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

    pub fn inputs(&self, names: Vec<ObjectRef>) -> Vec<Input> {
        objects::inputs(names, |name| self.input(name))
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
