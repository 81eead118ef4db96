//! What is known of the objects that Kubeless's kinds are decided from.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hearth_dialects::Place;
use hearth_dialects::kubeless::{
    self, EVENT_TRIGGERS, EventTrigger, FUNCTIONS, Function, HTTP_TRIGGERS, HttpTrigger, Settings,
};
use hearth_dialects::kubernetes::{Configs, Metadata, Packed};
use hearth_dialects::status::Input;
use hearth_model::{Digest, Language, ObjectRef, Restrictions};
use serde_json::{Value, json};

use crate::objects::{self, Object, observe_config, put, replace};
use crate::rollouts::Offer;
use crate::{Control, Seal};

#[derive(Default)]
pub struct Objects {
    pub place: Place,
    pub settings: Arc<Settings>,
    pub languages: Vec<Language>,
    pub restrictions: Restrictions,
    pub seal: Seal,
    pub functions: HashMap<ObjectRef, Object<Function>>,
    /// Of each Function. A change to them changes no generation.
    pub labels: BTreeMap<ObjectRef, BTreeMap<String, String>>,
    pub triggers: HashMap<ObjectRef, Object<HttpTrigger>>,
    /// What stays in force of those that cannot be read.
    pub shut_triggers: HashMap<ObjectRef, HttpTrigger>,
    pub event_triggers: HashMap<ObjectRef, Object<EventTrigger>>,
    pub configs: Configs,
    /// What each Function last offered to its triggers.
    pub offers: HashMap<ObjectRef, Offer>,
    /// Each Function's [`edition`], and its text, to be read again when the settings change.
    manifests: HashMap<ObjectRef, (Digest, Packed)>,
}

/// Changes whenever something does that is read of a Function.
fn edition(object: &Value) -> Digest {
    let parts = ["uid", "generation", "labels", "annotations"].map(|part| &object["metadata"][part]);
    Digest::of(json!(parts).to_string().as_bytes())
}

impl Objects {
    pub fn new(control: &Control) -> Self {
        Self {
            place: control.place(),
            settings: control.kubeless_settings.borrow().clone(),
            languages: control.languages.clone(),
            restrictions: control.engine.restrictions(),
            seal: control.seal.clone(),
            ..Self::default()
        }
    }

    /// Returns whether anything changed that matters to the object's dependants.
    pub fn insert(&mut self, metadata: &Metadata, object: &Value) -> bool {
        match &*metadata.name.resource {
            FUNCTIONS => {
                let edition = edition(object);
                // It may hold megabytes of code, which a status write must not have decoded again.
                if self.manifests.get(&metadata.name).is_some_and(|(known, _)| *known == edition) {
                    return false;
                }
                let manifest =
                    ["apiVersion", "kind", "metadata", "spec"].map(|part| (part, object[part].clone()));
                let manifest = Value::from_iter(manifest);
                self.manifests.insert(metadata.name.clone(), (edition, Packed::of(&manifest)));
                self.read_function(manifest)
            }
            HTTP_TRIGGERS => {
                let spec = kubeless::read_trigger(&mut object.clone(), &self.place);
                let shut =
                    spec.as_ref().err().and_then(|why| kubeless::shut_trigger(object, &self.place, why));
                put(&mut self.shut_triggers, &metadata.name, shut)
                    | replace(&mut self.triggers, metadata.clone(), spec)
            }
            resource if EVENT_TRIGGERS.contains(&resource) => {
                let spec = kubeless::read_event_trigger(resource, &mut object.clone());
                replace(&mut self.event_triggers, metadata.clone(), spec)
            }
            _ => observe_config(&mut self.configs, &metadata.name, object),
        }
    }

    /// Returns whether the Function is new, or has other labels than before.
    pub fn relabel(&mut self, function: &ObjectRef, object: &Value) -> bool {
        let labels: BTreeMap<_, _> =
            serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
        self.labels.insert(function.clone(), labels.clone()) != Some(labels)
    }

    /// Returns the Functions that mean something else by these settings.
    pub fn read_by(&mut self, settings: Arc<Settings>) -> Vec<ObjectRef> {
        self.settings = settings;
        let manifests = std::mem::take(&mut self.manifests);
        let changed = manifests.iter().filter(|(_, (_, manifest))| self.read_function(manifest.unpack()));
        let changed = changed.map(|(name, _)| name.clone()).collect();
        self.manifests = manifests;
        changed
    }

    fn read_function(&mut self, mut manifest: Value) -> bool {
        let metadata = Metadata::of(FUNCTIONS, &manifest);
        let spec = match self.settings.watches(&metadata.name.namespace) {
            true => kubeless::read_function(&mut manifest, &self.settings, &self.languages),
            false => Err(kubeless::code_status::unwatched(&metadata.name.namespace)),
        };
        replace(&mut self.functions, metadata, spec)
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.functions.remove(name);
        self.labels.remove(name);
        self.triggers.remove(name);
        self.shut_triggers.remove(name);
        self.event_triggers.remove(name);
        self.configs.remove(name);
        self.offers.remove(name);
        self.manifests.remove(name);
    }

    /// Of the Functions and the triggers.
    pub fn names(&self) -> impl Iterator<Item = &ObjectRef> {
        self.functions.keys().chain(self.triggers.keys()).chain(self.event_triggers.keys())
    }

    pub fn inputs(&self, names: Vec<ObjectRef>) -> Vec<Input> {
        objects::inputs(names, |name| {
            Some(match &*name.resource {
                FUNCTIONS => self.functions.get(name)?.metadata.as_input(),
                HTTP_TRIGGERS => self.triggers.get(name)?.metadata.as_input(),
                _ => Input::at_resource_version(name, &self.configs.get(name)?.resource_version),
            })
        })
    }
}
