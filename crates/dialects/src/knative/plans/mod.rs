//! What to do about a Service, a Configuration, a Route or a DomainMapping, given the objects as they are.
//!
//! A plan is made afresh whenever one of them changes, and asks for nothing once all is as it should be.

mod collection;
pub mod configuration;
mod core_services;
pub mod domain_mapping;
mod exposure;
mod hosts;
mod object;
mod rollout;
pub mod route;
pub mod routing_state;
pub mod service;
#[cfg(test)]
mod tests;
mod traffic;
mod writes;

pub use core_services::CoreServices;
use hearth_model::ObjectRef;
use jiff::Timestamp;
pub use object::Object;
pub use writes::{Refusal, Write};

use super::{CONFIGURATIONS, DOMAIN_MAPPINGS, REVISIONS, ROUTES, SERVICES, Settings};
pub use crate::kubernetes::cluster::CORE_SERVICES;

pub trait Objects {
    fn get(&self, name: &ObjectRef) -> Option<&Object>;

    /// The objects of one resource that have `name` among their [`references`].
    fn referrers(&self, name: &ObjectRef, resource: &str) -> Vec<&Object>;
}

/// All that a plan may look at.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub objects: &'a dyn Objects,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// A write of the object's last plan that has failed.
    pub refusal: Option<&'a Refusal>,
}

impl Scene<'_> {
    fn refusal_of(&self, object: &ObjectRef) -> Option<&str> {
        self.refusal.filter(|it| it.object == *object).map(|it| it.cause.as_str())
    }
}

/// The objects that this one speaks of, whether or not they exist.
pub fn references(object: &Object, settings: &Settings) -> Vec<ObjectRef> {
    match &*object.metadata.name.resource {
        SERVICES => service::children(object).into(),
        CONFIGURATIONS => configuration::references(object),
        REVISIONS => Vec::from_iter(object.configuration()),
        ROUTES => route::references(object, settings),
        DOMAIN_MAPPINGS => domain_mapping::references(object),
        _ => Vec::new(),
    }
}
