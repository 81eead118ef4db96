//! Hands the event triggers of any dialect to their engine, and reports what it says of them.

mod claims;
mod sightings;

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use hearth_dialects::Place;
use hearth_dialects::events::{self, Callee, Firing, TriggerSettings};
use hearth_dialects::kubernetes::{Configs, Metadata};
use hearth_dialects::status::{Input, Report, Verdict};
use hearth_dispatch::Engine;
use hearth_model::{Destination, ObjectRef, ObjectWatch, TriggerState};
use hearth_triggers::{Api, Sighting, Triggers};
use jiff::Timestamp;
use tokio::sync::watch;

use crate::Control;
use crate::jobs::Jobs;
use crate::rollouts::Offer;
use crate::triggers::worst_offer;

pub struct EventTriggers {
    triggers: Triggers,
    engine: Arc<dyn Engine>,
    place: Place,
    settings: watch::Receiver<Arc<TriggerSettings>>,
    invocation_path: fn(&str, &str) -> String,
    states: HashMap<ObjectRef, watch::Receiver<TriggerState>>,
}

/// One object, and all that it is decided from.
pub struct Scene<'a> {
    pub metadata: &'a Metadata,
    pub firing: Result<&'a Firing, &'a Verdict>,
    /// At least one, or why there is none.
    pub functions: Result<Vec<ObjectRef>, Verdict>,
    pub configs: &'a Configs,
    pub offers: &'a HashMap<ObjectRef, Offer>,
}

impl Scene<'_> {
    pub fn needs(&self) -> Vec<ObjectRef> {
        let secret = self.firing.ok().and_then(|firing| firing.secret(&self.metadata.name));
        self.functions.iter().flatten().cloned().chain(secret).collect()
    }
}

impl EventTriggers {
    pub fn new(control: &Control, invocation_path: fn(&str, &str) -> String) -> Self {
        Self {
            triggers: control.triggers.clone(),
            engine: control.engine.clone(),
            place: control.place(),
            settings: control.trigger_settings.clone(),
            invocation_path,
            states: HashMap::new(),
        }
    }

    /// `jobs` will name the object whenever its triggers have news.
    pub fn reconcile(&mut self, jobs: &mut Jobs, scene: Scene, mut inputs: Vec<Input>) -> Report {
        let Scene { metadata, firing, functions, configs, offers } = scene;
        let settings = self.settings.borrow().clone();
        let lower = |firing: &Firing, target: &ObjectRef| {
            let path = (self.invocation_path)(&target.namespace, &target.name);
            let policy = self.engine.target(target).map(|it| it.policy);
            firing.lower(
                metadata,
                &Callee { target: target.clone(), path, policy },
                configs,
                &settings,
                &self.place,
            )
        };
        let lowered: Result<Vec<_>, Verdict> = firing.map_err(Clone::clone).and_then(|firing| {
            functions.as_ref().map_err(Clone::clone)?.iter().map(|target| lower(firing, target)).collect()
        });
        let name = &metadata.name;
        let news = self.triggers.set(name, lowered.clone().unwrap_or_default());
        let state = self.states.entry(name.clone()).or_insert_with(|| {
            jobs.follow(name, news.clone());
            news
        });
        let destinations = functions.into_iter().flatten().map(|target| Destination { target, weight: 1 });
        let function = worst_offer(&Vec::from_iter(destinations), offers, &mut inputs);
        let (running, state) = (lowered.as_deref(), state.borrow().clone());
        let mut report = events::report(firing.ok(), running, &state, function, inputs, Timestamp::now());
        if settings.loses_record {
            events::warn_of_record(&mut report, running.unwrap_or_default());
        }
        report
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.states.remove(name);
        self.triggers.remove(name);
    }

    /// Waits for the operator's settings to change, and returns the objects that must be looked at again.
    pub async fn outdated(&mut self) -> Vec<ObjectRef> {
        if self.settings.changed().await.is_err() {
            return std::future::pending().await;
        }
        self.states.keys().cloned().collect()
    }
}

/// The API server, as the trigger engine needs it.
pub struct TriggerApi {
    pub client: kube::Client,
    pub place: Place,
}

impl Api for TriggerApi {
    fn watch(&self, watch: &ObjectWatch) -> BoxStream<'static, Sighting> {
        sightings::of(self.client.clone(), watch).boxed()
    }

    fn claim(&self, owner: &ObjectRef, tick: Timestamp) -> BoxFuture<'static, Result<bool, String>> {
        match self.place {
            // Only one server can hold the data folder.
            Place::Machine => std::future::ready(Ok(true)).boxed(),
            Place::Cluster(_) => claims::claim(self.client.clone(), owner.clone(), tick).boxed(),
        }
    }
}
