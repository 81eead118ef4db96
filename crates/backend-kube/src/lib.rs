//! Instances and builds as pods of a cluster: the controller's side.
//!
//! `state` holds all that is wanted and known, and decides. `hub` talks to gateways and agents, and `api`
//! to Kubernetes. `pods` makes manifests and `explain` words, both purely.

mod api;
mod builds;
mod cluster;
mod engine;
mod explain;
mod hub;
mod pods;
mod seen;
mod settings;
mod state;

pub use cluster::Cluster;
pub(crate) use pods::DeploymentName;
pub use settings::{AgentSettings, Settings};
