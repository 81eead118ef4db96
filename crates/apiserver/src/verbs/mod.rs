//! Carries out requests on the store.

mod collector;
pub mod delete;
mod events;
pub mod read;
pub mod watch;
pub mod write;

use bytes::Bytes;
use jiff::Timestamp;

pub use collector::collect_garbage;
pub use write::ensure;

/// The JSON that answers a write.
pub struct Written {
    pub created: bool,
    pub body: Bytes,
    pub warnings: Vec<String>,
}

/// To the second, as in Kubernetes.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}
