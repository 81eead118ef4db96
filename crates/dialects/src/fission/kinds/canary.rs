use std::time::Duration;

use hearth_model::ObjectRef;
use serde::Deserialize;

use super::{FUNCTIONS, HTTP_TRIGGERS};
use crate::shape::Shape::{Count, Text};
use crate::shape::{Field, field};

pub(crate) const SPEC: &[Field] = &[
    field("trigger", Text),
    field("newfunction", Text),
    field("oldfunction", Text),
    field("weightincrement", Count),
    field("duration", Text),
    field("failurethreshold", Count),
    field("failureType", Text),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CanarySpec {
    pub trigger: String,
    pub newfunction: String,
    pub oldfunction: String,
    pub weightincrement: u64,
    pub duration: String,
    pub failurethreshold: u64,
    pub failure_type: String,
}

/// A CanaryConfig that can be carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Canary {
    pub(crate) trigger: String,
    pub(crate) new_function: String,
    pub(crate) old_function: String,
    pub(crate) increment: u64,
    pub interval: Duration,
    /// The percentage of failed replies that is still tolerated.
    pub(crate) threshold: u64,
    /// Whether the new function is to [replace](crate::fission::promotion) the old one in the end.
    pub promotes: bool,
}

impl Canary {
    pub fn trigger(&self, name: &ObjectRef) -> ObjectRef {
        ObjectRef::new(HTTP_TRIGGERS, &name.namespace, &self.trigger)
    }

    pub fn new_function(&self, name: &ObjectRef) -> ObjectRef {
        ObjectRef::new(FUNCTIONS, &name.namespace, &self.new_function)
    }

    pub fn old_function(&self, name: &ObjectRef) -> ObjectRef {
        ObjectRef::new(FUNCTIONS, &name.namespace, &self.old_function)
    }
}
