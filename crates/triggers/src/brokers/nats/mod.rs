//! NATS, with and without JetStream.

mod api;
mod convert;
pub mod jetstream;
pub mod queue;
mod session;

pub use api::Wanted;
