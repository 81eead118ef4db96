//! The reconcilers of Fission's kinds, and the state that they share.

mod canary;
mod cli_updates;
mod environment;
mod event_trigger;
mod function;
mod images;
mod objects;
mod package;
mod promotion;
mod trigger;

use std::collections::BTreeSet;
use std::sync::Arc;

use cli_updates::CliUpdates;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use hearth_dialects::fission::{
    CANARY_CONFIGS, ENVIRONMENTS, EVENT_TRIGGERS, FUNCTIONS, HTTP_TRIGGERS, PACKAGES, Version,
    invocation_path,
};
use hearth_dialects::kubernetes::Metadata;
use hearth_model::{Digest, ObjectRef};
use objects::Objects;
use serde_json::Value;

use crate::Control;
use crate::addresses::Addresses;
use crate::api::REVISIONS;
use crate::dependencies::Dependencies;
use crate::event_triggers::EventTriggers;
use crate::exposures::Exposures;
use crate::jobs::Jobs;
use crate::pools::Pools;
use crate::rollouts::{Offer, Rollouts};
use crate::statuses::Statuses;
use crate::supplies::Supplies;
use crate::troubles::Troubles;

pub struct Controller {
    control: Control,
    objects: Objects,
    dependencies: Dependencies,
    pending: BTreeSet<(Stage, ObjectRef)>,
    jobs: Jobs,
    statuses: Statuses,
    cli_updates: CliUpdates,
    pools: Pools,
    packages: package::State,
    rollouts: Rollouts<Version>,
    /// `None` on a cluster.
    images: Option<Supplies>,
    addresses: Addresses,
    troubles: Troubles,
    event_triggers: EventTriggers,
    canaries: canary::State,
    exposures: Exposures,
}

/// The order of reconciling: an object comes after all that it refers to, and so sees them settled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Environment,
    Package,
    Function,
    Trigger,
    EventTrigger,
    Canary,
}

impl Stage {
    fn of(name: &ObjectRef) -> Option<Self> {
        match &*name.resource {
            ENVIRONMENTS => Some(Self::Environment),
            PACKAGES => Some(Self::Package),
            FUNCTIONS => Some(Self::Function),
            HTTP_TRIGGERS => Some(Self::Trigger),
            resource if EVENT_TRIGGERS.contains(&resource) => Some(Self::EventTrigger),
            CANARY_CONFIGS => Some(Self::Canary),
            _ => None,
        }
    }

    fn entry(name: &ObjectRef) -> Option<(Self, ObjectRef)> {
        Some((Self::of(name)?, name.clone()))
    }
}

impl Controller {
    pub fn new(control: Control, exposures: Exposures) -> Self {
        Self {
            objects: Objects {
                place: control.place(),
                languages: control.languages.clone(),
                cross_namespace_references: control.cross_namespace_references,
                restrictions: control.engine.restrictions(),
                seal: control.seal.clone(),
                ..Objects::default()
            },
            dependencies: Dependencies::default(),
            pending: BTreeSet::new(),
            jobs: Jobs::default(),
            statuses: Statuses::new(&control),
            cli_updates: CliUpdates::new(),
            pools: Pools::new(&control),
            packages: package::State::new(&control),
            rollouts: Rollouts::new(&control, FUNCTIONS),
            images: Supplies::new(&control),
            addresses: Addresses::new(control.client.clone(), HTTP_TRIGGERS),
            troubles: Troubles::new(&*control.engine),
            event_triggers: EventTriggers::new(&control, invocation_path),
            canaries: canary::State::new(),
            exposures,
            control,
        }
    }

    fn offer(&mut self, name: &ObjectRef, offer: Offer) {
        if self.objects.offers.get(name) != Some(&offer) {
            self.objects.offers.insert(name.clone(), offer);
            self.mark_dependants(name);
        }
    }

    fn mark_dependants(&mut self, name: &ObjectRef) {
        self.pending.extend(self.dependencies.dependants(name).filter_map(Stage::entry));
    }
}

impl crate::controller::Controller for Controller {
    fn applied(&mut self, metadata: &Metadata, object: &Value) {
        let name = metadata.name.clone();
        if &*name.resource == REVISIONS {
            return self.rollouts.observe(&name, Some(object)).iter().for_each(|owner| self.mark(owner));
        }
        if &*name.resource == PACKAGES {
            self.packages.observe(metadata, object);
        }
        if &*name.resource == FUNCTIONS && self.objects.place.is_cluster() {
            self.cli_updates.observe(&name, object);
        }
        if Stage::of(&name).is_some() {
            self.statuses.observe(metadata, object);
            self.mark(&name);
        }
        let logged_in =
            self.images.as_mut().map(|images| images.applied(metadata, object)).unwrap_or_default();
        logged_in
            .into_iter()
            .map(images::object_of)
            .chain(self.addresses.applied(&name, object))
            .for_each(|owner| self.mark(&owner));
        let is_known_package = self.objects.packages.contains_key(&name);
        if self.objects.insert(metadata, object) {
            for dependant in self.dependencies.dependants(&name).filter(|_| is_known_package) {
                self.cli_updates.package_changed(&mut self.jobs, dependant);
            }
            if Stage::of(&name).is_some() {
                self.release_images(&name);
            }
            self.mark_dependants(&name);
        }
    }

    fn deleted(&mut self, name: &ObjectRef) {
        if &*name.resource == REVISIONS {
            return self.rollouts.observe(name, None).iter().for_each(|owner| self.mark(owner));
        }
        self.objects.remove(name);
        self.release_images(name);
        self.images.iter_mut().for_each(|images| images.deleted(name));
        self.addresses.deleted(name).inspect(|owner| self.mark(owner));
        self.statuses.forget(name);
        self.cli_updates.forget(name);
        self.dependencies.set(name, Vec::new());
        self.mark_dependants(name);
        match Stage::of(name) {
            Some(Stage::Environment) => self.remove_environment(name),
            Some(Stage::Package) => self.remove_package(name),
            Some(Stage::Function) => self.remove_function(name),
            Some(Stage::Trigger) => self.exposures.withdraw(name),
            Some(Stage::EventTrigger) => self.event_triggers.remove(name),
            None => {}
            Some(Stage::Canary) => self.canaries.forget(name),
        }
    }

    fn mark(&mut self, name: &ObjectRef) {
        self.pending.extend(Stage::entry(name));
    }

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        async {
            let owners = tokio::select! {
                owner = self.jobs.next() => vec![owner],
                Some(owners) = OptionFuture::from(self.images.as_mut().map(Supplies::next)) => owners,
                owners = self.troubles.next() => owners,
                owners = self.event_triggers.outdated() => owners,
            };
            owners.into_iter().for_each(|owner| self.mark(&images::object_of(owner)));
        }
        .boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        let Some((stage, name)) = self.pending.pop_first() else { return false };
        match stage {
            Stage::Environment => self.reconcile_environment(&name),
            Stage::Package => self.reconcile_package(&name),
            Stage::Function => self.reconcile_function(&name),
            Stage::Trigger => self.reconcile_trigger(&name),
            Stage::EventTrigger => self.reconcile_event_trigger(&name),
            Stage::Canary => self.reconcile_canary(&name),
        }
        true
    }

    fn needed_artifacts(&self) -> Vec<Digest> {
        self.artifacts_of_packages()
    }

    fn building_namespaces(&self) -> Vec<Arc<str>> {
        self.objects.packages.keys().map(|name| name.namespace.clone()).collect()
    }

    /// On a cluster a pool outlives the controller, and would be taken for left over. Nothing is slow to prepare there.
    fn is_restored(&self) -> bool {
        let is_preparing = |name| self.pools.is_preparing(name);
        !self.objects.place.is_cluster() || !self.objects.environments.keys().any(is_preparing)
    }
}
