//! Keeps the verdicts of one wait, and tells root causes from their consequences.

use std::collections::HashSet;
use std::time::Duration;

use hearth_dialects::status::{Condition, Truth};
use serde_json::Value;
use tokio::time::Instant;

use crate::event_triggers::is_event_trigger;
use crate::leaving::Leaving;
use crate::object::{FUNCTION, FUNCTIONS, HTTP_TRIGGER, KUBELESS_HTTP_TRIGGER, Key, PACKAGE, SERVICE, rank};
use crate::verdict::{self, Snapshot};
use crate::{Error, builds, function, routes, service};

/// Neither Knative's status nor an event trigger's says all that it was reached from, so a failure may be
/// one that this very command has mended. It counts once it has lasted this long, as with `kn`.
pub const TIME_TO_RECOVER: Duration = Duration::from_secs(2);
pub const DELETED: &str = "it was deleted in the meantime";

pub struct Tally(Vec<Entry>);

struct Entry {
    key: Key,
    verdict: Condition,
    /// The objects whose failure would explain this one's.
    upstream: Vec<Key>,
    /// Only for one that gets [`TIME_TO_RECOVER`].
    failing_since: Option<Instant>,
}

impl Tally {
    pub fn new(keys: Vec<Key>) -> Self {
        let mut tally = Self(Vec::new());
        tally.add(keys);
        tally
    }

    /// What is still worth waiting for.
    pub fn pending(&self) -> Vec<Key> {
        self.roots(Truth::Unknown).map(|entry| entry.key.clone()).collect()
    }

    /// `snapshot` holds the pending objects and their inputs.
    pub fn update(&mut self, snapshot: &Snapshot, now: Instant) {
        let pending: HashSet<_> = self.pending().into_iter().collect();
        let mut blamed = Vec::new();
        for entry in self.0.iter_mut().filter(|entry| pending.contains(&entry.key)) {
            // A finalizer may keep one for long, and nothing will come of it.
            let Some(object) = snapshot.get(&entry.key).filter(|it| Leaving::of(&entry.key, it).is_none())
            else {
                let message = DELETED.to_owned();
                entry.verdict = Condition { status: Truth::False, message, ..Condition::default() };
                continue;
            };
            entry.verdict = verdict::current(object, snapshot);
            entry.verdict.message = function::in_user_terms(object, &entry.verdict.message);
            if verdict::is_rolling_out(&entry.verdict) {
                entry.verdict.status = Truth::True;
            }
            entry.upstream = upstream(&entry.key, object, &entry.verdict);
            let may_recover = entry.key.is_knatives() || is_event_trigger(entry.key.kind);
            let is_failing = may_recover && entry.verdict.status == Truth::False;
            entry.failing_since = is_failing.then(|| entry.failing_since.unwrap_or(now));
            if entry.failing_since.is_some_and(|since| now - since < TIME_TO_RECOVER) {
                entry.verdict.status = Truth::Unknown;
            }
            if verdict::blames_function(&entry.verdict)
                && !entry.upstream.is_empty()
                && entry.upstream.iter().all(|key| snapshot.contains_key(key))
            {
                // Ask the function itself: it may have recovered a moment ago.
                entry.verdict.status = Truth::Unknown;
                blamed.extend(entry.upstream.clone());
            }
            if entry.key.kind == FUNCTION && builds::is_about_package(&entry.verdict) {
                // Likewise: its build may have been started again.
                entry.verdict.status = Truth::Unknown;
                blamed.extend(entry.upstream.iter().filter(|key| key.kind == PACKAGE).cloned());
            }
            if let Some(line) = builds::latest_line(object).filter(|_| !verdict::is_unseen(&entry.verdict)) {
                entry.verdict.message = format!("{}: {line}", entry.verdict.message);
            }
        }
        self.add(blamed);
    }

    pub fn failure(&self) -> Option<Error> {
        let causes: Vec<_> = self
            .roots(Truth::False)
            .map(|entry| format!("{} is not ready: {}", entry.key, entry.verdict.message))
            .collect();
        let function = self
            .roots(Truth::False)
            .find(|entry| FUNCTIONS.contains(&entry.key.kind) && entry.printed_something());
        let hint =
            function.map(|entry| format!("`hearth logs {}` shows what it printed", entry.key.arguments()));
        let build = self.roots(Truth::False).find(|entry| builds::has_failed(&entry.verdict));
        let hint = hint.or(build.map(|entry| {
            let command = format!("hearth logs --build {}", entry.key.arguments());
            format!(
                "`{command}` shows more of the log; a function that was serving keeps its previous version"
            )
        }));
        let service = self.roots(Truth::False).find(|entry| entry.key.kind == SERVICE);
        let hint = hint.or(service.map(|entry| {
            let name = entry.key.arguments();
            format!("`hearth describe {name}` shows what serves meanwhile, and `hearth logs {name}` what it printed")
        }));
        (!causes.is_empty()).then_some(Error::NotReady { causes, hint })
    }

    /// What each pending object is doing.
    pub fn activities(&self) -> Vec<String> {
        self.roots(Truth::Unknown).map(Entry::activity).collect()
    }

    /// The one that the others are likeliest to be waiting for.
    pub fn activity(&self) -> Option<String> {
        let order = |entry: &&Entry| entry.key.kind != PACKAGE;
        self.roots(Truth::Unknown).filter(|entry| entry.has_news()).min_by_key(order).map(Entry::activity)
    }

    /// Each once, although a Function repeats its Environment's.
    pub fn remarks(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let remarks = self.0.iter().filter_map(|entry| Some((&entry.key, verdict::remarks(&entry.verdict)?)));
        remarks
            .filter(|(_, remark)| seen.insert(*remark))
            .map(|(key, remark)| format!("{key}: {remark}"))
            .collect()
    }

    fn add(&mut self, keys: Vec<Key>) {
        let mut known: HashSet<_> = self.0.iter().map(|entry| entry.key.clone()).collect();
        let new = keys.into_iter().filter(|key| known.insert(key.clone()));
        self.0.extend(new.map(|key| Entry {
            key,
            verdict: Condition::default(),
            upstream: Vec::new(),
            failing_since: None,
        }));
    }

    /// The entries with this status that no other's failure explains.
    fn roots(&self, status: Truth) -> impl Iterator<Item = &Entry> {
        let failed: HashSet<_> = self
            .0
            .iter()
            .filter(|entry| entry.verdict.status == Truth::False)
            .map(|entry| &entry.key)
            .collect();
        let is_root = move |entry: &&Entry| !entry.upstream.iter().any(|key| failed.contains(key));
        self.0.iter().filter(move |entry| entry.verdict.status == status).filter(is_root)
    }
}

impl Entry {
    fn activity(&self) -> String {
        format!("{}: {}", self.key, self.verdict.message)
    }

    /// Not if it has not been read or judged yet, or only repeats what another entry is being asked.
    fn has_news(&self) -> bool {
        let is_about_package = self.key.kind == FUNCTION && builds::is_about_package(&self.verdict);
        self.failing_since.is_none()
            && !self.verdict.message.is_empty()
            && !verdict::is_unseen(&self.verdict)
            && !is_about_package
            && !verdict::blames_function(&self.verdict)
    }

    /// Only code that got as far as being loaded can have.
    fn printed_something(&self) -> bool {
        self.verdict.reason.starts_with("Load")
    }
}

fn upstream(key: &Key, object: &Value, verdict: &Condition) -> Vec<Key> {
    match key.kind {
        _ if key.is_knatives() => service::status::upstream(object),
        // A route that loses to another has a cause of its own.
        HTTP_TRIGGER | KUBELESS_HTTP_TRIGGER
            if verdict.status == Truth::False && !verdict::blames_function(verdict) =>
        {
            Vec::new()
        }
        HTTP_TRIGGER | KUBELESS_HTTP_TRIGGER => routes::functions(object),
        kind if is_event_trigger(kind) => called_functions(object, verdict),
        kind => verdict::inputs(object).into_iter().filter(|input| rank(input.kind) < rank(kind)).collect(),
    }
}

/// None if the trigger fails for a cause of its own, such as its broker.
fn called_functions(trigger: &Value, verdict: &Condition) -> Vec<Key> {
    if verdict.status == Truth::False && !verdict::blames_function(verdict) {
        return Vec::new();
    }
    let selected = verdict::inputs(trigger).into_iter().filter(|input| FUNCTIONS.contains(&input.kind));
    selected.chain(routes::functions(trigger)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{KAFKA_TRIGGER, KUBELESS_FUNCTION, PACKAGE, patched};
    use crate::verdict::tests::judged;

    type Object = (Key, Value);

    fn function(name: &str, status: &str) -> Object {
        let key = Key::new(FUNCTION, "default", name);
        (key.clone(), judged(&key, status, "LoadFailed", json!([])))
    }

    fn trigger(status: &str, reason: &str) -> Object {
        let key = Key::new(HTTP_TRIGGER, "default", "t");
        let spec = json!({"spec": {"functionref": {"name": "f"}}});
        (key.clone(), patched(judged(&key, status, reason, json!([])), &spec))
    }

    fn tally(objects: &[Object]) -> Tally {
        let mut tally = Tally::new(objects.iter().map(|(key, _)| key.clone()).collect());
        tally.update(&objects.iter().cloned().collect(), Instant::now());
        tally
    }

    fn failure(tally: &Tally) -> String {
        tally.failure().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn each_root_cause_is_reported_and_nothing_that_follows_from_one() {
        let tally =
            tally(&[function("f", "False"), function("g", "False"), trigger("False", "FunctionNotServing")]);
        assert_eq!(failure(&tally), "Function f is not ready: why\nFunction g is not ready: why");
        assert_eq!(tally.pending(), []);
    }

    #[test]
    fn a_failed_package_explains_its_function() {
        let (package, function) = (Key::new(PACKAGE, "default", "p"), Key::new(FUNCTION, "default", "f"));
        let inputs = json!([{"resource": "packages.fission.io", "namespace": "default", "name": "p", "generation": 1}]);
        let objects = [(package, json!([])), (function, inputs)];
        let tally = tally(
            &objects.map(|(key, inputs)| (key.clone(), judged(&key, "False", "ArchiveUnusable", inputs))),
        );
        assert_eq!(failure(&tally), "Package p is not ready: why");
    }

    #[test]
    fn a_trigger_that_lags_behind_its_recovered_function_is_waited_for() {
        let mut tally = tally(&[function("f", "True"), trigger("False", "FunctionNotServing")]);
        assert_eq!((failure(&tally).as_str(), tally.pending().len()), ("", 1));
        tally.update(&[trigger("True", "Serving")].into(), Instant::now());
        assert_eq!((failure(&tally).as_str(), tally.pending().len()), ("", 0));
    }

    #[test]
    fn a_trigger_without_its_function_or_its_route_fails_by_itself() {
        assert_eq!(
            failure(&tally(&[trigger("False", "FunctionNotServing")])),
            "HTTPTrigger t is not ready: why"
        );
        assert_eq!(
            failure(&tally(&[function("f", "False"), trigger("False", "RouteConflict")])).lines().count(),
            2
        );
    }

    #[test]
    fn a_services_failure_counts_once_it_has_lasted() {
        let (key, start) = (Key::new(SERVICE, "default", "s"), Instant::now());
        let failed = patched(
            judged(&key, "False", "RevisionFailed", json!([])),
            &json!({"status": {"observedGeneration": 1}}),
        );
        let (mut tally, snapshot) = (Tally::new(vec![key.clone()]), Snapshot::from([(key, failed)]));
        tally.update(&snapshot, start);
        assert_eq!((failure(&tally).as_str(), tally.activity()), ("", None));
        tally.update(&snapshot, start + TIME_TO_RECOVER);
        assert_eq!(failure(&tally), "Service s is not ready: why");
    }

    #[test]
    fn a_broker_s_failure_counts_once_it_has_lasted_and_beside_the_function_s() {
        let key = Key::new(KAFKA_TRIGGER, "default", "t");
        let spec = json!({"spec": {"functionSelector": {"matchLabels": {"function": "f"}}}});
        let trigger = patched(judged(&key, "False", "BrokerUnavailable", json!([])), &spec);
        let function = Key::new(KUBELESS_FUNCTION, "default", "f");
        let objects =
            [(function.clone(), judged(&function, "False", "LoadFailed", json!([]))), (key, trigger)];
        let mut tally = tally(&objects);
        assert_eq!(failure(&tally), "Function f is not ready: why");
        tally.update(&objects.into(), Instant::now() + TIME_TO_RECOVER);
        assert_eq!(failure(&tally), "Function f is not ready: why\nKafkaTrigger t is not ready: why");
    }

    #[test]
    fn a_change_that_the_server_has_yet_to_see_is_named_only_at_a_timeout() {
        let (key, object) = function("f", "True");
        let tally = tally(&[(key, patched(object, &json!({"metadata": {"generation": 2}})))]);
        assert_eq!((tally.activity(), tally.activities().len()), (None, 1));
    }

    #[test]
    fn a_kubeless_function_that_failed_to_build_ends_the_wait_for_its_trigger() {
        let [function, trigger] =
            [KUBELESS_FUNCTION, KUBELESS_HTTP_TRIGGER].map(|it| Key::new(it, "default", "f"));
        let waiting =
            patched(judged(&trigger, "Unknown", "", json!([])), &json!({"spec": {"function-name": "f"}}));
        let tally = tally(&[
            (function.clone(), judged(&function, "False", "BuildFailed", json!([]))),
            (trigger, waiting),
        ]);
        assert_eq!((failure(&tally).as_str(), tally.pending()), ("Function f is not ready: why", vec![]));
    }

    #[test]
    fn an_object_that_only_a_finalizer_keeps_is_not_waited_for() {
        let (key, object) = function("f", "Unknown");
        let tally = tally(&[(key, patched(object, &json!({"metadata": {"deletionTimestamp": "now"}})))]);
        assert!(failure(&tally).ends_with(DELETED));
    }

    #[test]
    fn a_deleted_object_is_not_waited_for() {
        let mut tally = tally(&[function("f", "Unknown")]);
        assert_eq!(tally.activity().unwrap(), "Function f: why");
        tally.update(&Snapshot::new(), Instant::now());
        assert!(failure(&tally).contains("deleted"));
    }
}
