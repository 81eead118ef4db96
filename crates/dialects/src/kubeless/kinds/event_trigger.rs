//! CronJobTrigger, KafkaTrigger and NATSTrigger.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::events::{EventSource, Firing};
use crate::shape::Shape::{Any, List, Map, Object, Text};
use crate::shape::{Field, field};

pub const BROKER_SECRET_ANNOTATION: &str = "hearth/broker-secret";

pub(crate) const CRON_SPEC: &[Field] =
    &[field("function-name", Text), field("schedule", Text), field("payload", Any)];

const REQUIREMENT: &[Field] = &[field("key", Text), field("operator", Text), field("values", List(&Text))];

pub(crate) const TOPIC_SPEC: &[Field] = &[
    field("topic", Text),
    field(
        "functionSelector",
        Object(&[field("matchLabels", Map(&Text)), field("matchExpressions", List(&Object(REQUIREMENT)))]),
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct CronSpec {
    pub function_name: String,
    pub schedule: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TopicSpec {
    pub topic: String,
    pub function_selector: Selector,
}

/// A trigger that calls functions when something other than a request happens.
#[derive(Clone, Debug, PartialEq)]
pub struct EventTrigger {
    pub functions: Functions,
    pub source: EventSource,
    pub firing: Firing,
}

/// In the trigger's own namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Functions {
    Named(String),
    Selected(Selector),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: BTreeMap<String, String>,
    pub(crate) match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let holds = |Requirement { key, operator, values }: &Requirement| {
            let is_listed = labels.get(key).is_some_and(|value| values.contains(value));
            match operator.as_str() {
                "Exists" => labels.contains_key(key),
                "DoesNotExist" => !labels.contains_key(key),
                "NotIn" => !is_listed,
                _ => is_listed,
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}

/// As `kubectl --selector` takes it.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expression = |Requirement { key, operator, values }: &Requirement| match operator.as_str() {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            _ => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        };
        f.write_str(&Vec::from_iter(labels.chain(self.match_expressions.iter().map(expression))).join(","))
    }
}
