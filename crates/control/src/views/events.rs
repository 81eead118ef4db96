//! What has happened to objects: each change of their `Ready` condition, and their instances' failures.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use hearth_dialects::knative;
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::kubernetes::cluster::PODS;
use hearth_dialects::kubernetes::views::time;
use hearth_dialects::status::{Condition, READY, Status, Truth};
use hearth_model::{Incident, ObjectRef};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::Kind;

const MOST_EVENTS: usize = 4096;
/// Of its first line. The status and the log have the whole text.
const LONGEST_MESSAGE: usize = 1024;

#[derive(Default)]
pub struct Events {
    /// The one that happened longest ago comes first.
    recent: VecDeque<Event>,
    /// A hash of each object's condition when it was last seen.
    conditions: HashMap<ObjectRef, u64>,
}

#[derive(Clone)]
pub struct Event {
    /// The same for each time that the same thing happens to the same object.
    pub id: u64,
    pub object: ObjectRef,
    uid: Arc<str>,
    pub is_warning: bool,
    reason: Arc<str>,
    message: Arc<str>,
    first: Timestamp,
    last: Timestamp,
    count: u64,
}

impl Events {
    /// Returns the event that this makes or repeats.
    pub fn observe(&mut self, metadata: &Metadata, object: &Value, now: Timestamp) -> Option<&Event> {
        // The kubelet tells of a pod.
        if metadata.generation == 0 || &*metadata.name.resource == PODS {
            return None;
        }
        let mut status = Status::of(object);
        if metadata.name.resource.ends_with(knative::GROUP) {
            status.conditions.retain_mut(word_as_event);
        }
        let ready = status.condition(READY);
        // A verdict on a new spec is news, but work that goes on across one is not.
        let judged = ready.filter(|it| it.status != Truth::Unknown).map(|it| it.observed_generation);
        let seen = hash((ready.map(|it| (&it.reason, &it.message)), judged));
        // What an object says when it is first seen is from before this server started.
        let has_changed = self.conditions.insert(metadata.name.clone(), seen).is_some_and(|it| it != seen);
        let ready = ready.filter(|_| has_changed)?;
        self.record(Event {
            id: hash((&metadata.uid, &ready.reason, &ready.message)),
            is_warning: ready.status == Truth::False,
            ..Event::new(metadata, &ready.reason, &ready.message, now)
        });
        self.recent.back()
    }

    /// Its events stay, as in Kubernetes.
    pub fn forget(&mut self, name: &ObjectRef) {
        self.conditions.remove(name);
    }

    pub fn all(&self) -> Vec<Event> {
        self.recent.iter().cloned().collect()
    }

    fn record(&mut self, mut event: Event) {
        let earlier = self.recent.iter().position(|earlier| earlier.id == event.id);
        if let Some(earlier) = earlier.and_then(|index| self.recent.remove(index)) {
            (event.first, event.count) = (earlier.first, earlier.count + 1);
        }
        if self.recent.len() == MOST_EVENTS {
            self.recent.pop_front();
        }
        self.recent.push_back(event);
    }
}

impl Event {
    fn new(about: &Metadata, reason: &str, message: &str, time: Timestamp) -> Self {
        let message = message.lines().next().unwrap_or_default();
        Self {
            id: hash((&about.uid, reason)),
            object: about.name.clone(),
            uid: about.uid.as_str().into(),
            is_warning: true,
            reason: reason.into(),
            message: message[..message.floor_char_boundary(LONGEST_MESSAGE)].trim_end().into(),
            first: time,
            last: time,
            count: 1,
        }
    }

    pub fn of_incident(about: &Metadata, Incident { failure, first, last, count }: Incident) -> Self {
        let stamp = |time: SystemTime| Timestamp::try_from(time).unwrap_or_default();
        let event = Self::new(about, &format!("{:?}", failure.reason), &failure.detail, stamp(last));
        Self { first: stamp(first), count, ..event }
    }

    pub fn to_json(&self) -> Value {
        let ObjectRef { namespace, name, .. } = &self.object;
        let kind = Kind::of(&self.object).map(|kind| (kind.api.api_version, kind.api.kind));
        let (api_version, kind) = kind.unwrap_or_default();
        let [first, last] = [self.first, self.last].map(|stamp| time(stamp.as_second()));
        json!({
            "metadata": {
                // Lists are in the order of names, which thus shows an object's events as they came.
                "name": format!("{name}.{:x}", self.first.as_nanosecond()),
                "namespace": namespace,
                "creationTimestamp": first,
            },
            "involvedObject":
                {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": self.uid},
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": self.message,
            "firstTimestamp": first,
            "lastTimestamp": last,
            "count": self.count.min(i32::MAX as u64),
            "source": {"component": "hearth"},
            "reportingComponent": "hearth",
        })
    }
}

/// Knative gives no reason for success, and tells of a pull's progress in a message that keeps changing.
fn word_as_event(condition: &mut Condition) -> bool {
    if condition.status != Truth::False {
        let (reason, message) = match condition.status {
            Truth::True => (READY, "It has become ready"),
            _ => (condition.reason.as_str(), "It is not ready yet"),
        };
        (condition.reason, condition.message) = (reason.to_owned(), message.to_owned());
    }
    !condition.reason.is_empty()
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use hearth_dialects::fission::FUNCTIONS;

    use super::*;

    fn observe(events: &mut Events, generation: i64, reason: &str) {
        let ready = json!({"type": READY, "reason": reason, "observedGeneration": generation});
        let object =
            json!({"metadata": {"name": "f", "generation": generation}, "status": {"conditions": [ready]}});
        _ = events.observe(&Metadata::of(FUNCTIONS, &object), &object, Timestamp::UNIX_EPOCH);
    }

    #[test]
    fn only_changes_count_and_repeats_are_folded() {
        let mut events = Events::default();
        for (generation, reason) in
            [(1, "Stale"), (2, "Serving"), (2, "Serving"), (3, "Loading"), (3, "Serving")]
        {
            observe(&mut events, generation, reason);
        }
        let told: Vec<_> = events.all().iter().map(|it| format!("{} {}", it.reason, it.count)).collect();
        assert_eq!(told, ["Loading 1", "Serving 2"]);
    }

    #[test]
    fn the_oldest_make_room() {
        let mut events = Events::default();
        (0..=MOST_EVENTS + 1).for_each(|number| observe(&mut events, 1, &number.to_string()));
        assert_eq!((events.recent.len(), &*events.recent[0].reason), (MOST_EVENTS, "2"));
    }
}
