//! Carries out the plans for Services, Configurations, Routes and DomainMappings.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use hearth_dialects::knative::plans::{
    CORE_SERVICES, Object, Objects, Scene, configuration, domain_mapping, route, routing_state, service,
};
use hearth_dialects::knative::status::Report;
use hearth_dialects::knative::{
    CONFIGURATIONS, DOMAIN_CLAIMS, DOMAIN_MAPPINGS, REVISIONS, ROUTES, SERVICES, Settings,
};
use hearth_dialects::kubernetes::Metadata;
use hearth_model::ObjectRef;
use jiff::Timestamp;
use serde_json::Value;

use super::known::Known;
use super::writes::Writes;
use crate::addresses::{Addresses, Standing};
use crate::controller::Controller;
use crate::exposures::Exposures;
use crate::jobs::{Jobs, Lane, Pace};
use crate::statuses::Statuses;
use crate::url_space::UrlSpace;
use crate::{Control, Views};

pub struct Serving {
    settings: Arc<Settings>,
    urls: UrlSpace,
    exposures: Exposures,
    views: Option<Views>,
    addresses: Addresses,
    known: Known,
    pending: BTreeSet<(Stage, ObjectRef)>,
    jobs: Jobs,
    writes: Writes,
    statuses: Statuses<Report>,
    alarms: Lane<Timestamp, (), Infallible>,
}

/// The order of reconciling: all traffic has moved before a Revision is put in reserve or a Service is Ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Configuration,
    Route,
    DomainMapping,
    RoutingState,
    Service,
}

impl Stage {
    fn entry(name: &ObjectRef) -> Option<(Self, ObjectRef)> {
        let stage = match &*name.resource {
            CONFIGURATIONS => Self::Configuration,
            ROUTES => Self::Route,
            DOMAIN_MAPPINGS => Self::DomainMapping,
            REVISIONS => Self::RoutingState,
            SERVICES => Self::Service,
            _ => return None,
        };
        Some((stage, name.clone()))
    }
}

impl Serving {
    pub fn new(control: &Control, urls: UrlSpace, exposures: Exposures) -> Self {
        let settings = control.settings.borrow().clone();
        urls.set_domains(domains(&settings));
        Self {
            settings,
            urls,
            exposures,
            views: control.views.clone(),
            addresses: Addresses::new(control.client.clone(), ROUTES),
            known: Known::default(),
            pending: BTreeSet::new(),
            jobs: Jobs::default(),
            writes: Writes::new(control.client.clone()),
            statuses: Statuses::new(control),
            alarms: Lane::new(Pace::WAITS),
        }
    }

    fn reconcile(&mut self, stage: Stage, name: &ObjectRef) {
        let Some(object) = self.known.get(name) else { return };
        let (refusal, now) = (self.writes.refusal(name), Timestamp::now());
        let scene = Scene { objects: &self.known, settings: &self.settings, now, refusal: refusal.as_ref() };
        let (mut writes, mut report, mut wake_at) = (Vec::new(), None, None);
        match stage {
            Stage::Configuration => {
                configuration::Plan { writes, report, wake_at } = configuration::plan(scene, object);
            }
            Stage::Route => {
                let mut plan = route::plan(scene, object);
                let published = self.exposures.publish(name, plan.routes, &plan.outcome.exposure);
                let cluster = self.settings.place.as_cluster().filter(|_| !object.is_terminating);
                let standing = cluster.map(|cluster| {
                    self.addresses.ensure(
                        &mut self.jobs,
                        &object.metadata,
                        plan.core_services.on_cluster(cluster),
                    )
                });
                self.views.as_ref().inspect(|views| views.show_core_services(name, plan.core_services));
                if let Some(Standing::Refused(cause)) = &standing {
                    plan.outcome.unmade = Some(cause.clone());
                }
                wake_at = plan.wake_at;
                report = (!matches!(standing, Some(Standing::Coming)))
                    .then(|| plan.outcome.report(&published, &self.settings));
            }
            Stage::DomainMapping => {
                let mut plan = domain_mapping::plan(scene, object);
                let published =
                    self.exposures.publish(name, Vec::from_iter(plan.route.take()), &plan.exposure);
                report = Some(plan.report(&published, &self.settings));
            }
            Stage::RoutingState => writes.extend(routing_state::plan(scene, object)),
            Stage::Service => {
                let plan = service::plan(scene, object);
                // To repeat what a child is about to take back would cost a write, and could be a stale failure.
                let is_early = plan.is_provisional
                    || service::children(object).iter().any(|it| self.statuses.is_writing(it));
                (writes, report) = (plan.writes, (!is_early).then_some(plan.report));
            }
        }
        // It serves until it is gone, but makes nothing more.
        if object.is_terminating {
            (writes, report) = (Vec::new(), None);
        }
        self.writes.ensure(&mut self.jobs, &object.metadata, writes);
        match report {
            Some(report) => self.statuses.report(&mut self.jobs, name, report),
            None => self.statuses.hold(name),
        }
        match wake_at {
            Some(time) => self.alarms.ensure(&mut self.jobs, name, time, move || sleep_until(time)),
            None => self.alarms.cancel(name),
        }
    }

    /// Those that refer to the object, and those that it refers to.
    fn mark_relatives(&mut self, name: &ObjectRef) {
        let references = self.known.references(name);
        let sharers = references
            .iter()
            .filter(|it| &*it.resource == CORE_SERVICES)
            .flat_map(|it| self.known.dependants(it));
        self.pending
            .extend(self.known.dependants(name).chain(references).chain(sharers).filter_map(Stage::entry));
    }
}

impl Controller for Serving {
    fn applied(&mut self, metadata: &Metadata, stored: &Value) {
        let name = &metadata.name;
        self.addresses.applied(name, stored).inspect(|owner| self.mark(owner));
        if Stage::entry(name).is_none() && ![DOMAIN_CLAIMS, CORE_SERVICES].contains(&&*name.resource) {
            return;
        }
        if ![REVISIONS, DOMAIN_CLAIMS, CORE_SERVICES].contains(&&*name.resource) {
            self.statuses.observe(metadata, stored);
        }
        self.mark(name);
        if self.known.insert(Object::of(metadata, stored)) {
            self.mark_relatives(name);
            self.known.link(name, &self.settings);
            self.mark_relatives(name);
        }
    }

    fn deleted(&mut self, name: &ObjectRef) {
        self.addresses.deleted(name).inspect(|owner| self.mark(owner));
        if self.known.get(name).is_none() {
            return;
        }
        self.mark_relatives(name);
        // A parent may have to make the very write that it has just made.
        self.known
            .dependants(name)
            .chain(self.known.references(name))
            .chain([name])
            .for_each(|it| self.writes.forget(it));
        self.known.remove(name);
        self.exposures.withdraw(name);
        self.statuses.forget(name);
        self.alarms.cancel(name);
    }

    fn mark(&mut self, name: &ObjectRef) {
        self.pending.extend(Stage::entry(name));
    }

    fn settings_changed(&mut self, settings: &Arc<Settings>) {
        self.settings = settings.clone();
        self.urls.set_domains(domains(settings));
        for name in self.known.names() {
            self.known.link(&name, settings);
            self.mark(&name);
        }
    }

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        async {
            let owner = self.jobs.next().await;
            self.mark(&owner);
        }
        .boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        let Some((stage, name)) = self.pending.pop_first() else { return false };
        self.reconcile(stage, &name);
        // These see further than their references: a Service its children's writes, a Revision its
        // Configuration's Routes, and a Route the latest ready Revision.
        let later = self.known.dependants(&name).filter_map(Stage::entry).filter(|(it, _)| *it > stage);
        self.pending.extend(later);
        true
    }
}

fn domains(settings: &Settings) -> Vec<String> {
    settings.domains.iter().map(|domain| domain.name.clone()).collect()
}

/// By the wall clock, which may be set back meanwhile.
async fn sleep_until(time: Timestamp) -> Result<(), Infallible> {
    while let Ok(rest) = time.duration_since(Timestamp::now()).try_into() {
        tokio::time::sleep(rest).await;
    }
    Ok(())
}
