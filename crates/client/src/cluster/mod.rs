//! A cluster that hearth is installed on, and the way to its pods.

mod forward;
mod installation;
mod kubeconfig;
mod public_url;

pub(crate) use forward::{Forward, Part};
pub(crate) use installation::Installation;
pub use kubeconfig::Cluster;
pub(crate) use public_url::PublicUrl;
