use bytes::Bytes;
use hearth_model::cron::Schedule;
use hearth_model::{Stamp, Success};
use http::{HeaderName, Method};
use serde_json::Value;

use super::check_function_name;
use crate::events::{
    BrokerSettings, BrokerType, EventSource, Firing, Group, Origin, Topic, check_schedule, check_topics,
    fixed,
};
use crate::kubeless::kinds::event_trigger::{CRON_SPEC, CronSpec, TOPIC_SPEC, TopicSpec};
use crate::kubeless::{BROKER_SECRET_ANNOTATION, EventTrigger, Functions, Selector};
use crate::kubernetes::{is_dns_subdomain, is_label};
use crate::review::Review;

const SCHEDULE: &str = "spec.schedule";
const SELECTOR: &str = "spec.functionSelector";
const LABEL_RULE: &str = "is not a label; use letters, digits, \"-\", \"_\" and \".\"";

const MAX_RETRIES: &str = "hearth/max-retries";
const RESPONSE_TOPIC: &str = "hearth/response-topic";
const ERROR_TOPIC: &str = "hearth/error-topic";
const CONCURRENCY: &str = "hearth/concurrency";

const DEFAULT_RETRIES: u32 = 5;
/// A CronJob's runs may overlap, and so may a topic's partitions.
const OVERLAP: usize = 100;
const JSON: &str = "application/json";

pub(super) fn check_cron(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    // Nulls inside it are part of it.
    let payload = object["spec"]["payload"].clone();
    let spec: CronSpec = review.read_spec(object, CRON_SPEC)?;
    check_function_name(&spec.function_name, review);
    let schedule = check_schedule(&spec.schedule, SCHEDULE, review)?;
    if matches!(&schedule, Schedule::Calendar(it) if it.names_seconds) && !spec.schedule.contains('@') {
        review.refuse(SCHEDULE, "must have five fields, of which the first is the minute, as in a CronJob");
    }
    let (method, payload) = match payload {
        Value::Null => (Method::GET, Bytes::new()),
        payload => (Method::POST, payload.to_string().into()),
    };
    let mut headers = event_headers("cronjobtrigger.kubeless.io", "%Y-%m-%d %H:%M:%S+00:00");
    headers.extend(["content-type", "event-type"].into_iter().filter_map(|name| fixed(name, JSON)));
    let origin = Origin::Clock { schedule: schedule.clone(), payload };
    Some(EventTrigger {
        functions: Functions::Named(spec.function_name),
        source: EventSource::Time { cron: spec.schedule, schedule },
        firing: Firing { method, headers, concurrency: OVERLAP, ..Firing::plain(origin) },
    })
}

pub(super) fn check_kafka(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    check_subscriber(BrokerType::Kafka, object, review)
}

pub(super) fn check_nats(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    check_subscriber(BrokerType::Nats, object, review)
}

fn check_subscriber(broker: BrokerType, object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: TopicSpec = review.read_spec(object, TOPIC_SPEC)?;
    check_selector(&spec.function_selector, review);
    check_annotation_names(object, review);
    let topic = check_topic(broker, &spec.topic, object, review);
    let retries = annotation(object, MAX_RETRIES).map_or(Ok(DEFAULT_RETRIES), |text| text.parse());
    let retries = retries.map_err(|_| review.refuse(field_of(MAX_RETRIES), "must be a whole number")).ok()?;
    let (name, sender, concurrency) = match broker {
        BrokerType::Kafka => ("kafka", "kafkatriggers.kubeless.io", OVERLAP),
        _ => ("nats", "natstriggers.kubeless.io", 1),
    };
    let mut headers = event_headers(sender, "%Y-%m-%d %H:%M:%S%.f +0000 UTC");
    headers.extend(
        ["content-type", "event-type"].map(|name| (HeaderName::from_static(name), Stamp::JsonOrForm)),
    );
    headers.extend(fixed("event-topic", &spec.topic).filter(|_| broker == BrokerType::Kafka));
    let plain = Firing::plain(Origin::Topic(topic));
    Some(EventTrigger {
        functions: Functions::Selected(spec.function_selector),
        source: EventSource::Queue { broker: name.to_owned(), topic: spec.topic },
        firing: Firing { headers, success: Success::Only200, retries, concurrency, ..plain },
    })
}

fn check_topic(broker: BrokerType, name: &str, object: &Value, review: &mut Review) -> Topic {
    let mut settings = BrokerSettings::default();
    annotation(object, CONCURRENCY).inspect(|count| settings.set("concurrent", count));
    if let Err((_, why)) = settings.concurrency() {
        review.refuse(field_of(CONCURRENCY), why);
    }
    let topic = Topic {
        broker,
        name: name.to_owned(),
        response_topic: annotation(object, RESPONSE_TOPIC),
        error_topic: annotation(object, ERROR_TOPIC),
        settings,
        secret: annotation(object, BROKER_SECRET_ANNOTATION),
        group: Group::ForEachFunction,
        where_to_name_it: "a Secret that the annotation hearth/broker-secret names",
    };
    if topic.secret.as_ref().is_some_and(|name| !is_dns_subdomain(name)) {
        review.refuse(field_of(BROKER_SECRET_ANNOTATION), "must be the name of a Secret");
    }
    check_topics(&topic, ["spec.topic", &field_of(RESPONSE_TOPIC), &field_of(ERROR_TOPIC)], review);
    topic
}

fn check_annotation_names(object: &Value, review: &mut Review) {
    let known = [MAX_RETRIES, RESPONSE_TOPIC, ERROR_TOPIC, CONCURRENCY, BROKER_SECRET_ANNOTATION];
    let given = object["metadata"]["annotations"].as_object().into_iter().flat_map(|it| it.keys());
    for key in given.filter(|key| key.starts_with("hearth/") && !known.contains(&key.as_str())) {
        if let Some(close) = known.iter().find(|it| strsim::osa_distance(it, key) <= 3) {
            review.warn(field_of(key), format_args!("has no effect; did you mean {close}?"));
        }
    }
}

fn event_headers(sender: &str, time_format: &'static str) -> Vec<(HeaderName, Stamp)> {
    let stamps = [("event-id", Stamp::EventId), ("event-time", Stamp::Time(time_format))];
    let stamps = stamps.map(|(name, stamp)| (HeaderName::from_static(name), stamp));
    stamps.into_iter().chain(fixed("event-namespace", sender)).collect()
}

fn annotation(object: &Value, key: &str) -> Option<String> {
    object["metadata"]["annotations"][key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn field_of(annotation: &str) -> String {
    format!("metadata.annotations[{annotation}]")
}

fn check_selector(selector: &Selector, review: &mut Review) {
    if *selector == Selector::default() {
        review.warn(SELECTOR, "is empty, and so selects every Function in the namespace");
    }
    for (key, value) in selector.match_labels.iter().filter(|(key, value)| !is_label(key, value)) {
        review.refuse(
            format_args!("{SELECTOR}.matchLabels[{key}]"),
            format_args!("{key}={value} {LABEL_RULE}"),
        );
    }
    for (index, requirement) in selector.match_expressions.iter().enumerate() {
        let path = format!("{SELECTOR}.matchExpressions[{index}]");
        let (key, values) = (&requirement.key, &requirement.values);
        if !is_label(key, "") || values.iter().any(|value| !is_label(key, value)) {
            review.refuse(&path, LABEL_RULE);
        }
        match (requirement.operator.as_str(), values.is_empty()) {
            ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
            _ => review.refuse(
                format_args!("{path}.operator"),
                "must be In or NotIn with values, or Exists or DoesNotExist without",
            ),
        }
    }
}
