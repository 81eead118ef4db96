//! What calls a function, other than a request: the part that all dialects share.

mod address;
mod broker;
mod firing;
mod status;
#[cfg(test)]
mod tests;

pub use broker::{BrokerSettings, BrokerType};
pub use firing::{Callee, Firing, TriggerSettings};
pub(crate) use firing::{Group, Origin, Topic, fixed};
use hearth_model::cron::Schedule;
use hearth_model::duration;
use jiff::Timestamp;
pub use status::{CLAIMED_TICK, report, unselected, warn_of_record};
pub(crate) use status::{GLOSSARY, STATUS_FIELDS};

use crate::kubernetes::is_word;
use crate::review::Review;

const MAX_KAFKA_TOPIC_BYTES: usize = 249;

/// A trigger's source, as its user is told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventSource {
    Time { cron: String, schedule: Schedule },
    Queue { broker: String, topic: String },
    Watch { kind: &'static str, namespace: String },
}

impl std::fmt::Display for EventSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Time { cron, .. } => write!(f, "schedule {cron}"),
            Self::Queue { broker, topic } => write!(f, "{broker} topic {topic}"),
            Self::Watch { kind, namespace } => write!(f, "{kind}s in namespace {namespace}"),
        }
    }
}

pub(crate) fn check_schedule(cron: &str, field: &str, review: &mut Review) -> Option<Schedule> {
    if cron.is_empty() {
        review.refuse(field, "is required; write a schedule such as \"0 6 * * *\" or \"@every 5m\"");
        return None;
    }
    let schedule: Schedule = cron.parse().map_err(|why| review.refuse(field, why)).ok()?;
    if schedule.next_after(Timestamp::UNIX_EPOCH).is_none() {
        review.warn(field, "names a date that never comes");
    }
    let asked = cron.split_once("@every ").and_then(|(_, interval)| duration::parse(interval.trim()).ok());
    if let Schedule::Every(interval) = schedule
        && asked != Some(interval)
    {
        review
            .warn(field, format_args!("counts in whole seconds, so it fires every {}s", interval.as_secs()));
    }
    Some(schedule)
}

/// `fields` are those of the topic, the response topic and the error topic.
pub(crate) fn check_topics(topic: &Topic, fields: [&str; 3], review: &mut Review) {
    let [read, response, error] = fields;
    if topic.name.is_empty() {
        return review.refuse(read, "is required");
    }
    topic_flaw(topic.broker, &topic.name, true).inspect(|flaw| review.refuse(read, flaw));
    for (field, written) in [(response, &topic.response_topic), (error, &topic.error_topic)] {
        let Some(written) = written else { continue };
        topic_flaw(topic.broker, written, false).inspect(|flaw| review.refuse(field, flaw));
        if *written == topic.name {
            review.warn(field, "is the topic that the trigger reads, so what goes there comes back to it");
        }
    }
}

fn topic_flaw(broker: BrokerType, topic: &str, is_read: bool) -> Option<String> {
    let is_token =
        |token: &str| !token.is_empty() && !token.contains(|c: char| c.is_whitespace() || c.is_control());
    match broker {
        BrokerType::Kafka if !is_word(topic, MAX_KAFKA_TOPIC_BYTES) => Some(format!(
            "must be at most {MAX_KAFKA_TOPIC_BYTES} letters, digits, \"-\", \"_\" and \".\", and start and end \
             with a letter or digit"
        )),
        BrokerType::Nats | BrokerType::JetStream if !topic.split('.').all(is_token) => {
            Some("must be a subject such as orders.created, with no space and no empty part".to_owned())
        }
        BrokerType::Nats | BrokerType::JetStream
            if !is_read && topic.split('.').any(|token| ["*", ">"].contains(&token)) =>
        {
            Some("must be one subject, with no wildcard".to_owned())
        }
        BrokerType::RabbitMq if topic.len() > u8::MAX.into() => Some("must be at most 255 bytes".to_owned()),
        _ => None,
    }
}
