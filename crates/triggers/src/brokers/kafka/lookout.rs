//! Asks for the topic's metadata, to learn whether the brokers answer and the topic is there.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::metadata::Metadata;
use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;

use super::complaints::Complaints;
use super::{News, Plan, settings};

/// The second is waited for only if the library has no complaint, as when a broker is merely slow.
const TIMES_TO_ANSWER: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(4)];
const PAUSE_WHILE_WAITING: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub enum Sighting {
    Topic { partitions: usize, leaderless: Option<i32> },
    NoTopic,
    Trouble(String),
}

pub struct Found {
    pub partitions: usize,
    pub was_missing: bool,
}

/// Reports what is in the way until the topic is there. `None` if told to leave before that.
pub fn wait_for_topic(
    plan: &Plan,
    news: &Sender<News>,
    leave: &CancellationToken,
) -> Result<Option<Found>, String> {
    let client: BaseConsumer<Complaints> =
        settings::connection(plan).create_with_context(Complaints::default()).map_err(settings::unusable)?;
    let complaint = || {
        // Polling is what runs the callbacks.
        while client.poll(Duration::from_millis(10)).is_some() && !leave.is_cancelled() {}
        client.context().about_connection()
    };
    let mut was_missing = false;
    let mut reported = String::new();
    while !leave.is_cancelled() {
        let why = match look(&client, plan, complaint) {
            Sighting::Topic { partitions, .. } => return Ok(Some(Found { partitions, was_missing })),
            Sighting::NoTopic => {
                was_missing = true;
                client.context().forget();
                no_topic(plan)
            }
            Sighting::Trouble(why) => why,
        };
        if why != reported {
            reported.clone_from(&why);
            let _ = news.blocking_send(News::Interrupted(why));
        }
        client.poll(PAUSE_WHILE_WAITING);
    }
    Ok(None)
}

pub fn look<C: ConsumerContext>(
    client: &BaseConsumer<C>,
    plan: &Plan,
    complaint: impl Fn() -> Option<String>,
) -> Sighting {
    for time in TIMES_TO_ANSWER {
        if let Ok(metadata) = client.fetch_metadata(Some(&plan.topic), time) {
            return read(&metadata, plan);
        }
        if let Some(why) = complaint() {
            return Sighting::Trouble(why);
        }
    }
    Sighting::Trouble(format!(
        "cannot reach Kafka: {} does not answer. Check the address, that the broker is running, and \
         whether it needs TLS or a login",
        settings::addresses(plan)
    ))
}

fn read(metadata: &Metadata, plan: &Plan) -> Sighting {
    let Some(topic) = metadata.topics().first() else { return Sighting::NoTopic };
    match topic.error().map(RDKafkaErrorCode::from) {
        None => Sighting::Topic {
            partitions: topic.partitions().len(),
            leaderless: topic.partitions().iter().filter(|p| p.leader() < 0).map(|p| p.id()).min(),
        },
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Sighting::NoTopic,
        Some(code) => Sighting::Trouble(format!(
            "Kafka does not serve the topic \"{}\": {code}. Check its name, and that this user may read it",
            plan.topic
        )),
    }
}

pub fn no_topic(plan: &Plan) -> String {
    let (topic, addresses) = (&plan.topic, settings::addresses(plan));
    format!("the topic \"{topic}\" does not exist in Kafka at {addresses}. Create it, and it will be read")
}
