//! The objects as a stream of changes, with nothing lost when a watch has to start over.

mod contents;

use std::collections::{HashMap, HashSet};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use hearth_dialects::kubernetes::cluster::{
    CORE_SERVICES, DEPLOYMENTS, ENDPOINT_SLICES, ENDPOINTS, INGRESSES, MANAGED_BY, PODS,
};
use hearth_dialects::kubernetes::{CLAIMS, CONFIG_MAPS, Metadata, SECRETS, SERVICE_ACCOUNTS};
use hearth_dialects::{Place, fission, knative, kubeless};
use hearth_model::ObjectRef;
use kube::Api;
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use serde_json::{Value, json};

use crate::api::{Kind, REVISIONS, Raw};
use crate::{Control, Scope};

/// A page of Packages holds their literals.
const PAGE_SIZE: u32 = 100;

#[derive(Debug)]
pub enum Change {
    Applied(Metadata, Value),
    /// Also comes before another object of the same name is applied.
    Deleted(ObjectRef),
    /// Comes once, after every object that existed at the start.
    Listed,
}

/// The changes of all that is served, and how many times [`Change::Listed`] will come.
pub fn all(control: &Control) -> (BoxStream<'static, Change>, usize) {
    let (client, scope, place) = (&control.client, &control.scope, &control.place());
    let mut watches = Vec::new();
    for kind in Kind::all() {
        for selector in selectors(&kind.resource, scope, place) {
            let mut config = watcher::Config::default().page_size(PAGE_SIZE);
            config.label_selector = selector;
            if place.is_cluster() && [SECRETS, CONFIG_MAPS, CLAIMS].contains(&kind.resource.as_str()) {
                let whole = |it: PartialObjectMeta<Raw>| Raw::from(json!({"metadata": it.metadata}));
                watches.extend(scope.apis(client, &kind).into_iter().map(|api| {
                    changes(&kind, watcher::watcher(api, config.clone()).default_backoff(), whole).boxed()
                }));
            } else {
                watches.extend(scope.apis(client, &kind).into_iter().map(|api| {
                    changes(&kind, watcher::watcher(api, config.clone()).default_backoff(), |it: Raw| it)
                        .boxed()
                }));
            }
        }
    }
    if let Some(list) =
        place.as_cluster().filter(|_| scope.serves(kubeless::GROUP)).map(|it| it.gateway_list())
        && let Some(kind) = Kind::of(&list)
    {
        let api = Api::<Raw>::namespaced_with(client.clone(), &list.namespace, &kind.api);
        let config = watcher::Config::default().fields(&format!("metadata.name={}", list.name));
        watches.push(changes(&kind, watcher::watcher(api, config).default_backoff(), |it| it).boxed());
    }
    let (count, changes) = (watches.len(), stream::select_all(watches));
    match place {
        Place::Machine => (changes.boxed(), count),
        Place::Cluster(_) => (contents::with_contents(control, changes).boxed(), count),
    }
}

/// One for each watch of the resource. `None` selects all of its objects.
fn selectors(resource: &str, scope: &Scope, place: &Place) -> Vec<Option<String>> {
    let own = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
    let of_triggers = scope.serves(fission::GROUP).then(|| format!("{own},{}", fission::TRIGGER_LABEL));
    // Also those that Knative made, before hearth took its place.
    let of_routes = scope.serves(knative::GROUP).then(|| knative::names::ROUTE.to_owned());
    let (label, value) = kubeless::CREATED_BY;
    let of_kubeless = scope.serves(kubeless::GROUP).then(|| format!("{own},{label}={value}"));
    let keeps_versions = scope.serves(fission::GROUP) || scope.serves(kubeless::GROUP);
    match (resource, place) {
        (REVISIONS, _) => Vec::from_iter(keeps_versions.then_some(Some(own))),
        (CORE_SERVICES | ENDPOINTS | ENDPOINT_SLICES | INGRESSES | DEPLOYMENTS | PODS, Place::Machine)
        | (SERVICE_ACCOUNTS, Place::Cluster(_)) => Vec::new(),
        (CORE_SERVICES, _) => of_triggers.into_iter().chain(of_routes).chain(of_kubeless).map(Some).collect(),
        (INGRESSES, _) => of_triggers.into_iter().chain(of_kubeless).map(Some).collect(),
        (ENDPOINTS | ENDPOINT_SLICES, _) => of_kubeless.into_iter().map(Some).collect(),
        (DEPLOYMENTS | PODS, _) => {
            let (label, value) = kubeless::doorway::LABEL;
            Vec::from_iter(scope.serves(kubeless::GROUP).then(|| Some(format!("{own},{label}={value}"))))
        }
        _ => vec![None],
    }
}

fn changes<K, S: Stream<Item = watcher::Result<Event<K>>>>(
    kind: &Kind,
    events: S,
    read: fn(K) -> Raw,
) -> impl Stream<Item = Change> + use<K, S> {
    let mut tracker = Tracker { resource: kind.resource.clone(), ..Tracker::default() };
    events.flat_map(move |event| {
        stream::iter(match event {
            Ok(Event::Init) => tracker.changes(Event::Init),
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                tracker.changes(Event::Apply(read(object)))
            }
            Ok(Event::InitDone) => tracker.changes(Event::InitDone),
            Ok(Event::Delete(object)) => tracker.changes(Event::Delete(read(object))),
            Err(error) => {
                tracing::warn!("the watch of {} will start again: {error}", tracker.resource);
                Vec::new()
            }
        })
    })
}

/// Works out the deletions that happened while no watch was open.
#[derive(Default)]
struct Tracker {
    resource: String,
    uids: HashMap<ObjectRef, String>,
    /// During a list, the known objects that it has not shown yet.
    unconfirmed: HashSet<ObjectRef>,
    has_listed: bool,
}

impl Tracker {
    fn changes(&mut self, event: Event<Raw>) -> Vec<Change> {
        let mut changes = Vec::new();
        match event {
            Event::Init => self.unconfirmed = self.uids.keys().cloned().collect(),
            Event::Apply(mut object) | Event::InitApply(mut object) => {
                // They are larger than the rest of an object, and nothing here reads them.
                if let Some(Value::Object(metadata)) = object.json.get_mut("metadata") {
                    metadata.remove("managedFields");
                }
                let metadata = Metadata::of(&self.resource, &object.json);
                self.unconfirmed.remove(&metadata.name);
                let previous = self.uids.insert(metadata.name.clone(), metadata.uid.clone());
                if previous.is_some_and(|uid| uid != metadata.uid) {
                    changes.push(Change::Deleted(metadata.name.clone()));
                }
                changes.push(Change::Applied(metadata, object.json));
            }
            Event::Delete(object) => {
                changes.push(self.forget(Metadata::of(&self.resource, &object.json).name))
            }
            Event::InitDone => {
                changes
                    .extend(std::mem::take(&mut self.unconfirmed).into_iter().map(|name| self.forget(name)));
                if !std::mem::replace(&mut self.has_listed, true) {
                    changes.push(Change::Listed);
                }
            }
        }
        changes
    }

    fn forget(&mut self, name: ObjectRef) -> Change {
        self.uids.remove(&name);
        Change::Deleted(name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn list(tracker: &mut Tracker, objects: &[(&str, &str)]) -> Vec<String> {
        let object =
            |(name, uid): &(&str, &str)| json!({"metadata": {"name": name, "uid": uid, "labels": 7}});
        let listed = objects.iter().map(|it| Event::InitApply(serde_json::from_value(object(it)).unwrap()));
        let events = [Event::Init].into_iter().chain(listed).chain([Event::InitDone]);
        let describe = |change| match change {
            Change::Applied(metadata, _) => format!("+{}", metadata.name.name),
            Change::Deleted(name) => format!("-{}", name.name),
            Change::Listed => "listed".to_owned(),
        };
        events.flat_map(|event| tracker.changes(event)).map(describe).collect()
    }

    #[test]
    fn a_second_list_reveals_what_was_deleted_or_replaced() {
        let mut tracker = Tracker::default();
        assert_eq!(list(&mut tracker, &[("a", "1"), ("b", "2"), ("c", "3")]), ["+a", "+b", "+c", "listed"]);
        assert_eq!(list(&mut tracker, &[("a", "1"), ("b", "4")]), ["+a", "-b", "+b", "-c"]);
    }
}
