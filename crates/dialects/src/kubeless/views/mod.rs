//! What Kubernetes' tools and Kubeless's clients are shown beyond the objects themselves.

mod columns;
mod glossary;
mod schemas;

pub use columns::columns;
pub use schemas::schema;
