//! What Kubernetes' tools and Fission's CLI are shown beyond the objects themselves.

mod columns;
mod glossary;
mod running;
mod schemas;

pub use columns::columns;
pub use running::{EnvironmentView, FunctionView, INSTALL_NAMESPACE, own_deployments, services};
pub use schemas::schema;
