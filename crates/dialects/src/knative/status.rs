//! The status of Knative's kinds: conditions, from which `Ready` follows, and each kind's own fields.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kubernetes::merge_patch;
use crate::status::{READY, Reporting, Truth, shortened, whole_second};

/// A condition, less its name and its place in time. The default is Unknown, with no reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub status: Truth,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl State {
    pub const TRUE: Self = Self { status: Truth::True, reason: String::new(), message: String::new() };

    pub fn new(status: Truth, reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), message: shortened(message.into()) }
    }

    pub fn unknown(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Truth::Unknown, reason, message)
    }

    pub fn failed(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Truth::False, reason, message)
    }

    pub fn is_true(&self) -> bool {
        self.status == Truth::True
    }

    pub fn is_false(&self) -> bool {
        self.status == Truth::False
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub state: State,
    /// `Info` for one that has no say in `Ready`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub severity: String,
    pub last_transition_time: Timestamp,
}

/// An object's `status`, as stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub fields: BTreeMap<String, Value>,
}

impl Status {
    /// Empty if the object has none, or one that cannot be read.
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["status"]).unwrap_or_default()
    }

    pub fn condition(&self, kind: &str) -> Option<&State> {
        self.conditions.iter().find(|condition| condition.kind == kind).map(|condition| &condition.state)
    }

    /// The `Ready` condition, if it is about this generation of the spec.
    pub fn ready_at(&self, generation: i64) -> Option<&State> {
        self.condition(READY).filter(|_| self.observed_generation == generation)
    }

    /// Null if there is none of this name.
    pub fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }
}

/// All that the control plane has to say about one object. It replaces the whole status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// `Ready` follows from these. A kind with no other condition lists `Ready` itself.
    pub dependents: Vec<(&'static str, State)>,
    /// These have the severity `Info`.
    pub informational: Vec<(&'static str, State)>,
    /// One that is null is left out.
    pub fields: Vec<(&'static str, Value)>,
}

impl Report {
    /// The status that takes the place of `stored`.
    pub fn status(&self, stored: &Status, generation: i64, now: Timestamp) -> Status {
        let condition = |kind: &str, state: &State, severity: &str| {
            let before =
                stored.conditions.iter().find(|it| it.kind == kind && it.state.status == state.status);
            Condition {
                kind: kind.to_owned(),
                state: state.clone(),
                severity: severity.to_owned(),
                last_transition_time: before.map_or(whole_second(now), |it| it.last_transition_time),
            }
        };
        let mut conditions: Vec<_> =
            self.dependents.iter().map(|(kind, state)| condition(kind, state, "")).collect();
        let ready = condition(READY, &summary(&conditions), "");
        conditions.retain(|it| it.kind != READY);
        conditions.push(ready);
        conditions.extend(self.informational.iter().map(|(kind, state)| condition(kind, state, "Info")));
        conditions.sort_by(|a, b| a.kind.cmp(&b.kind));
        let fields = self.fields.iter().filter(|(_, value)| !value.is_null());
        Status {
            observed_generation: generation,
            conditions,
            fields: fields.map(|(name, value)| ((*name).to_owned(), value.clone())).collect(),
        }
    }
}

/// The most recent False dependent, else the most recent Unknown one. Of equals, the first listed.
fn summary(dependents: &[Condition]) -> State {
    let unmet = dependents.iter().rev().filter(|it| !it.state.is_true());
    let worst = unmet.max_by_key(|it| (it.state.is_false(), it.last_transition_time));
    worst.map_or(State::TRUE, |it| it.state.clone())
}

impl Reporting for Report {
    type Status = Status;

    fn stored(object: &Value) -> Status {
        Status::of(object)
    }

    fn says_ready(&self) -> bool {
        self.dependents.iter().all(|(_, state)| state.is_true())
    }

    fn patch(&self, stored: &Status, generation: i64, now: Timestamp) -> Option<Value> {
        let status = self.status(stored, generation, now);
        (status != *stored).then(|| merge_patch(&json!(stored), &json!(status))).flatten()
    }
}
