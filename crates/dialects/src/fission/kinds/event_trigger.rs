//! TimeTrigger, MessageQueueTrigger and KubernetesWatchTrigger.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::trigger::{FUNCTION_REFERENCE, FunctionReference};
use crate::events::{EventSource, Firing};
use crate::shape::Shape::{Any, Count, Map, Object, Text};
use crate::shape::{Field, field};

pub(crate) const TIME_TRIGGERS: &str = "timetriggers.fission.io";
pub(crate) const QUEUE_TRIGGERS: &str = "messagequeuetriggers.fission.io";
const WATCH_TRIGGERS: &str = "kuberneteswatchtriggers.fission.io";
pub const EVENT_TRIGGERS: [&str; 3] = [TIME_TRIGGERS, QUEUE_TRIGGERS, WATCH_TRIGGERS];

pub(crate) const TIME_SPEC: &[Field] = &[
    field("functionref", Object(FUNCTION_REFERENCE)),
    field("cron", Text),
    field("method", Text),
    field("subpath", Text),
];

pub(crate) const QUEUE_SPEC: &[Field] = &[
    field("functionref", Object(FUNCTION_REFERENCE)),
    field("messageQueueType", Text),
    field("mqtkind", Text),
    field("topic", Text),
    field("respTopic", Text),
    field("errorTopic", Text),
    field("maxRetries", Count),
    field("contentType", Text),
    field("metadata", Map(&Text)),
    field("secret", Text),
    field("pollingInterval", Count),
    field("cooldownPeriod", Count),
    field("minReplicaCount", Count),
    field("maxReplicaCount", Count),
    field("podspec", Any),
];

pub(crate) const WATCH_SPEC: &[Field] = &[
    field("functionref", Object(FUNCTION_REFERENCE)),
    field("namespace", Text),
    field("type", Text),
    field("labelselector", Map(&Text)),
];

/// A trigger that calls a function when something other than a request happens.
#[derive(Clone, Debug, PartialEq)]
pub struct EventTrigger {
    /// In the trigger's own namespace.
    pub function: String,
    pub source: EventSource,
    pub firing: Firing,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TimeSpec {
    pub functionref: FunctionReference,
    pub cron: String,
    pub method: String,
    pub subpath: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct QueueSpec {
    pub functionref: FunctionReference,
    pub message_queue_type: String,
    pub mqtkind: String,
    pub topic: String,
    pub resp_topic: String,
    pub error_topic: String,
    pub content_type: String,
    pub max_retries: u64,
    pub metadata: BTreeMap<String, String>,
    pub secret: String,
    pub polling_interval: u64,
    pub cooldown_period: u64,
    pub podspec: serde_json::Value,
    pub min_replica_count: u64,
    pub max_replica_count: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct WatchSpec {
    pub functionref: FunctionReference,
    pub namespace: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub labelselector: BTreeMap<String, String>,
}
