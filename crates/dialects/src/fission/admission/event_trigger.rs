use http::HeaderValue;
use jiff::Timestamp;
use serde_json::Value;

use super::trigger::METHODS;
use super::{check_name, metadata};
use crate::cron::Schedule;
use crate::fission::kinds::event_trigger::{
    QUEUE_SPEC, QueueSpec, TIME_SPEC, TimeSpec, WATCH_SPEC, WatchSpec,
};
use crate::fission::kinds::trigger::FunctionReference;
use crate::fission::{EventSource, EventTrigger};
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

const KEDA_BROKERS: [&str; 8] = [
    "kafka",
    "aws-sqs-queue",
    "aws-kinesis-stream",
    "gcp-pubsub",
    "stan",
    "rabbitmq",
    "redis",
    "nats-jetstream",
];
const RETIRED_BROKERS: [&str; 2] = ["nats-streaming", "azure-storage-queue"];
const MAX_KAFKA_TOPIC_BYTES: usize = 249;
const MAX_LABEL_BYTES: usize = 63;
const WATCHED_KINDS: [&str; 4] = ["Pod", "Service", "ReplicationController", "Job"];

pub(super) fn check_time(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: TimeSpec = review.read_spec(object, TIME_SPEC)?;
    let function = check_function(spec.functionref, review);
    if !spec.method.is_empty() && !METHODS.iter().any(|method| method.eq_ignore_ascii_case(&spec.method)) {
        review.refuse("spec.method", format_args!("must be one of {}", METHODS.join(", ")));
    }
    if spec.subpath.contains(char::is_control) || spec.subpath.split('/').any(|segment| segment == "..") {
        review.refuse("spec.subpath", "must be a path such as /reports, without a \"..\" segment");
    }
    if spec.cron.is_empty() {
        review.refuse("spec.cron", "is required; write a schedule such as \"0 6 * * *\" or \"@every 5m\"");
        return None;
    }
    let schedule: Schedule = spec.cron.parse().map_err(|why| review.refuse("spec.cron", why)).ok()?;
    if schedule.next_after(Timestamp::UNIX_EPOCH).is_none() {
        review.warn("spec.cron", "names a date that never comes");
    }
    Some(unfired(function, EventSource::Time { cron: spec.cron, schedule }, "spec.cron", review))
}

pub(super) fn check_queue(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: QueueSpec = review.read_spec(object, QUEUE_SPEC)?;
    check_broker(&spec, review);
    check_topics(&spec, review);
    if HeaderValue::from_str(&spec.content_type).is_err() {
        review.refuse("spec.contentType", "must be a media type such as application/json");
    }
    if !spec.secret.is_empty() && !is_dns_subdomain(&spec.secret) {
        review.refuse("spec.secret", "must be the name of a Secret");
    }
    if (1..spec.min_replica_count).contains(&spec.max_replica_count) {
        review.refuse("spec.minReplicaCount", "must not exceed spec.maxReplicaCount");
    }
    let function = check_function(spec.functionref, review);
    let source = EventSource::Queue { broker: spec.message_queue_type, topic: spec.topic };
    Some(unfired(function, source, "spec.topic", review))
}

pub(super) fn check_watch(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: WatchSpec = review.read_spec(object, WATCH_SPEC)?;
    let function = check_function(spec.functionref, review);
    for (key, value) in spec.labelselector.iter().filter(|(key, value)| !is_label(key, value)) {
        let message =
            format_args!("{key}={value} is not a label; use letters, digits, \"-\", \"_\" and \".\"");
        review.refuse(format_args!("spec.labelselector[{key}]"), message);
    }
    let namespace = if spec.namespace.is_empty() {
        metadata(object, "namespace").to_owned()
    } else {
        check_name(&spec.namespace, "spec.namespace", review);
        spec.namespace
    };
    let Some(kind) = WATCHED_KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(&spec.kind)) else {
        review.refuse("spec.type", format_args!("must be one of {}", WATCHED_KINDS.join(", ")));
        return None;
    };
    Some(unfired(function, EventSource::Watch { kind, namespace }, "spec.type", review))
}

fn unfired(function: String, source: EventSource, field: &str, review: &mut Review) -> EventTrigger {
    review.warn(field, source.not_fired());
    EventTrigger { function, source }
}

fn check_function(reference: FunctionReference, review: &mut Review) -> String {
    if ["", "name"].contains(&reference.kind.as_str()) {
        check_name(&reference.name, "spec.functionref.name", review);
        if !reference.functionweights.is_empty() {
            review.warn("spec.functionref.functionweights", "has no effect: only an HTTPTrigger has weights");
        }
    } else {
        review.refuse("spec.functionref.type", "must be name: only an HTTPTrigger has weights");
    }
    reference.name
}

fn check_broker(spec: &QueueSpec, review: &mut Review) {
    let (field, broker) = ("spec.messageQueueType", spec.message_queue_type.as_str());
    match spec.mqtkind.as_str() {
        "keda" if KEDA_BROKERS.contains(&broker) => {}
        "keda" => review.refuse(field, format_args!("must be one of {}", KEDA_BROKERS.join(", "))),
        "" | "fission" if broker == "kafka" => {}
        "" | "fission" if RETIRED_BROKERS.contains(&broker) => {
            review.warn(field, format_args!("Fission has retired {broker}"));
        }
        "" | "fission" => review.refuse(field, "must be kafka, unless spec.mqtkind is keda"),
        _ => review.refuse("spec.mqtkind", "must be fission or keda"),
    }
}

fn check_topics(spec: &QueueSpec, review: &mut Review) {
    if spec.topic.is_empty() {
        review.refuse("spec.topic", "is required");
    }
    // With KEDA a topic means what its connector makes of it, such as a URL.
    if spec.message_queue_type != "kafka" || spec.mqtkind == "keda" {
        return;
    }
    let topics = [("topic", &spec.topic), ("respTopic", &spec.resp_topic), ("errorTopic", &spec.error_topic)];
    for (field, topic) in topics {
        if !is_word(topic, MAX_KAFKA_TOPIC_BYTES) {
            let rule = format_args!(
                "must be at most {MAX_KAFKA_TOPIC_BYTES} letters, digits, \"-\", \"_\" and \".\", and start \
                 and end with a letter or digit"
            );
            review.refuse(format_args!("spec.{field}"), rule);
        }
    }
}

fn is_label(key: &str, value: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain)
        && !name.is_empty()
        && [name, value].iter().all(|word| is_word(word, MAX_LABEL_BYTES))
}

/// The empty text is one.
fn is_word(text: &str, max_bytes: usize) -> bool {
    const MARKS: [char; 3] = ['-', '_', '.'];
    text.len() <= max_bytes
        && text.trim_matches(MARKS) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || MARKS.contains(&c))
}
