//! Gets each request to an instance: one queue per workload, and as many instances as shorten its wait.
//!
//! `scheduler` decides, `queue` and `lifecycle` act, `frames` talks to workers, and a [`Backend`]
//! makes the instances.

pub mod autoscaler;
mod backend;
mod body;
mod builder;
mod dispatcher;
pub mod frames;
mod health;
mod lifecycle;
pub mod probe;
mod queue;
mod scheduler;
mod stats;
mod upgrade;
mod usage;

pub use backend::{Backend, Dialer, HttpServer, Instance, Launch, Process, Transport};
pub use body::{BoxError, ResponseBody};
pub use builder::Builder;
pub use dispatcher::{Dispatcher, Endpoint};
pub use upgrade::{UpgradeOffer, Uplink};
