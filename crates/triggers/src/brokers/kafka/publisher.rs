//! Sends replies and failed messages to their topics.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use tokio::sync::{OnceCell, oneshot};

use super::complaints::Complaints;
use super::{Plan, settings, spawn_thread};
use crate::message::{Message, PublishError, Publisher};

pub struct KafkaPublisher {
    plan: Plan,
    /// Most triggers never publish, and a producer has threads and connections.
    producer: OnceCell<Arc<BaseProducer<Receipts>>>,
}

impl KafkaPublisher {
    pub fn new(plan: Plan) -> Self {
        Self { plan, producer: OnceCell::new() }
    }

    async fn start(&self) -> Result<Arc<BaseProducer<Receipts>>, String> {
        let config = settings::producer(&self.plan);
        let (made, running) = oneshot::channel();
        spawn_thread("kafka-producer", move || match config.create_with_context(Receipts::default()) {
            Ok(producer) => {
                let producer: Arc<BaseProducer<Receipts>> = Arc::new(producer);
                let _ = made.send(Ok(producer.clone()));
                // This outlasts the publisher, so the producer is dropped here, where that may block.
                while Arc::strong_count(&producer) > 1 {
                    producer.poll(Duration::from_secs(1));
                }
            }
            Err(error) => drop(made.send(Err(settings::unusable(error)))),
        })?;
        running.await.map_err(|_| "the Kafka producer ended unexpectedly".to_owned())?
    }

    async fn send(&self, message: &Message) -> Result<(), PublishError> {
        let producer =
            self.producer.get_or_try_init(|| self.start()).await.map_err(PublishError::Unconfirmed)?;
        let (receipt, confirmed) = oneshot::channel();
        let sent = producer.send(record(message, receipt)).map_err(|(error, _)| error);
        let timed_out = KafkaError::MessageProduction(RDKafkaErrorCode::MessageTimedOut);
        let outcome = match sent {
            Ok(()) => match tokio::time::timeout(settings::TIME_TO_PUBLISH * 2, confirmed).await {
                Ok(Ok(outcome)) => outcome,
                _ => Err(timed_out),
            },
            Err(error) => Err(error),
        };
        outcome.map_err(|error| explain(&error, &message.topic, &producer.context().complaints))
    }
}

impl Publisher for KafkaPublisher {
    fn publish<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<(), PublishError>> {
        Box::pin(self.send(message))
    }
}

type Receipt = oneshot::Sender<KafkaResult<()>>;

fn record(message: &Message, receipt: Receipt) -> BaseRecord<'_, [u8], [u8], Box<Receipt>> {
    let mut record = BaseRecord::with_opaque_to(&message.topic, Box::new(receipt)).payload(&message.body[..]);
    record.key = message.key.as_deref();
    record.headers(message.headers.iter().fold(OwnedHeaders::new(), |headers, (name, value)| {
        headers.insert(Header { key: name, value: Some(&value[..]) })
    }))
}

fn explain(error: &KafkaError, topic: &str, complaints: &Complaints) -> PublishError {
    use RDKafkaErrorCode as Code;
    let refused = |why| PublishError::Refused(format!("Kafka refused a message for \"{topic}\": {why}"));
    match error.rdkafka_error_code() {
        Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => {
            refused("it is too large. Raise the topic's max.message.bytes")
        }
        Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
            refused("this user may not write to it")
        }
        Some(Code::UnknownTopic | Code::UnknownTopicOrPartition) => {
            refused("the topic does not exist. Create it")
        }
        Some(Code::InvalidRecord) => refused("the topic does not take it. A compacted topic needs a key"),
        Some(Code::InvalidTopic | Code::InvalidArgument) | None => refused("no topic can have that name"),
        Some(code) => PublishError::Unconfirmed(format!(
            "Kafka did not confirm a message for \"{topic}\": {}",
            complaints.about_connection().unwrap_or_else(|| code.to_string())
        )),
    }
}

#[derive(Default)]
struct Receipts {
    complaints: Complaints,
}

impl ClientContext for Receipts {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.complaints.log(level, facility, line);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = Box<Receipt>;

    fn delivery(&self, result: &DeliveryResult<'_>, receipt: Box<Receipt>) {
        if result.is_ok() {
            self.complaints.forget();
        }
        let _ = receipt.send(result.as_ref().map(drop).map_err(|(error, _)| error.clone()));
    }
}
