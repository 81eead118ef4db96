//! What Kubernetes' tools and Kubeless's clients are shown beyond the objects themselves.

mod columns;
mod glossary;
mod running;
mod schemas;

pub use columns::columns;
pub use running::FunctionView;
pub use schemas::schema;
