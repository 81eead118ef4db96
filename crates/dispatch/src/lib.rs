//! Gets each request to an instance: one queue per workload, and as many instances as shorten its wait.
//!
//! `scheduler` decides, `queue` and `lifecycle` act, `frames` talks to workers, `http` to containers,
//! and a [`Backend`] makes the instances. `capacity` shares one machine among all the queues.

pub mod autoscaler;
mod backend;
mod body;
mod builder;
mod capacity;
mod deadline;
mod dispatcher;
mod engine;
pub mod frames;
pub mod headers;
mod health;
mod http;
mod itinerary;
mod lifecycle;
mod link;
pub mod probe;
mod queue;
pub mod relay;
mod scheduler;
mod specialize;
mod stats;
mod tcp;
mod terms;
mod upgrade;
mod usage;

pub use backend::{Backend, Dialer, HttpServer, Instance, Launch, OnSetback, Process, Transport};
pub use body::{BoxError, ResponseBody};
pub use builder::{Builder, UNPULLED};
pub use capacity::{Bounds, DEFAULT_MAX_WAITING, Memory};
pub use dispatcher::{Dispatcher, Endpoint};
pub use engine::{Engine, OnDelay};
pub use itinerary::{Departure, Itinerary, Stages};
pub use link::SentTo;
pub use specialize::{Unspecialized, specialize};
pub use tcp::TcpDialer;
pub use terms::{Duty, Terms};
pub use upgrade::{UpgradeOffer, Uplink, read_chunk};
