//! What the controller, the gateways and the agents of a cluster say to each other.
//!
//! Releases of different age talk during an upgrade. So a new field has a default, no field changes its
//! meaning, and a message that the reader does not know is skipped.

pub mod agent;
pub mod claim;
pub mod gateway;
mod guarded;
mod hello;
mod line;
pub mod pod;
mod signer;
pub mod tls;

pub use hello::{Badge, Hello, PodName, Published};
pub use line::{Line, LineError, Reader, Writer};
pub use signer::{Signer, Token};
