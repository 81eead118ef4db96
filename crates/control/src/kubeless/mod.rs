//! The reconcilers of Kubeless's kinds, and the state that they share.

mod code;
mod default_settings;
mod doorways;
mod event_trigger;
mod function;
mod objects;
mod orphans;
mod ports;
mod pushes;
mod runtimes;
mod services;
mod trigger;

use std::collections::BTreeSet;
use std::sync::Arc;

use default_settings::DefaultSettings;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use hearth_dialects::kubeless::{
    EVENT_TRIGGERS, FUNCTIONS, HTTP_TRIGGERS, Settings, Version, invocation_path,
};
use hearth_dialects::kubernetes::Metadata;
use hearth_model::{Digest, ObjectRef};
use hearth_telemetry::Logs;
use objects::Objects;
use orphans::Orphans;
use pushes::Pushes;
use runtimes::Runtimes;
use serde_json::Value;
use services::Services;
use tokio::sync::watch;

use crate::Control;
use crate::addresses::Addresses;
use crate::api::REVISIONS;
use crate::dependencies::Dependencies;
use crate::event_triggers::EventTriggers;
use crate::exposures::Exposures;
use crate::jobs::Jobs;
use crate::rollouts::Rollouts;
use crate::statuses::Statuses;
use crate::supplies::Supplies;
use crate::troubles::Troubles;
use crate::url_space::UrlSpace;

pub struct Controller {
    settings: watch::Receiver<Arc<Settings>>,
    default_settings: DefaultSettings,
    objects: Objects,
    dependencies: Dependencies,
    pending: BTreeSet<(Stage, ObjectRef)>,
    jobs: Jobs,
    statuses: Statuses,
    code: code::State,
    runtimes: Runtimes,
    rollouts: Rollouts<Version>,
    /// `None` on a cluster.
    images: Option<Supplies>,
    pushes: Pushes,
    troubles: Troubles,
    event_triggers: EventTriggers,
    orphans: Orphans,
    logs: Logs,
    urls: UrlSpace,
    exposures: Exposures,
    services: Services,
    ingresses: Addresses,
    public_port: u16,
}

/// The order of reconciling: a trigger sees its Function settled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Function,
    Trigger,
    EventTrigger,
}

impl Stage {
    fn of(name: &ObjectRef) -> Option<Self> {
        match &*name.resource {
            FUNCTIONS => Some(Self::Function),
            HTTP_TRIGGERS => Some(Self::Trigger),
            resource => EVENT_TRIGGERS.contains(&resource).then_some(Self::EventTrigger),
        }
    }

    fn entry(name: &ObjectRef) -> Option<(Self, ObjectRef)> {
        Some((Self::of(name)?, name.clone()))
    }
}

impl Controller {
    pub fn new(control: &Control, urls: UrlSpace, exposures: Exposures) -> Self {
        Self {
            settings: control.kubeless_settings.clone(),
            default_settings: DefaultSettings::new(control.client.clone()),
            objects: Objects::new(control),
            dependencies: Dependencies::default(),
            pending: BTreeSet::new(),
            jobs: Jobs::default(),
            statuses: Statuses::new(control),
            code: code::State::new(control),
            runtimes: Runtimes::new(control),
            rollouts: Rollouts::new(control, FUNCTIONS),
            images: Supplies::new(control),
            pushes: Pushes::new(control.artifacts.clone()),
            troubles: Troubles::new(&*control.engine),
            event_triggers: EventTriggers::new(control, invocation_path),
            orphans: Orphans::new(control.client.clone()),
            logs: control.logs.clone(),
            services: Services::new(control, urls.clone()),
            ingresses: Addresses::new(control.client.clone(), HTTP_TRIGGERS),
            public_port: control.settings.borrow().public_port,
            urls,
            exposures,
        }
    }

    fn mark_dependants(&mut self, name: &ObjectRef) {
        self.pending.extend(self.dependencies.dependants(name).filter_map(Stage::entry));
    }

    /// What was read of the object is not what it was.
    fn spec_changed(&mut self, name: &ObjectRef) {
        if Stage::of(name) == Some(Stage::Function) {
            self.release_images(name);
            self.code.forget_failure(name);
        }
        self.pending.extend(Stage::entry(name));
        self.mark_dependants(name);
    }

    /// Those that a Function runs and builds on are looked up again.
    fn release_images(&mut self, function: &ObjectRef) {
        if let Some(images) = &mut self.images {
            images.release(function);
            images.release(&code::build_of(function));
        }
    }

    fn take_up_settings(&mut self) {
        let latest = self.settings.borrow_and_update().clone();
        if !Arc::ptr_eq(&latest, &self.objects.settings) {
            self.objects.read_by(latest).iter().for_each(|name| self.spec_changed(name));
            self.pending.extend(self.objects.names().filter_map(Stage::entry));
        }
    }
}

impl crate::controller::Controller for Controller {
    fn applied(&mut self, metadata: &Metadata, object: &Value) {
        let name = &metadata.name;
        if &*name.resource == REVISIONS {
            return self.rollouts.observe(name, Some(object)).iter().for_each(|owner| self.mark(owner));
        }
        if &*name.resource == FUNCTIONS {
            self.code.observe(name, object);
            if self.objects.relabel(name, object) {
                self.mark_dependants(&event_trigger::labels_in(&name.namespace));
            }
        }
        if Stage::of(name).is_some() {
            self.statuses.observe(metadata, object);
            self.mark(name);
        }
        let mut addressed = self.services.applied(metadata, object);
        addressed.extend(self.ingresses.applied(name, object));
        self.pending.extend(addressed.iter().filter_map(Stage::entry));
        self.pushes.applied(metadata, object);
        let logged_in = self.images.as_mut().map(|images| images.applied(metadata, object));
        logged_in.iter().flatten().for_each(|owner| self.mark(owner));
        if self.objects.insert(metadata, object) {
            self.orphans.spare(name);
            self.spec_changed(name);
        }
    }

    fn deleted(&mut self, name: &ObjectRef) {
        if &*name.resource == REVISIONS {
            return self.rollouts.observe(name, None).iter().for_each(|owner| self.mark(owner));
        }
        self.objects.remove(name);
        let mut addressed = self.services.deleted(name);
        addressed.extend(self.ingresses.deleted(name));
        self.pending.extend(addressed.iter().filter_map(Stage::entry));
        self.images.iter_mut().for_each(|images| images.deleted(name));
        self.pushes.deleted(name);
        self.statuses.forget(name);
        self.orphans.spare(name);
        self.dependencies.set(name, Vec::new());
        self.mark_dependants(name);
        match Stage::of(name) {
            Some(Stage::Function) => self.remove_function(name),
            Some(Stage::Trigger) => self.exposures.withdraw(name),
            Some(Stage::EventTrigger) => self.event_triggers.remove(name),
            None => {}
        }
    }

    /// News of a pool, a doorway or a build is for the Functions that it serves.
    fn mark(&mut self, name: &ObjectRef) {
        let users = self
            .runtimes
            .users(name)
            .chain(self.services.doorways.users(name))
            .cloned()
            .chain(code::function_of_build(name));
        self.pending.extend(users.chain([name.clone()]).filter_map(|it| Stage::entry(&it)));
    }

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        async {
            let owners = tokio::select! {
                owner = self.jobs.next() => vec![owner],
                Some(owners) = OptionFuture::from(self.images.as_mut().map(Supplies::next)) => owners,
                owners = self.troubles.next() => owners,
                owners = self.event_triggers.outdated() => owners,
                Ok(()) = self.settings.changed() => Vec::new(),
            };
            owners.iter().for_each(|owner| self.mark(owner));
        }
        .boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        self.default_settings.ensure(&mut self.jobs);
        self.take_up_settings();
        let Some((stage, name)) = self.pending.pop_first() else {
            self.services.doorways.remove_unused(&mut self.jobs);
            return false;
        };
        match stage {
            Stage::Function => self.reconcile_function(&name),
            Stage::Trigger => self.reconcile_trigger(&name),
            Stage::EventTrigger => self.reconcile_event_trigger(&name),
        }
        true
    }

    fn needed_artifacts(&self) -> Vec<Digest> {
        let functions = self.objects.functions.values().flat_map(|function| &function.spec);
        let named = functions.filter_map(|function| function.source.as_ref()?.archive.digest());
        named.chain(self.code.artifacts()).collect()
    }

    fn building_namespaces(&self) -> Vec<Arc<str>> {
        self.objects.functions.keys().map(|name| name.namespace.clone()).collect()
    }

    /// On a cluster a pool outlives the controller, and would be taken for left over. On one machine the
    /// first client may ask for kubeless-config at once.
    fn is_restored(&self) -> bool {
        match self.objects.place.is_cluster() {
            true => !self.runtimes.is_preparing_a_pool(),
            false => self.default_settings.has_been_tried(),
        }
    }
}
