//! Containers that run images of their own, and the pods that they make up.

pub(crate) mod check;
pub(crate) mod container;
mod facts;
mod images;
mod lowering;
mod probes;
pub(crate) mod volume;

pub use container::{Container, Exec, Grpc, Header, HttpGet, Port, Probe, ProbePort, TcpSocket};
pub(crate) use facts::{PodFacts, check_field_path, check_resource, check_variable_field};
pub use images::{PinnedImages, Supply, WantedImage};
pub(crate) use lowering::{PodPlan, configs_of};
