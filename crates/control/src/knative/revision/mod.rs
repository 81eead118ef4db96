//! A Revision: brings its images, publishes its target, and reports on its instances.

mod claims;
mod fleets;
mod publish;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use hearth_dialects::knative::revision_status::{self, Obstacle, Running};
use hearth_dialects::knative::status::{Report, State, Status};
use hearth_dialects::knative::{REVISIONS, Runnable, Settings};
use hearth_dialects::kubernetes::{
    CLAIMS, CONFIG_MAPS, Config, Configs, Metadata, Packed, PinnedImages, SECRETS, Supply,
};
use hearth_dialects::status::Verdict;
use hearth_dispatch::Engine;
use hearth_model::{ObjectRef, Workload};
use hearth_telemetry::Logs;
use serde_json::Value;

use crate::Control;
use crate::controller::Controller;
use crate::dependencies::Dependencies;
use crate::jobs::Jobs;
use crate::pulls::{Order, Pulls};
use crate::statuses::Statuses;
use crate::troubles::Troubles;
use claims::Claims;
use fleets::Fleets;
use publish::Publisher;

pub struct Revisions {
    engine: Arc<dyn Engine>,
    logs: Logs,
    settings: Arc<Settings>,
    revisions: HashMap<ObjectRef, Revision>,
    configs: Configs,
    dependencies: Dependencies,
    pending: BTreeSet<ObjectRef>,
    jobs: Jobs,
    statuses: Statuses<Report>,
    /// `None` on a cluster.
    pulls: Option<Pulls>,
    troubles: Troubles,
    publisher: Publisher,
    fleets: Fleets,
    claims: Claims,
}

struct Revision {
    metadata: Metadata,
    /// To be read again when the settings change.
    object: Packed,
    runnable: Result<Arc<Runnable>, Verdict>,
    /// Empty until its tags are resolved.
    images: PinnedImages,
    has_started: bool,
    /// Why it is not started, for as long as no Route refers to it.
    given_up: Option<Obstacle>,
}

impl Revisions {
    pub fn new(control: &Control) -> Self {
        Self {
            engine: control.engine.clone(),
            logs: control.logs.clone(),
            settings: control.settings.borrow().clone(),
            revisions: HashMap::new(),
            configs: Configs::new(),
            dependencies: Dependencies::default(),
            pending: BTreeSet::new(),
            jobs: Jobs::default(),
            statuses: Statuses::new(control),
            pulls: control.images.clone().map(|store| Pulls::new(store, control.logs.clone())),
            troubles: Troubles::new(&*control.engine),
            publisher: Publisher::new(control.engine.clone()),
            fleets: Fleets::default(),
            claims: Claims::new(control),
        }
    }

    fn observe(&mut self, metadata: &Metadata, object: &Value) {
        let name = &metadata.name;
        let (images, has_started, given_up) = match self.revisions.remove(name) {
            Some(known) => (known.images, known.has_started, known.given_up),
            None => {
                let status = Status::of(object);
                let was_ready = status.ready_at(metadata.generation).is_some_and(State::is_true);
                (revision_status::pinned_images(&status), was_ready, Obstacle::given_up_earlier(&status))
            }
        };
        let runnable = Runnable::read(metadata, object, &self.settings).map(Arc::new);
        let needs = runnable.iter().flat_map(|it| [it.configs(), it.claims()].concat());
        self.dependencies.set(name, needs.collect());
        self.statuses.observe(metadata, object);
        let (metadata, mut object) = (metadata.clone(), object.clone());
        // Most of its size, and of no use in reading it.
        object["status"] = Value::Null;
        let object = Packed::of(&object);
        self.revisions
            .insert(name.clone(), Revision { metadata, object, runnable, images, has_started, given_up });
        self.pending.insert(name.clone());
    }

    fn reconcile(&mut self, name: &ObjectRef) -> Option<()> {
        let mut report = match self.revisions.get(name)?.runnable.clone() {
            Ok(runnable) => self.run(&runnable)?,
            Err(verdict) => revision_status::unreadable(&verdict, &self.statuses.stored(name)?),
        };
        self.troubles.of(name).inspect(|trouble| revision_status::add_trouble(&mut report, trouble));
        self.statuses.report(&mut self.jobs, name, report);
        Some(())
    }

    fn run(&mut self, runnable: &Runnable) -> Option<Report> {
        let name = &runnable.name;
        let workload = self.workload(runnable)?;
        let revision = self.revisions.get_mut(name)?;
        let before = self.fleets.follow(&self.engine, name);
        let is_wanted = runnable.is_routed || revision.has_started || before.has_started;
        revision.given_up =
            revision.given_up.take().or_else(|| Obstacle::given_up(&before)).filter(|_| !is_wanted);
        let workload = revision.given_up.clone().map_or(workload, Err);
        let target = |workload| runnable.target(workload, revision.has_started, &self.settings);
        let published = self.publisher.publish(&mut self.jobs, workload, revision.has_started, target);
        if revision.given_up.is_some() {
            // So that a fresh start is not charged with the news of this one.
            self.fleets.forget(name);
        }
        let fleet = self.fleets.follow(&self.engine, name);
        revision.has_started |= fleet.has_started;
        let has_started = revision.has_started;
        let outcome = published.map(|outdated| Running { fleet: &fleet, has_started, outdated });
        self.pending.extend(runnable.claims().into_iter().filter(|claim| self.claims.is_going(claim)));
        Some(revision_status::report(runnable, &revision.images, &outcome, &self.settings))
    }

    fn workload(&mut self, runnable: &Runnable) -> Option<Result<Arc<Workload>, Obstacle>> {
        let revision = self.revisions.get_mut(&runnable.name)?;
        let order = Order {
            images: runnable.images(&revision.images, &self.settings),
            secrets: runnable.pull_secrets(),
            service_account: Some(runnable.service_account()),
            lookup_timeout: self.settings.digest_resolution_timeout,
            is_repeated: runnable.is_routed,
        };
        let supply = match &mut self.pulls {
            Some(pulls) => pulls.ensure(&runnable.name, order),
            None => Supply::as_written(order.images),
        };
        match supply {
            Supply::Ready(images) => revision.images = images,
            supply => return Some(Err(Obstacle::Images(supply))),
        }
        let keeps_claims = runnable.is_routed && revision.has_started;
        if let Some(why) = runnable.claims().iter().find_map(|it| self.claims.obstacle(it, keeps_claims)) {
            return Some(Err(Obstacle::Claim(why)));
        }
        Some(runnable.workload(&revision.images, &self.configs, &self.settings).map_err(Obstacle::Config))
    }

    fn reconcile_claim(&mut self, claim: &ObjectRef) {
        let is_used = self.dependencies.dependants(claim).any(|user| self.publisher.serving(user).is_some());
        self.claims.reconcile(&mut self.jobs, claim, is_used);
    }

    fn mark_dependants(&mut self, name: &ObjectRef) {
        self.pending.extend(self.dependencies.dependants(name).cloned());
    }
}

impl Controller for Revisions {
    fn applied(&mut self, metadata: &Metadata, object: &Value) {
        let name = &metadata.name;
        self.pending.extend(self.pulls.iter_mut().flat_map(|pulls| pulls.applied(metadata, object)));
        match &*name.resource {
            REVISIONS => self.observe(metadata, object),
            resource @ (SECRETS | CONFIG_MAPS) => {
                _ = self.configs.insert(name.clone(), Config::of(resource, object))
            }
            CLAIMS => {
                self.claims.observe(metadata, object);
                self.pending.insert(name.clone());
            }
            _ => {}
        }
        self.mark_dependants(name);
    }

    fn deleted(&mut self, name: &ObjectRef) {
        self.pulls.iter_mut().for_each(|pulls| pulls.deleted(name));
        self.configs.remove(name);
        self.claims.forget(name);
        self.mark_dependants(name);
        if let Some(revision) = self.revisions.remove(name) {
            self.pending.extend(revision.runnable.iter().flat_map(|it| it.claims()));
            self.dependencies.set(name, Vec::new());
            self.statuses.forget(name);
            self.fleets.forget(name);
            self.publisher.remove(name);
            self.logs.remove(name);
        }
    }

    fn mark(&mut self, name: &ObjectRef) {
        self.pending.extend(self.revisions.contains_key(name).then(|| name.clone()));
    }

    fn settings_changed(&mut self, settings: &Arc<Settings>) {
        self.settings = settings.clone();
        for (name, revision) in &mut self.revisions {
            revision.runnable =
                Runnable::read(&revision.metadata, &revision.object.unpack(), settings).map(Arc::new);
            self.pending.insert(name.clone());
        }
    }

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        async {
            let owners = tokio::select! {
                owner = self.jobs.next() => vec![owner],
                owner = self.fleets.next() => vec![owner],
                Some(owners) = OptionFuture::from(self.pulls.as_mut().map(Pulls::next)) => owners,
                owners = self.troubles.next() => owners,
            };
            self.pending.extend(owners);
        }
        .boxed_local()
    }

    /// From the last in the order of resources, so that a claim sees its Revisions settled.
    fn reconcile_next(&mut self) -> bool {
        let Some(name) = self.pending.pop_last() else { return false };
        match &*name.resource {
            // There Kubernetes itself keeps a claim while it is used.
            CLAIMS if self.settings.place.is_cluster() => {}
            CLAIMS => self.reconcile_claim(&name),
            _ => _ = self.reconcile(&name),
        }
        true
    }
}
