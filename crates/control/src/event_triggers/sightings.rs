//! The changes to the objects that a trigger watches. A watch that starts over repeats none.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use hearth_model::{ObjectWatch, backoff};
use hearth_triggers::{Change, Sighting};
use kube::api::{ApiResource, GroupVersionKind};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::api::Raw;

const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(5);

struct Watch {
    api: Api<Raw>,
    config: watcher::Config,
    events: Option<BoxStream<'static, watcher::Result<Event<Raw>>>>,
    /// In a row.
    failures: u32,
    known: Known,
}

pub fn of(client: Client, watch: &ObjectWatch) -> impl Stream<Item = Sighting> + use<> {
    let group = if watch.kind == "Job" { "batch" } else { "" };
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", watch.kind));
    let label_selector = Some(watch.selector.clone()).filter(|it| !it.is_empty());
    let watch = Watch {
        api: Api::namespaced_with(client, &watch.namespace, &kind),
        config: watcher::Config { label_selector, ..watcher::Config::default() },
        events: None,
        failures: 0,
        known: Known { kind: kind.kind, api_version: kind.api_version, ..Known::default() },
    };
    stream::unfold(watch, async |mut watch| Some((stream::iter(watch.next().await), watch))).flatten()
}

impl Watch {
    async fn next(&mut self) -> Vec<Sighting> {
        if self.events.is_none() && self.failures > 0 {
            tokio::time::sleep(backoff(self.failures, FIRST_DELAY, LONGEST_DELAY)).await;
        }
        let events = self
            .events
            .get_or_insert_with(|| watcher::watcher(self.api.clone(), self.config.clone()).boxed());
        let error = match events.next().await {
            Some(Ok(event)) => {
                if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                    self.failures = 0;
                }
                return self.known.sightings(event);
            }
            Some(Err(error)) => Some(error),
            None => None,
        };
        // Only a new list shows that the API server is back: a watch that resumes may stay silent.
        (self.events, self.failures) = (None, self.failures.saturating_add(1));
        match error {
            Some(watcher::Error::InitialListFailed(cause) | watcher::Error::WatchStartFailed(cause)) => {
                let cause =
                    if let kube::Error::Api(status) = cause { status.message } else { cause.to_string() };
                vec![Sighting::Failed(format!("cannot watch {}s: {cause}", self.known.kind))]
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Default)]
struct Known {
    kind: String,
    api_version: String,
    /// By uid, with no more than says which object it is, at which version.
    objects: HashMap<String, Value>,
    /// During a list, those that it has not shown yet.
    unconfirmed: HashSet<String>,
    /// Whether this list has been said to work.
    is_announced: bool,
}

impl Known {
    fn sightings(&mut self, event: Event<Raw>) -> Vec<Sighting> {
        let changes = match event {
            Event::Init => {
                (self.unconfirmed, self.is_announced) = (self.objects.keys().cloned().collect(), false);
                return Vec::new();
            }
            Event::Apply(object) | Event::InitApply(object) => Vec::from_iter(self.applied(object.json)),
            Event::Delete(object) => {
                self.objects.remove(uid(&object.json));
                vec![(Change::Deleted, object.json)]
            }
            Event::InitDone => {
                let gone = self.unconfirmed.drain().filter_map(|uid| self.objects.remove(&uid));
                gone.map(|metadata| (Change::Deleted, json!({"metadata": metadata}))).collect()
            }
        };
        let announcement = (!std::mem::replace(&mut self.is_announced, true)).then_some(Sighting::Watching);
        // The items of a list do not say what they are.
        let typed = |(change, mut object): (Change, Value)| {
            if let Some(fields) = object.as_object_mut() {
                fields.insert("apiVersion".to_owned(), self.api_version.as_str().into());
                fields.insert("kind".to_owned(), self.kind.as_str().into());
            }
            Sighting::Changed(change, object)
        };
        announcement.into_iter().chain(changes.into_iter().map(typed)).collect()
    }

    fn applied(&mut self, object: Value) -> Option<(Change, Value)> {
        let keys = ["name", "namespace", "uid", "resourceVersion", "labels"];
        let identity = Value::from_iter(keys.map(|key| (key, object["metadata"][key].clone())));
        self.unconfirmed.remove(uid(&object));
        match self.objects.insert(uid(&object).to_owned(), identity) {
            None => Some((Change::Added, object)),
            Some(before) if before["resourceVersion"] == object["metadata"]["resourceVersion"] => None,
            Some(_) => Some((Change::Modified, object)),
        }
    }
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(known: &mut Known, objects: &[(&str, &str)]) -> Vec<String> {
        let object =
            |(uid, version): &(&str, &str)| json!({"metadata": {"uid": uid, "resourceVersion": version}});
        let listed = objects.iter().map(|it| Event::InitApply(object(it).into()));
        let events = [Event::Init].into_iter().chain(listed).chain([Event::InitDone]);
        let describe = |sighting| match sighting {
            Sighting::Changed(change, object) => format!("{change:?} {}", uid(&object)),
            other => format!("{other:?}"),
        };
        events.flat_map(|event| known.sightings(event)).map(describe).collect()
    }

    #[test]
    fn a_second_list_tells_only_what_has_changed() {
        let mut known = Known::default();
        assert_eq!(list(&mut known, &[]), ["Watching"]);
        assert_eq!(list(&mut known, &[("a", "1"), ("b", "2"), ("c", "3")]).len(), 4);
        let told = list(&mut known, &[("a", "1"), ("b", "4"), ("d", "5")]);
        assert_eq!(told, ["Watching", "Modified b", "Added d", "Deleted c"]);
    }
}
