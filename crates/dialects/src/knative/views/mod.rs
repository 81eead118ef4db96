//! What Kubernetes' tools are shown beyond the objects themselves.

mod columns;
mod glossary;
mod running;
mod schemas;

pub use columns::columns;
pub use running::RevisionView;
pub use schemas::schema;
