//! What calls a function, other than a request.

use jiff::Timestamp;

use crate::cron::Schedule;
use crate::kubernetes::is_word;
use crate::review::Review;
use crate::status::{READY, Reason, Report, Verdict};

const MAX_KAFKA_TOPIC_BYTES: usize = 249;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventSource {
    Time { cron: String, schedule: Schedule },
    Queue { broker: String, topic: String },
    Watch { kind: &'static str, namespace: String },
}

impl EventSource {
    /// `cron` is the value of `field`.
    pub(crate) fn on_schedule(cron: String, field: &str, review: &mut Review) -> Option<Self> {
        if cron.is_empty() {
            review.refuse(field, "is required; write a schedule such as \"0 6 * * *\" or \"@every 5m\"");
            return None;
        }
        let schedule: Schedule = cron.parse().map_err(|why| review.refuse(field, why)).ok()?;
        if schedule.next_after(Timestamp::UNIX_EPOCH).is_none() {
            review.warn(field, "names a date that never comes");
        }
        Some(Self::Time { cron, schedule })
    }

    /// What hearth lacks, in the same words for a warning and a status.
    pub fn not_fired(&self) -> String {
        let events = match self {
            Self::Time { .. } => "on a schedule",
            Self::Queue { .. } => "for messages in a queue",
            Self::Watch { .. } => "for changes to objects",
        };
        format!("the trigger is stored but never fires: hearth does not yet call functions {events}")
    }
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

/// The status of a trigger.
pub(crate) fn report(source: Result<&EventSource, &Verdict>) -> Report {
    let ready = source.map_or_else(Clone::clone, |it| Verdict::new(Reason::NotFired, it.not_fired()));
    Report { conditions: vec![(READY, ready)], inputs: Vec::new(), fields: Vec::new() }
}

/// It may be empty.
pub(crate) fn check_kafka_topic(topic: &str, field: &str, review: &mut Review) {
    if !is_word(topic, MAX_KAFKA_TOPIC_BYTES) {
        let rule = format_args!(
            "must be at most {MAX_KAFKA_TOPIC_BYTES} letters, digits, \"-\", \"_\" and \".\", and start and \
             end with a letter or digit"
        );
        review.refuse(field, rule);
    }
}
