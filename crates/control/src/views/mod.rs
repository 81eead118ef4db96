//! Pods, Deployments, Services and Events, put together from live state whenever somebody asks.

pub(crate) mod events;
mod pod_log;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hearth_dialects::fission::views::{self, EnvironmentView, FunctionView};
use hearth_dialects::fission::{ENVIRONMENTS, FUNCTIONS};
use hearth_dialects::knative::REVISIONS;
use hearth_dialects::knative::plans::CoreServices;
use hearth_dialects::knative::views::RevisionView;
use hearth_dialects::kubeless;
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::kubernetes::cluster::CORE_SERVICES;
use hearth_dispatch::Engine;
use hearth_model::ObjectRef;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::watch::Change;
use events::Events;
pub use pod_log::PodLog;

#[derive(Clone)]
pub struct Views {
    engine: Arc<dyn Engine>,
    started: Timestamp,
    known: Arc<Mutex<Known>>,
    events: Arc<Mutex<Events>>,
    /// By Route.
    core_services: Arc<Mutex<HashMap<ObjectRef, Arc<CoreServices>>>>,
}

/// Readers work on a copy, so that the control plane never waits for one.
#[derive(Clone, Default)]
struct Known {
    environments: HashMap<ObjectRef, Arc<EnvironmentView>>,
    functions: HashMap<ObjectRef, Arc<FunctionView>>,
    revisions: HashMap<ObjectRef, Arc<RevisionView>>,
    kubeless: HashMap<ObjectRef, Arc<kubeless::views::FunctionView>>,
}

impl Views {
    pub fn new(engine: Arc<dyn Engine>) -> Self {
        Self {
            engine,
            started: Timestamp::now(),
            known: Arc::default(),
            events: Arc::default(),
            core_services: Arc::default(),
        }
    }

    pub fn pods(&self) -> Vec<Value> {
        let known = self.known.lock().clone();
        let pooled = known.environments.iter().flat_map(|(name, environment)| {
            self.engine.observe_pool(name).map(|pool| environment.pods(&pool)).unwrap_or_default()
        });
        let instances = known.functions.iter().flat_map(|(name, function)| {
            function.pods(known.environment_of(function), &self.engine.instances(name))
        });
        let containers = known.revisions.iter().flat_map(|(name, it)| it.pods(&self.engine.instances(name)));
        let kubeless = known.kubeless.iter().flat_map(|(name, it)| it.pods(&self.engine.instances(name)));
        pooled.chain(instances).chain(containers).chain(kubeless).collect()
    }

    pub fn deployments(&self) -> Vec<Value> {
        let known = self.known.lock().clone();
        let pools = known
            .environments
            .iter()
            .filter_map(|(name, environment)| Some(environment.deployment(&self.engine.observe_pool(name)?)));
        let functions = known.functions.iter().filter_map(|(name, function)| {
            function.deployment(known.environment_of(function), self.engine.instances(name).len())
        });
        let revisions = known.revisions.iter().filter_map(|(name, revision)| {
            let fleet = self.engine.watch_fleet(name)?.borrow().clone();
            Some(revision.deployment(fleet.desired, fleet.ready))
        });
        let kubeless = known.kubeless.iter().map(|(name, it)| it.deployment(&self.engine.instances(name)));
        pools
            .chain(functions)
            .chain(revisions)
            .chain(kubeless)
            .chain(views::own_deployments(self.started))
            .collect()
    }

    pub fn services(&self) -> Vec<Value> {
        let routes: Vec<_> = self.core_services.lock().values().cloned().collect();
        let kubeless: Vec<_> = self.known.lock().kubeless.values().cloned().collect();
        let all =
            kubeless.iter().filter_map(|it| it.service()).chain(routes.iter().flat_map(|it| it.objects()));
        // A Function shows its Service only while it has that name, which a Route may want too.
        let mut names = HashSet::new();
        let is_first = |it: &Value| names.insert(Metadata::of(CORE_SERVICES, it).name);
        all.chain(views::services(self.started)).filter(is_first).collect()
    }

    pub(crate) fn show_kubeless(&self, view: kubeless::views::FunctionView) {
        self.known.lock().kubeless.insert(view.function.metadata.name.clone(), Arc::new(view));
    }

    pub(crate) fn show_core_services(&self, route: &ObjectRef, mut services: CoreServices) {
        let mut shown = self.core_services.lock();
        shown.get(route).inspect(|earlier| services.inherit(earlier));
        shown.insert(route.clone(), Arc::new(services));
    }

    pub fn events(&self) -> Vec<Value> {
        let (mut all, known) = (self.events.lock().all(), self.known.lock().clone());
        let functions = known.functions.values().map(|it| &it.metadata);
        let functions = functions.chain(known.kubeless.values().map(|it| &it.function.metadata));
        for owner in functions.chain(known.revisions.values().map(|it| &it.metadata)) {
            let incidents = self.engine.incidents(&owner.name).into_iter();
            all.extend(incidents.map(|incident| events::Event::of_incident(owner, incident)));
        }
        all.iter().map(events::Event::to_json).collect()
    }

    pub(crate) fn observe(&self, change: &Change) {
        match change {
            Change::Applied(metadata, object) => self.applied(metadata, object),
            Change::Deleted(name) => self.deleted(name),
            Change::Listed => {}
        }
    }

    fn applied(&self, metadata: &Metadata, object: &Value) {
        let name = metadata.name.clone();
        match &*name.resource {
            ENVIRONMENTS => {
                let environment = Arc::new(EnvironmentView::of(metadata.clone(), object));
                self.known.lock().environments.insert(name, environment);
            }
            REVISIONS => {
                let revision = Arc::new(RevisionView::of(metadata.clone(), object));
                self.known.lock().revisions.insert(name, revision);
            }
            FUNCTIONS => {
                let function = Arc::new(FunctionView::of(metadata.clone(), object));
                self.known.lock().functions.insert(name, function);
            }
            _ => {}
        }
        self.events.lock().observe(metadata, object, Timestamp::now());
    }

    fn deleted(&self, name: &ObjectRef) {
        self.events.lock().forget(name);
        self.core_services.lock().remove(name);
        let mut known = self.known.lock();
        known.environments.remove(name);
        known.functions.remove(name);
        known.revisions.remove(name);
        known.kubeless.remove(name);
    }
}

impl Known {
    fn environment_of(&self, function: &FunctionView) -> Option<&EnvironmentView> {
        self.environments.get(&function.environment).map(Arc::as_ref)
    }
}
