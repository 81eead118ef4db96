//! hearth's side of the worker protocol, which `docs/worker-protocol.md` defines.

mod channel;
mod codec;
mod download;
mod driver;
mod exchange;
mod head;
mod link;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod upload;

pub use channel::{Channel, HandshakeError, Load, Loaded, WorkerEnds};
pub(crate) use download::Download;
pub(crate) use driver::{Driver, End, Event};
pub(crate) use link::Link;
