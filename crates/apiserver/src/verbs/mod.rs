//! Carries out requests on the store.

mod collector;
pub mod delete;
mod events;
pub mod read;
pub mod watch;
pub mod write;

use bytes::Bytes;

pub use collector::collect_garbage;
pub use write::ensure_default_namespace;

/// The JSON that answers a write.
pub struct Written {
    pub body: Bytes,
    pub warnings: Vec<String>,
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
