//! Knative Serving's API, `serving.knative.dev`.

mod admission;
mod defaults;
pub mod dormant;
mod kinds;
pub mod names;
pub mod old_forms;
mod settings;
#[cfg(test)]
mod tests;
pub mod views;
mod wording;

pub(crate) use admission::admit_manifest;
pub use admission::{admit, read};
pub use kinds::container::{Container, Exec, Grpc, Header, HttpGet, Port, Probe, ProbePort, TcpSocket};
pub use kinds::domain_mapping::{DomainMapping, Reference, Tls};
pub use kinds::revision::{Revision, RevisionSpec, Scaler, Scaling};
pub use kinds::route::{Routing, TrafficTarget};
pub use kinds::{Declared, GROUP, KINDS};
pub use settings::{Collection, Domain, HostTemplate, Settings};
pub use wording::refusal;
