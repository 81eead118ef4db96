//! What triggers need of the Kubernetes API.

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use hearth_model::{ObjectRef, ObjectWatch};
use jiff::Timestamp;
use serde_json::Value;

use crate::event::Change;

pub trait Api: Send + Sync + 'static {
    /// Never ends. It reads no faster than it is polled.
    fn watch(&self, watch: &ObjectWatch) -> BoxStream<'static, Sighting>;

    /// Whether this server is the first to ask for the tick, and so may fire it.
    fn claim(&self, owner: &ObjectRef, tick: Timestamp) -> BoxFuture<'static, Result<bool, String>>;
}

#[derive(Debug, PartialEq)]
pub enum Sighting {
    /// From now on no change is missed.
    Watching,
    Changed(Change, Value),
    Failed(String),
}
