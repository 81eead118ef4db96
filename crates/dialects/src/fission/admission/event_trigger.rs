use http::HeaderValue;
use serde_json::Value;

use super::trigger::METHODS;
use super::{check_name, metadata};
use crate::events::check_kafka_topic;
use crate::fission::kinds::event_trigger::{
    QUEUE_SPEC, QueueSpec, TIME_SPEC, TimeSpec, WATCH_SPEC, WatchSpec,
};
use crate::fission::kinds::trigger::FunctionReference;
use crate::fission::{EventSource, EventTrigger};
use crate::kubernetes::{is_dns_subdomain, is_label};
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
    Some(unfired(function, EventSource::on_schedule(spec.cron, "spec.cron", review)?, "spec.cron", review))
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
        check_kafka_topic(topic, &format!("spec.{field}"), review);
    }
}
