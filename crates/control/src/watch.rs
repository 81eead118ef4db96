//! One kind's objects as a stream of changes, with nothing lost when a watch has to start over.

use std::collections::{HashMap, HashSet};

use futures::{Stream, StreamExt, stream};
use hearth_dialects::kubernetes::Metadata;
use hearth_model::ObjectRef;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use serde_json::Value;

use crate::api::{Kind, REVISIONS, Raw};
use crate::revisions::MANAGED_BY;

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

pub fn changes(client: &Client, kind: Kind) -> impl Stream<Item = Change> + Send + use<> {
    let mut config = watcher::Config::default().page_size(PAGE_SIZE);
    if kind.resource == REVISIONS {
        config = config.labels(&format!("{}={}", MANAGED_BY.0, MANAGED_BY.1));
    }
    let events = watcher::watcher(Api::<Raw>::all_with(client.clone(), &kind.api), config).default_backoff();
    let mut tracker = Tracker { resource: kind.resource, ..Tracker::default() };
    events.flat_map(move |event| {
        stream::iter(match event {
            Ok(event) => tracker.changes(event),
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
