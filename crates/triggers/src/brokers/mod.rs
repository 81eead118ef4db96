//! One module for each broker. Each reads messages, hands them to an [`Intake`] and acknowledges them.

mod dialer;
mod hold;
#[cfg(feature = "kafka")]
mod kafka;
mod nats;
mod publisher;
mod pump;
mod rabbitmq;
mod redis;
mod tls;

use std::fmt::Display;
use std::time::Duration;

use hearth_model::{Reader, Subscription};

use self::dialer::Dialer;
use crate::intake::Intake;

/// A broker that takes longer over one call counts as gone.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const NO_KAFKA: &str = "this build of hearth cannot read Kafka. Use one made with the cargo feature `kafka`";

/// Runs one connection. It returns `Ok` only after [`Intake::stopping`], with all that was handled
/// acknowledged. An error says what failed and what to check, and holds no password. The caller then
/// connects anew. It may also drop the future at any point, and no message is lost by that.
pub async fn consume(subscription: &Subscription, intake: &Intake) -> Result<(), String> {
    let Subscription { reader, topic, .. } = subscription;
    if matches!(reader, Reader::Kafka { .. }) && !cfg!(feature = "kafka") {
        return Err(NO_KAFKA.into());
    }
    let dialer = Dialer::resolve(subscription).await?;
    match reader {
        #[cfg(feature = "kafka")]
        Reader::Kafka { .. } => kafka::consume(subscription, intake).await,
        #[cfg(not(feature = "kafka"))]
        Reader::Kafka { .. } => Err(NO_KAFKA.into()),
        Reader::Nats { queue } => nats::queue::consume(dialer, topic, queue, intake).await,
        Reader::JetStream { stream, consumer, ack_wait } => {
            let wanted =
                nats::Wanted { subject: topic, stream: stream.as_deref(), consumer, ack_wait: *ack_wait };
            nats::jetstream::consume(&dialer, &wanted, intake).await
        }
        Reader::RabbitMq { virtual_host } => rabbitmq::consume(&dialer, virtual_host, topic, intake).await,
        Reader::RedisList { database, in_progress } => {
            redis::list::consume(&dialer, *database, topic, in_progress, intake).await
        }
        Reader::RedisStream { database, group } => {
            redis::stream::consume(&dialer, *database, topic, group, intake).await
        }
    }
}

async fn in_time<T, E: Display>(call: impl Future<Output = Result<T, E>>) -> Result<T, String> {
    within(CALL_TIMEOUT, call).await
}

async fn within<T, E: Display>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, String> {
    match tokio::time::timeout(limit, call).await {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err(format!("no answer within {} s", limit.as_secs())),
    }
}
