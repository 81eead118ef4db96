//! Knative Serving's API, `serving.knative.dev`.

mod admission;
mod defaults;
pub mod domain_claim;
mod kinds;
mod lowering;
pub mod names;
pub mod old_forms;
pub mod plans;
mod request_log;
pub mod revision_status;
mod settings;
pub mod status;
#[cfg(test)]
mod tests;
pub mod views;
mod wording;

pub(crate) use admission::admit_manifest;
pub use admission::{admit, read};
pub use domain_claim::DOMAIN_CLAIMS;
pub use kinds::domain_mapping::{DomainMapping, Reference, Tls};
pub use kinds::revision::{Revision, RevisionSpec, Scaler, Scaling};
pub use kinds::route::{Routing, TrafficTarget};
pub use kinds::{CONFIGURATIONS, DOMAIN_MAPPINGS, Declared, GROUP, KINDS, REVISIONS, ROUTES, SERVICES};
pub use lowering::Runnable;
pub use request_log::{RequestLogTemplate, request_format};
pub use settings::{
    Collection, Component, Domain, LogLevel, NameTemplate, SETTINGS_NAMESPACE, SecureDefaults, Settings,
};
pub use wording::refusal;

pub use crate::kubernetes::containers::{
    Container, Exec, Grpc, Header, HttpGet, Port, Probe, ProbePort, TcpSocket,
};
