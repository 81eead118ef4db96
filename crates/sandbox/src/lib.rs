//! Sandboxes made by direct system calls: namespaces, cgroups, seccomp and Landlock.
//!
//! The server stays on the host and asks a [`Keeper`], a separate process, for all that needs
//! privileges or a single thread. The keeper holds no state: what it makes comes back as descriptors,
//! and lives as long as they do. This is the only crate with `unsafe`, and all of it is in `sys`.

mod cgroup;
mod child;
mod client;
mod confinement;
mod container;
mod error;
mod keeper;
mod lane;
mod protocol;
mod sys;

pub use cgroup::{Cgroup, Cgroups, Controller, MemoryGroup};
pub use child::{Child, Exit};
pub use client::{Cell, Keeper, Launch, Network, NetworkSockets, Root, Template};
pub use confinement::{Access, landlock_is_available};
pub use container::{
    Berth, ContainerSpec, Id, Identity, Invocation, Memory, NotStarted, Started, VolumeMount,
};
pub use error::Error;
pub use keeper::become_keeper_if_asked;
pub use protocol::{Bind, Isolation, NetworkSpec, Place, RootSpec};
pub use sys::set_batch_scheduling;

/// The user and group that code runs as. Distributions assign it to nobody.
pub const SANDBOX_ID: u32 = 65530;

/// Read-only folders that each [`Cell`] has of its own, and that can be filled after its process starts.
pub const PRIVATE_FOLDERS: [&str; 5] = ["/userfunc", "/kubeless", "/secrets", "/configs", "/etc/podinfo"];
