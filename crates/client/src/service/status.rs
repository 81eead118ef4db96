//! What the status of one of Knative's objects says to one who waits for it.

use hearth_dialects::access;
use hearth_dialects::knative::GROUP;
use hearth_dialects::knative::status::{State, Status};
use hearth_dialects::status::{Condition, Truth};
use serde_json::Value;

use crate::object::{CONFIGURATION, Key, REVISION, items, text};
use crate::verdict::Snapshot;

pub fn is_knatives(object: &Value) -> bool {
    text(object, "/apiVersion").split('/').next() == Some(GROUP)
}

/// `None` until the status is about the present spec and access annotations.
pub fn ready(object: &Value) -> Option<Condition> {
    let generation = object["metadata"]["generation"].as_i64().filter(|_| !access::is_outdated(object))?;
    let State { status, reason, message } = Status::of(object).ready_at(generation)?.clone();
    let otherwise = if status == Truth::True { "Serving" } else { "Deploying" };
    let reason = if reason.is_empty() { otherwise.to_owned() } else { reason };
    let message = if message.is_empty() { otherwise.to_lowercase() } else { message };
    Some(Condition { status, reason, message, ..Condition::default() })
}

/// The same, but with the word of the newest Revision, which knows more and knows it sooner, and of those
/// that get its requests.
pub fn current(object: &Value, snapshot: &Snapshot) -> Option<Condition> {
    let own = ready(object)?;
    let troubled = |key: Key| Some(of_revision(&key.name, trouble(snapshot.get(&key)?)?));
    if own.status == Truth::True {
        return Some(routed_revisions(object).find_map(troubled).unwrap_or(own));
    }
    let newest = newest_revision(object).and_then(|key| Some((ready(snapshot.get(&key)?)?, key.name)));
    Some(match newest {
        Some((newest, name)) if [own.status, Truth::Unknown].contains(&newest.status) => {
            of_revision(&name, newest)
        }
        _ => own,
    })
}

/// What is wrong with a Revision that Knative's rules still call Ready.
pub fn trouble(revision: &Value) -> Option<Condition> {
    let status = Status::of(revision);
    let failed = |kind, reason| status.condition(kind).filter(|it| it.is_false() && it.reason == reason);
    let (reason, state) = match failed("Active", "TimedOut") {
        Some(state) => ("CannotStart", state),
        None => ("Outdated", failed("ConfigCurrent", "Outdated")?),
    };
    let (reason, message) = (reason.to_owned(), state.message.clone());
    Some(Condition { status: Truth::False, reason, message, ..Condition::default() })
}

fn of_revision(name: &str, verdict: Condition) -> Condition {
    Condition { message: format!("Revision {name}: {}", verdict.message), ..verdict }
}

/// Those that [`current`] looks at.
pub fn telling_revisions(object: &Value) -> impl Iterator<Item = Key> {
    newest_revision(object).into_iter().chain(routed_revisions(object))
}

fn routed_revisions(object: &Value) -> impl Iterator<Item = Key> {
    let key = |target| Key::new(REVISION, text(object, "/metadata/namespace"), text(target, "/revisionName"));
    items(object, "/status/traffic").iter().map(key)
}

pub fn newest_revision(object: &Value) -> Option<Key> {
    let name = object["status"]["latestCreatedRevisionName"].as_str()?;
    Some(Key::new(REVISION, text(object, "/metadata/namespace"), name))
}

/// The objects whose failure would explain that of a Route or a DomainMapping.
pub fn upstream(object: &Value) -> Vec<Key> {
    let namespace = text(object, "/metadata/namespace");
    let named = |target: &Value| {
        let fields = [(CONFIGURATION, "/configurationName"), (REVISION, "/revisionName")];
        fields.map(|(kind, field)| Key::new(kind, namespace, text(target, field)))
    };
    items(object, "/spec/traffic").iter().flat_map(named).chain(super::mapped(object)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judged(status: &str, message: &str) -> Value {
        let ready = json!({"type": "Ready", "status": status, "message": message});
        let status =
            json!({"observedGeneration": 2, "latestCreatedRevisionName": "r", "conditions": [ready]});
        json!({"metadata": {"namespace": "a", "generation": 2}, "status": status})
    }

    #[test]
    fn the_newest_revision_speaks_unless_the_service_is_past_it() {
        for (own, newest, status, message) in [
            ("Unknown", "Unknown", Truth::Unknown, "Revision r: its"),
            ("False", "False", Truth::False, "Revision r: its"),
            ("False", "Unknown", Truth::Unknown, "Revision r: its"),
            ("Unknown", "False", Truth::Unknown, "own"),
            ("False", "True", Truth::False, "own"),
        ] {
            let snapshot = Snapshot::from([(Key::new(REVISION, "a", "r"), judged(newest, "its"))]);
            let verdict = current(&judged(own, "own"), &snapshot).unwrap();
            assert_eq!((verdict.status, verdict.message.as_str()), (status, message), "{own}, {newest}");
        }
    }
}
