//! From Kubeless's objects to the model.

mod build;
mod ingress;
mod phases;
mod pool;
mod routes;
mod service;
mod target;
mod templates;
mod version;

pub use routes::{ServiceRoute, function_routes, invocation_path, trigger_route};
pub use service::{Backends, Labelled, add_service_failure, gateway_addresses};
pub use target::unavailable_target;
pub use version::Version;
