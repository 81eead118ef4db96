//! What a trigger's object says about it.

use hearth_dialects::kubeless::Functions;
use hearth_dialects::status::Truth;
use hearth_dialects::{fission, kubeless};
use serde::Serialize;
use serde_json::Value;

use crate::object::{Key, resource};
use crate::verdict;

/// Scripts read this as the JSON of `hearth trigger list`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TriggerSummary {
    pub name: String,
    pub namespace: String,
    pub kind: &'static str,
    pub dialect: &'static str,
    /// What makes it fire. `None` if its spec is not valid.
    pub source: Option<String>,
    pub function: Option<String>,
    /// In place of `function`, the labels by which it chooses any number.
    pub selector: Option<String>,
    pub ready: bool,
    pub reason: String,
    pub message: String,
    /// A schedule connects to nothing.
    pub connected: Option<bool>,
    pub last_run_time: Option<String>,
    pub last_run_result: Option<String>,
    pub next_run_time: Option<String>,
    pub last_error: Option<String>,
    pub last_error_time: Option<String>,
    pub recorded_failures: u64,
}

impl TriggerSummary {
    pub(crate) fn of(key: &Key, trigger: &Value) -> Self {
        let (verdict, status) = (verdict::unchecked(trigger), &trigger["status"]);
        let field = |name: &str| status[name].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let (source, functions) = read(key, trigger).unzip();
        let (function, selector) = match functions {
            Some(Functions::Named(name)) => (Some(name), None),
            Some(Functions::Selected(selector)) => (None, Some(selector.to_string())),
            None => (None, None),
        };
        Self {
            name: key.name.clone(),
            namespace: key.namespace.clone(),
            kind: key.kind.kind,
            dialect: key.dialect(),
            source,
            function,
            selector,
            ready: verdict.status == Truth::True,
            reason: verdict.reason,
            message: verdict.message,
            connected: status["connected"].as_bool(),
            last_run_time: field("lastRunTime"),
            last_run_result: field("lastRunResult"),
            next_run_time: field("nextRunTime"),
            last_error: field("lastError"),
            last_error_time: field("lastErrorTime"),
            recorded_failures: status["recordedFailures"].as_u64().unwrap_or_default(),
        }
    }
}

fn read(key: &Key, trigger: &Value) -> Option<(String, Functions)> {
    let (resource, trigger) = (resource(key.kind), &mut trigger.clone());
    if key.is_of_kubeless() {
        let read = kubeless::read_event_trigger(&resource, trigger).ok()?;
        return Some((read.source.to_string(), read.functions));
    }
    let read = fission::read_event_trigger(&resource, trigger).ok()?;
    Some((read.source.to_string(), Functions::Named(read.function)))
}
