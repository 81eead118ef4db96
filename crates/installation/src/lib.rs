//! What hearth puts on a cluster and keeps there.
//!
//! The Helm chart in `chart/` is the source of every manifest. [`manifests`] renders it, `setup` applies
//! and removes the result, and `controller` is what the controller does to keep the installation working.

mod api;
mod callers;
mod chart;
pub mod controller;
mod definitions;
mod error;
mod pruning;
mod setup;
mod values;

pub use chart::{Abilities, manifests, to_yaml};
pub use definitions::{Definition, PrinterColumn, definitions_template};
pub use error::Error;
pub use pruning::InstalledDefinitions;
pub use setup::{Installed, Progress, abilities, find, install, uninstall};
pub use values::Values;

pub const DEFAULT_NAMESPACE: &str = "hearth-system";

/// The name of the controller's Deployment, Service and Lease.
const CONTROLLER: &str = "hearth-controller";
