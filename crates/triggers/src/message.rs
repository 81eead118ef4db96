//! A broker's message, and the way back to its broker.

use bytes::Bytes;
use futures::future::BoxFuture;
use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// The same each time that the message is delivered. `None` where the broker gives it none.
    pub id: Option<String>,
    /// The one that it was sent to, which a wildcard leaves open.
    pub topic: String,
    /// When it was sent.
    pub time: Option<Timestamp>,
    /// Kafka's, which chooses a partition.
    pub key: Option<Bytes>,
    pub headers: Vec<(String, Bytes)>,
    pub body: Bytes,
}

pub trait Publisher: Send + Sync {
    /// Sends the message to its topic, with as much of its key and headers as the broker has room for.
    /// Succeeds only once a durable broker has confirmed it, and ends within a bounded time.
    fn publish<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<(), PublishError>>;
}

#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    /// To send it again would not help: it is too large or forbidden, or nothing would keep it.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unconfirmed(String),
}
