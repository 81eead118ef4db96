//! A topic of a message broker, and how to reach it.

use std::fmt;
use std::time::Duration;

use crate::Sensitive;

#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
    pub broker: Broker,
    pub reader: Reader,
    /// A topic, a subject, a queue or a key.
    pub topic: String,
    /// Gets the body and the headers of each successful reply.
    pub response_topic: Option<String>,
    /// Gets each message whose attempts have all failed.
    pub error_topic: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Broker {
    /// At least one. Any of them will do.
    pub addresses: Vec<BrokerAddress>,
    pub login: Option<BrokerLogin>,
    pub tls: Option<BrokerTls>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerAddress {
    /// A name or an address, with no brackets.
    pub host: String,
    pub port: u16,
}

impl fmt::Display for BrokerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerLogin {
    /// Empty for Redis's default user, and for a token of NATS.
    pub user: String,
    pub password: Sensitive<String>,
}

/// All in PEM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BrokerTls {
    /// Trusted in place of the machine's own authorities.
    pub authority: Option<String>,
    /// A certificate chain and its key.
    pub identity: Option<(String, Sensitive<String>)>,
    pub skips_verification: bool,
}

/// The broker's protocol, and the name under which it remembers what has been read.
#[derive(Clone, Debug, PartialEq)]
pub enum Reader {
    Kafka {
        group: String,
        /// For a partition with no committed offset. Otherwise reading starts where the trigger did.
        starts_at_earliest: bool,
        mechanism: SaslMechanism,
    },
    /// The broker keeps nothing, so what is sent while nobody listens is lost.
    Nats {
        queue: String,
    },
    JetStream {
        /// If `None`, the one that holds the subject.
        stream: Option<String>,
        consumer: String,
        ack_wait: Duration,
    },
    RabbitMq {
        virtual_host: String,
    },
    /// Producers push on the right.
    RedisList {
        database: u32,
        /// The key of the list that holds messages while they are being handled.
        in_progress: String,
    },
    RedisStream {
        database: u32,
        group: String,
    },
}

impl Reader {
    pub fn broker_name(&self) -> &'static str {
        match self {
            Self::Kafka { .. } => "Kafka",
            Self::Nats { .. } | Self::JetStream { .. } => "NATS",
            Self::RabbitMq { .. } => "RabbitMQ",
            Self::RedisList { .. } | Self::RedisStream { .. } => "Redis",
        }
    }
}

/// Counts only with a login.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaslMechanism {
    #[default]
    Plain,
    ScramSha256,
    ScramSha512,
}
