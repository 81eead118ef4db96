//! From Fission's objects to the model.

mod build;
mod files;
mod ingress;
mod pod;
mod pool;
mod routes;
mod scaling;
mod target;
mod templates;
mod version;

pub use build::check_builder;
pub use ingress::{TRIGGER_LABEL, trigger_addresses};
pub use pool::{pod_pool, pool};
pub use routes::{invocation_route, trigger_route};
pub use scaling::policy;
pub use target::unavailable_target;
pub use templates::builder_pool;
pub use version::Version;
