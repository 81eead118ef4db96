//! What an object's status says about it as it is now.

use std::collections::HashMap;

use hearth_dialects::status::{self, Condition, Reason, Status, Truth};
use serde_json::Value;

use crate::object::Key;
use crate::service::status as knative;

/// Objects as they were just read. One that does not exist is absent.
pub type Snapshot = HashMap<Key, Value>;

/// In a snapshot, an input that the user may not read. The server's word on it is taken.
pub const HIDDEN: Value = Value::Null;

/// The objects that the latest verdict on `object` was reached from.
pub fn inputs(object: &Value) -> Vec<Key> {
    Status::of(object).inputs.iter().filter_map(|input| Key::of_ref(&input.object())).collect()
}

/// The Ready condition for the present spec, though what the object refers to may have changed since.
pub fn unchecked(object: &Value) -> Condition {
    if knative::is_knatives(object) {
        return knative::ready(object).unwrap_or_else(unseen);
    }
    status::readiness(object).map_or_else(unseen, |readiness| readiness.ready)
}

/// Unknown unless the verdict was reached from the objects in `snapshot`.
pub fn current(object: &Value, snapshot: &Snapshot) -> Condition {
    if knative::is_knatives(object) {
        return knative::current(object, snapshot).unwrap_or_else(unseen);
    }
    let Some(readiness) = status::readiness(object) else { return unseen() };
    let is_current = |input: &status::Input| {
        Key::of_ref(&input.object())
            .is_none_or(|key| snapshot.get(&key) == Some(&HIDDEN) || input.is_current(snapshot.get(&key)))
    };
    if readiness.ready.status == Truth::Unknown || readiness.inputs.iter().all(is_current) {
        return readiness.ready;
    }
    unseen()
}

pub fn is_unseen(verdict: &Condition) -> bool {
    verdict.reason == UNSEEN
}

/// Such a verdict repeats a function's own, which can change while its spec stays the same.
pub fn blames_function(verdict: &Condition) -> bool {
    verdict.reason == format!("{:?}", Reason::FunctionNotServing)
}

/// A rollout may take hours, so having begun is all that a command waits for.
pub fn is_rolling_out(verdict: &Condition) -> bool {
    verdict.reason == format!("{:?}", Reason::InProgress) || verdict.reason == "RolloutInProgress"
}

/// What a ready object does differently from what was asked, such as another language version.
pub fn remarks(verdict: &Condition) -> Option<&str> {
    verdict.message.split_once("; ").filter(|_| verdict.status == Truth::True).map(|(_, remarks)| remarks)
}

const UNSEEN: &str = "Pending";

fn unseen() -> Condition {
    let message = "the server has not yet looked at the latest change".to_owned();
    Condition { reason: UNSEEN.to_owned(), message, ..Condition::default() }
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{FUNCTION, SECRET, patched};

    pub fn judged(key: &Key, status: &str, reason: &str, inputs: Value) -> Value {
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "message": "why", "observedGeneration": 1});
        let status = json!({"observedGeneration": 1, "conditions": [ready], "inputs": inputs});
        patched(key.blank(), &json!({"metadata": {"uid": "u", "generation": 1}, "status": status}))
    }

    fn failed(input: Value) -> Value {
        let input = patched(json!({"resource": "secrets", "namespace": "default", "name": "s"}), &input);
        judged(&Key::new(FUNCTION, "default", "f"), "False", "LoadFailed", json!([input]))
    }

    fn with_secret(version: &str) -> Snapshot {
        [(Key::new(SECRET, "default", "s"), json!({"metadata": {"resourceVersion": version}}))].into()
    }

    #[test]
    fn a_verdict_on_an_older_spec_does_not_count() {
        let edited = patched(failed(json!({"missing": true})), &json!({"metadata": {"generation": 2}}));
        assert!(is_unseen(&current(&edited, &Snapshot::new())));
    }

    #[test]
    fn a_verdict_counts_only_while_its_inputs_stand() {
        let (lacking, reading) = (failed(json!({"missing": true})), failed(json!({"resourceVersion": "1"})));
        assert_eq!(current(&lacking, &Snapshot::new()).status, Truth::False);
        assert_eq!(current(&lacking, &with_secret("1")).status, Truth::Unknown);
        assert_eq!(current(&reading, &with_secret("1")).status, Truth::False);
        assert_eq!(current(&reading, &with_secret("2")).status, Truth::Unknown);
        assert_eq!(current(&reading, &Snapshot::new()).status, Truth::Unknown);
    }
}
