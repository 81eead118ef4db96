//! As much of a stored object as plans need.

use hearth_model::ObjectRef;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::knative::names::{CONFIGURATION_GENERATION, CONFIGURATION_UID};
use crate::knative::status::{State, Status};
use crate::knative::{CONFIGURATIONS, REVISIONS, TrafficTarget};
use crate::kubernetes::{Metadata, Packed};
use crate::status::READY;

pub(super) type Texts = Map<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub metadata: Metadata,
    pub is_terminating: bool,
    pub(super) labels: Texts,
    pub(super) annotations: Texts,
    pub(super) controller: Option<Controller>,
    pub(super) status: Status,
    /// `spec.template.metadata.name`, or empty.
    pub(super) template_name: String,
    pub(super) traffic: Vec<TrafficTarget>,
    spec: Packed,
}

/// The owner that is in charge of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(super) struct Controller {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Object {
    pub fn of(metadata: &Metadata, stored: &Value) -> Self {
        let (head, spec) = (&stored["metadata"], &stored["spec"]);
        let texts = |key: &str| head[key].as_object().cloned().unwrap_or_default();
        let mut owners = head["ownerReferences"].as_array().into_iter().flatten();
        let mut status = Status::of(stored);
        // The rest changes whenever the Revision scales, and is nothing to its relatives.
        if &*metadata.name.resource == REVISIONS {
            status.fields.clear();
            status.conditions.retain(|condition| condition.kind == READY);
        }
        Self {
            metadata: metadata.clone(),
            is_terminating: head["deletionTimestamp"].is_string(),
            labels: texts("labels"),
            annotations: texts("annotations"),
            controller: owners
                .find(|it| it["controller"] == true)
                .and_then(|it| Deserialize::deserialize(it).ok()),
            status,
            template_name: spec["template"]["metadata"]["name"].as_str().unwrap_or_default().to_owned(),
            traffic: Deserialize::deserialize(&spec["traffic"]).unwrap_or_default(),
            spec: Packed::of(spec),
        }
    }

    /// Takes a later version, and returns whether it differs in more than its number.
    pub fn update(&mut self, later: Self) -> bool {
        self.metadata.resource_version.clone_from(&later.metadata.resource_version);
        let has_changed = *self != later;
        *self = later;
        has_changed
    }

    pub(super) fn name(&self) -> &str {
        &self.metadata.name.name
    }

    /// An object of the same namespace.
    pub(super) fn neighbour(&self, resource: &str, name: &str) -> ObjectRef {
        ObjectRef::new(resource, &self.metadata.name.namespace, name)
    }

    pub(super) fn spec(&self) -> Value {
        self.spec.unpack()
    }

    /// With nothing but what templates can use of its metadata.
    pub(super) fn head(&self) -> Value {
        let ObjectRef { namespace, name, .. } = &self.metadata.name;
        json!({"metadata": {
            "name": name, "namespace": namespace, "labels": self.labels, "annotations": self.annotations,
        }})
    }

    pub(super) fn label(&self, key: &str) -> &str {
        self.labels.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn annotation(&self, key: &str) -> &str {
        self.annotations.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn status_text(&self, field: &str) -> &str {
        self.status.field(field).as_str().unwrap_or_default()
    }

    /// What an earlier plan put into `status.annotations`, to outlast a restart.
    pub(super) fn note(&self, key: &str) -> &str {
        self.status.field("annotations")[key].as_str().unwrap_or_default()
    }

    /// `None` until the status speaks of the present spec.
    pub(super) fn ready(&self) -> Option<&State> {
        self.status.ready_at(self.metadata.generation)
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready().is_some_and(State::is_true)
    }

    pub(super) fn is_controlled_by(&self, owner: &Self) -> bool {
        self.controller.as_ref().is_some_and(|it| it.uid == owner.metadata.uid)
    }

    /// Whether it is being deleted, or is about to follow an earlier owner of the same name as `parent`.
    pub(super) fn is_leaving(&self, parent: &Self, parent_kind: &str) -> bool {
        let is_namesake = |it: &Controller| it.kind == parent_kind && it.name == parent.name();
        self.is_terminating
            || (!self.is_controlled_by(parent) && self.controller.as_ref().is_some_and(is_namesake))
    }

    /// Of a Revision.
    pub(super) fn configuration(&self) -> Option<ObjectRef> {
        let owner = self.controller.as_ref().filter(|it| it.kind == "Configuration")?;
        Some(self.neighbour(CONFIGURATIONS, &owner.name))
    }

    /// The generation that this Revision was made for. One that was imported has another's in its label.
    pub(super) fn generation_of(&self, configuration: &Self) -> Option<i64> {
        let is_made = self.is_controlled_by(configuration)
            && self.label(CONFIGURATION_UID) == configuration.metadata.uid;
        self.label(CONFIGURATION_GENERATION).parse().ok().filter(|_| is_made)
    }
}

/// For `status.annotations`. Those that are empty are left out.
pub(super) fn notes<const N: usize>(entries: [(&str, String); N]) -> (&'static str, Value) {
    let kept: Texts = entries
        .into_iter()
        .filter(|(_, it)| !it.is_empty())
        .map(|(key, it)| (key.into(), it.into()))
        .collect();
    ("annotations", (!kept.is_empty()).then_some(kept).into())
}
