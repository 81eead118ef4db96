use serde_json::Value;

use super::check_function_name;
use crate::EventSource;
use crate::cron::Schedule;
use crate::events::check_kafka_topic;
use crate::kubeless::kinds::event_trigger::{CRON_SPEC, CronSpec, TOPIC_SPEC, TopicSpec};
use crate::kubeless::{EventTrigger, Functions, Selector};
use crate::kubernetes::is_label;
use crate::review::Review;

const TOPIC: &str = "spec.topic";
const SCHEDULE: &str = "spec.schedule";
const SELECTOR: &str = "spec.functionSelector";
const LABEL_RULE: &str = "is not a label; use letters, digits, \"-\", \"_\" and \".\"";

pub(super) fn check_cron(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: CronSpec = review.read_spec(object, CRON_SPEC)?;
    check_function_name(&spec.function_name, review);
    let is_descriptor = spec.schedule.contains('@');
    let source = EventSource::on_schedule(spec.schedule, SCHEDULE, review)?;
    let names_seconds =
        matches!(&source, EventSource::Time { schedule: Schedule::Calendar(it), .. } if it.names_seconds);
    if names_seconds && !is_descriptor {
        review.refuse(SCHEDULE, "must have five fields, of which the first is the minute, as in a CronJob");
    }
    review.warn(SCHEDULE, source.not_fired());
    Some(EventTrigger { functions: Functions::Named(spec.function_name), source })
}

pub(super) fn check_kafka(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: TopicSpec = review.read_spec(object, TOPIC_SPEC)?;
    check_kafka_topic(&spec.topic, TOPIC, review);
    Some(subscriber("kafka", spec, review))
}

pub(super) fn check_nats(object: &mut Value, review: &mut Review) -> Option<EventTrigger> {
    let spec: TopicSpec = review.read_spec(object, TOPIC_SPEC)?;
    let is_token =
        |token: &str| !token.is_empty() && !token.contains(|c: char| c.is_whitespace() || c.is_control());
    if !spec.topic.is_empty() && !spec.topic.split('.').all(is_token) {
        review.refuse(TOPIC, "must be a subject such as orders.created, with no space and no empty part");
    }
    Some(subscriber("nats", spec, review))
}

fn subscriber(broker: &str, spec: TopicSpec, review: &mut Review) -> EventTrigger {
    if spec.topic.is_empty() {
        review.refuse(TOPIC, "is required");
    }
    check_selector(&spec.function_selector, review);
    let source = EventSource::Queue { broker: broker.to_owned(), topic: spec.topic };
    review.warn(TOPIC, source.not_fired());
    EventTrigger { functions: Functions::Selected(spec.function_selector), source }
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
