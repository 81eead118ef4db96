//! MessageQueueTrigger.

use hearth_model::{Stamp, Success};
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use super::event_trigger::check_function;
use super::metadata;
use crate::events::{BrokerSettings, BrokerType, Firing, Group, Origin, Topic, check_topics, fixed};
use crate::fission::kinds::event_trigger::{QUEUE_SPEC, QueueSpec};
use crate::fission::{EventSource, EventTrigger};
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

const BROKERS: [(&str, BrokerType); 4] = [
    ("kafka", BrokerType::Kafka),
    ("nats-jetstream", BrokerType::JetStream),
    ("rabbitmq", BrokerType::RabbitMq),
    ("redis", BrokerType::Redis),
];
/// What Fission's CLI writes when it is not told otherwise.
const USUAL_POLLING_SECONDS: u64 = 30;
const USUAL_COOLDOWN_SECONDS: u64 = 300;
const USUAL_MAX_REPLICAS: usize = 100;
const RABBITMQ_CONCURRENCY: usize = 10;

pub(super) fn check(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let mut spec: QueueSpec = review.read_spec(object, QUEUE_SPEC)?;
    let function = check_function(std::mem::take(&mut spec.functionref), review);
    if HeaderValue::from_str(&spec.content_type).is_err() {
        review.refuse("spec.contentType", "must be a media type such as application/json");
    }
    if !spec.secret.is_empty() && !is_dns_subdomain(&spec.secret) {
        review.refuse("spec.secret", "must be the name of a Secret");
    }
    check_scaling(&spec, review);
    let (broker, is_keda) = (check_broker(&spec, review)?, spec.mqtkind == "keda");
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let topic = Topic {
        broker,
        name: spec.topic.clone(),
        response_topic: given(&spec.resp_topic),
        error_topic: given(&spec.error_topic),
        settings: check_settings(&spec, broker, review),
        secret: given(&spec.secret),
        group: Group::ByUid,
        where_to_name_it: "spec.metadata or in the Secret of spec.secret",
    };
    check_topics(&topic, ["spec.topic", "spec.respTopic", "spec.errorTopic"], review);
    let firing = Firing {
        headers: headers(&spec, broker, metadata(object, "name")),
        passes_headers: true,
        success: if is_keda { Success::Any2xx } else { Success::Only200 },
        retries: spec.max_retries.try_into().unwrap_or(u32::MAX),
        concurrency: concurrency(&spec, broker),
        condition: Some("BindingReady"),
        ..Firing::plain(Origin::Topic(topic))
    };
    let source = EventSource::Queue { broker: spec.message_queue_type, topic: spec.topic };
    Some(EventTrigger { function, source, firing })
}

fn check_broker(spec: &QueueSpec, review: &mut Review) -> Option<BrokerType> {
    let (field, name) = ("spec.messageQueueType", spec.message_queue_type.as_str());
    let known = BROKERS.map(|(name, _)| name).join(", ");
    match (spec.mqtkind.as_str(), BROKERS.iter().find(|(known, _)| *known == name).map(|it| it.1)) {
        ("keda", Some(broker)) | ("" | "fission", Some(broker @ BrokerType::Kafka)) => return Some(broker),
        ("" | "fission", Some(_)) => review.refuse(field, format_args!("{name} needs spec.mqtkind: keda")),
        ("" | "fission" | "keda", None) if name.is_empty() => {
            review.refuse(field, format_args!("is required; use one of {known}"));
        }
        ("" | "fission" | "keda", None) => {
            review.refuse(field, format_args!("hearth cannot read from {name}; use one of {known}"));
        }
        _ => review.refuse("spec.mqtkind", "must be fission or keda"),
    }
    None
}

fn check_settings(spec: &QueueSpec, broker: BrokerType, review: &mut Review) -> BrokerSettings {
    let mut settings = BrokerSettings::default();
    for (key, value) in &spec.metadata {
        let field = format!("spec.metadata[{key}]");
        // KEDA's scaler has to be told the topic a second time.
        let repeats_topic =
            ["topic", "queueName", "listName"].contains(&key.as_str()) && *value == spec.topic;
        if broker.takes(key) {
            settings.set(key, value);
        } else if let Some(close) = broker.closest_key(key) {
            review
                .warn(field, format_args!("has no effect: there is no such setting; did you mean {close}?"));
        } else if !repeats_topic {
            let name = &spec.message_queue_type;
            review.warn(field, format_args!("has no effect: hearth reads {name} itself, with no KEDA"));
        }
    }
    if !settings.names_a_broker(broker) && spec.secret.is_empty() && broker.default_flag().is_none() {
        let field = format_args!("spec.metadata[{}]", broker.address_key());
        review.refuse(field, "is required, unless the Secret of spec.secret has it");
    }
    if let Err((key, why)) = settings.check(broker) {
        review.refuse(format_args!("spec.metadata[{key}]"), why);
    }
    settings
}

fn check_scaling(spec: &QueueSpec, review: &mut Review) {
    if (1..spec.min_replica_count).contains(&spec.max_replica_count) {
        return review.refuse("spec.minReplicaCount", "must not exceed spec.maxReplicaCount");
    }
    for (field, is_unusual) in [
        ("spec.pollingInterval", ![0, USUAL_POLLING_SECONDS].contains(&spec.polling_interval)),
        ("spec.cooldownPeriod", ![0, USUAL_COOLDOWN_SECONDS].contains(&spec.cooldown_period)),
        ("spec.minReplicaCount", spec.min_replica_count > 0),
        ("spec.podspec", spec.podspec.as_object().is_some_and(|it| !it.is_empty())),
    ] {
        if is_unusual {
            review.warn(field, "has no effect: there is no connector pod, and hearth is always listening");
        }
    }
}

/// As many as upstream's connectors would handle between them.
fn concurrency(spec: &QueueSpec, broker: BrokerType) -> usize {
    let replicas = usize::try_from(spec.max_replica_count).ok().filter(|count| *count > 0);
    match broker {
        BrokerType::Kafka => replicas.unwrap_or(USUAL_MAX_REPLICAS),
        BrokerType::RabbitMq => replicas.unwrap_or(RABBITMQ_CONCURRENCY),
        BrokerType::Redis => replicas.unwrap_or(1),
        BrokerType::Nats | BrokerType::JetStream => 1,
    }
}

fn headers(spec: &QueueSpec, broker: BrokerType, trigger: &str) -> Vec<(HeaderName, Stamp)> {
    const OWN: &[&str] =
        &["x-fission-mqtrigger-topic", "x-fission-mqtrigger-resptopic", "x-fission-mqtrigger-errortopic"];
    const KEDA: &[&str] = &["keda-topic", "keda-response-topic", "keda-error-topic", "keda-source-name"];
    const JETSTREAM: &[&str] = &["topic", "resptopic", "errortopic", "source-name"];
    let sets: &[&[&str]] = match (spec.mqtkind.as_str(), broker) {
        ("keda", BrokerType::JetStream) => &[KEDA, JETSTREAM],
        ("keda", _) => &[KEDA],
        _ => &[OWN],
    };
    let values = [&spec.topic, &spec.resp_topic, &spec.error_topic, trigger];
    let content_type = Some(("content-type", spec.content_type.as_str())).filter(|(_, it)| !it.is_empty());
    let all = sets.iter().flat_map(|names| names.iter().copied().zip(values)).chain(content_type);
    all.filter_map(|(name, value)| fixed(name, value)).collect()
}
