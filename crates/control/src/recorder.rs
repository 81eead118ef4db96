//! Writes to a cluster the Events that one machine shows as views. A flood of them costs only so many calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::{fission, knative, kubeless};
use hearth_dispatch::Engine;
use hearth_model::ObjectRef;
use jiff::Timestamp;
use kube::Client;
use kube::api::{Api, ApiResource, GroupVersionKind, Patch, PatchParams};
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Control;
use crate::api::{MANAGER, Raw, is_gone};
use crate::controller::Controller;
use crate::views::events::{Event, Events};

const PERIOD: Duration = Duration::from_secs(1);
const MOST_PER_PERIOD: usize = 5;
/// An Event that keeps repeating has its count written this seldom.
const REPEAT_PAUSE: Duration = Duration::from_secs(10);
const MOST_WAITING: usize = 256;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Recorder {
    client: Client,
    engine: Arc<dyn Engine>,
    events: Events,
    /// The objects that can have incidents.
    owners: HashMap<ObjectRef, Metadata>,
    backlog: Backlog,
    /// The last period's calls, and then the wait for the next.
    round: LocalBoxFuture<'static, ()>,
}

#[derive(Default)]
struct Backlog {
    /// Oldest first, each with a name for it if it is not to have the usual one.
    waiting: Vec<(Event, Option<String>)>,
    /// When each was written, for as long as that holds back its next write.
    written: HashMap<u64, Instant>,
    dropped: u64,
}

impl Recorder {
    pub fn new(Control { client, engine, .. }: &Control) -> Self {
        let (events, owners, backlog) = Default::default();
        let round = async {}.boxed_local();
        Self { client: client.clone(), engine: engine.clone(), events, owners, backlog, round }
    }

    fn next_round(&mut self) -> LocalBoxFuture<'static, ()> {
        for (owner, incident) in self.engine.take_incident_news() {
            let Some(metadata) = self.owners.get(&owner) else { continue };
            let event = Event::of_incident(metadata, incident);
            // The usual name has its first time, which changes as more of those who saw it report.
            let name = format!("{}.{:x}", owner.name, event.id);
            self.backlog.add(event, Some(name));
        }
        let now = Instant::now();
        let due = self.backlog.take(now).into_iter();
        let writes = join_all(due.map(|(event, name)| write(self.client.clone(), event, name)));
        async move { _ = tokio::join!(writes, sleep_until(now + PERIOD)) }.boxed_local()
    }
}

impl Controller for Recorder {
    fn applied(&mut self, metadata: &Metadata, object: &Value) {
        if [fission::FUNCTIONS, knative::REVISIONS, kubeless::FUNCTIONS].contains(&&*metadata.name.resource) {
            self.owners.insert(metadata.name.clone(), metadata.clone());
        }
        if let Some(event) = self.events.observe(metadata, object, Timestamp::now()) {
            self.backlog.add(event.clone(), None);
        }
    }

    fn deleted(&mut self, name: &ObjectRef) {
        self.events.forget(name);
        self.owners.remove(name);
        self.backlog.waiting.retain(|(event, _)| event.object != *name);
    }

    fn mark(&mut self, _name: &ObjectRef) {}

    /// Never ends, since nothing is reconciled for an Event.
    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        async {
            loop {
                (&mut self.round).await;
                self.round = self.next_round();
            }
        }
        .boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        false
    }
}

impl Backlog {
    fn add(&mut self, event: Event, name: Option<String>) {
        match self.waiting.iter_mut().find(|(it, _)| it.id == event.id) {
            Some((earlier, _)) => *earlier = event,
            None => self.waiting.push((event, name)),
        }
        if self.waiting.len() > MOST_WAITING {
            self.waiting.remove(self.waiting.iter().position(|(it, _)| !it.is_warning).unwrap_or(0));
            self.dropped += 1;
        }
    }

    /// One period's worth, warnings first.
    fn take(&mut self, now: Instant) -> Vec<(Event, Option<String>)> {
        self.written.retain(|_, time| now < *time + REPEAT_PAUSE);
        self.waiting.sort_by_key(|(event, _)| !event.is_warning);
        let due = self.waiting.extract_if(.., |(event, _)| !self.written.contains_key(&event.id));
        let due = Vec::from_iter(due.take(MOST_PER_PERIOD));
        self.written.extend(due.iter().map(|(event, _)| (event.id, now)));
        if self.waiting.is_empty() && self.dropped > 0 {
            let dropped = std::mem::take(&mut self.dropped);
            tracing::info!("{dropped} Events were left out, as they came faster than they are written");
        }
        due
    }
}

/// It is tried once. The object's status and its log have the same news.
async fn write(client: Client, event: Event, name: Option<String>) {
    let mut manifest = event.to_json();
    let name = name.unwrap_or_else(|| manifest["metadata"]["name"].as_str().unwrap_or_default().to_owned());
    manifest["metadata"] = serde_json::json!({"name": name});
    (manifest["apiVersion"], manifest["kind"]) = ("v1".into(), "Event".into());
    let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk("", "v1", "Event"), "events");
    let api = Api::<Raw>::namespaced_with(client, &event.object.namespace, &resource);
    let (applying, manifest) = (PatchParams::apply(MANAGER).force(), Patch::Apply(manifest));
    let cause = match timeout(CALL_TIMEOUT, api.patch(&name, &applying, &manifest)).await {
        Ok(Ok(_)) => return,
        Ok(Err(kube::Error::Api(status))) if is_gone(&status) => return,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("the API server did not answer within {} s", CALL_TIMEOUT.as_secs()),
    };
    tracing::warn!("an Event about {} is lost: {cause}", event.object);
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use hearth_model::{Incident, Reason};
    use serde_json::json;

    use super::*;

    fn event(owner: usize, count: u64) -> Event {
        let about = Metadata::of(fission::FUNCTIONS, &json!({"metadata": {"uid": owner.to_string()}}));
        let (failure, time) = (Reason::FunctionError.into(), SystemTime::UNIX_EPOCH);
        Event::of_incident(&about, Incident { failure, first: time, last: time, count })
    }

    fn counts(backlog: &mut Backlog, now: Instant) -> Vec<Value> {
        backlog.take(now).iter().map(|(event, _)| event.to_json()["count"].take()).collect()
    }

    #[test]
    fn repeats_are_written_seldom_and_the_last_count_is_not_lost() {
        let (mut backlog, now) = (Backlog::default(), Instant::now());
        backlog.add(event(0, 1), None);
        assert_eq!(counts(&mut backlog, now), [1]);
        (2..=9).for_each(|count| backlog.add(event(0, count), None));
        assert!(backlog.take(now + PERIOD).is_empty());
        assert_eq!(counts(&mut backlog, now + REPEAT_PAUSE), [9]);
    }

    #[test]
    fn a_flood_is_bounded_and_pushes_out_no_warning() {
        let mut backlog = Backlog::default();
        backlog.add(event(0, 7), None);
        for owner in 1..MOST_WAITING * 2 {
            let mut normal = event(owner, 1);
            normal.is_warning = false;
            backlog.add(normal, None);
        }
        assert_eq!(backlog.waiting.len(), MOST_WAITING);
        assert_eq!(counts(&mut backlog, Instant::now()), [7, 1, 1, 1, 1]);
    }
}
