//! A function's new version is loaded once, then published, then recorded, and only then called Ready.

mod plan;
mod release;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::kubernetes::Metadata;
use hearth_dispatch::Engine;
use hearth_model::{Failure, ObjectRef, Target};
use hearth_telemetry::Logs;
pub use plan::{Offer, Plan, Progress, Subject, Wanted, plan};
pub use release::{Release, Revision};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;

use crate::Control;
use crate::api::Kind;
use crate::jobs::{Jobs, Lane, Pace};
use crate::revisions::Revisions;

const TRIALS: Pace =
    Pace { parallel: 16, first_delay: Duration::from_secs(2), longest_delay: Duration::from_secs(300) };

/// `V` is all that makes one version, apart from the content of Secrets and ConfigMaps.
pub struct Rollouts<V> {
    /// The resource whose objects are the functions.
    functions: &'static str,
    engine: Arc<dyn Engine>,
    logs: Logs,
    revisions: Revisions<Revision<V>>,
    trials: Lane<Release<V>, (), Failure>,
    /// What each trial last said that it waits for.
    delays: HashMap<ObjectRef, (Release<V>, watch::Receiver<Option<String>>)>,
    published: HashMap<ObjectRef, Target>,
    /// The last version of each function that loaded, which may be newer than the last one recorded.
    proved: HashMap<ObjectRef, Revision<V>>,
}

impl<V: Clone + PartialEq + Serialize + DeserializeOwned> Rollouts<V> {
    pub fn new(control: &Control, functions: &'static str) -> Self {
        Self {
            functions,
            engine: control.engine.clone(),
            logs: control.logs.clone(),
            revisions: Revisions::new(control.client.clone(), control.artifacts.clone()),
            trials: Lane::new(TRIALS),
            delays: HashMap::new(),
            published: HashMap::new(),
            proved: HashMap::new(),
        }
    }

    /// Of a ControllerRevision, which is `None` once it has gone. Returns its function.
    pub fn observe(&mut self, name: &ObjectRef, revision: Option<&Value>) -> Option<ObjectRef> {
        let owner = |it: &Value| Kind::owner(&it["metadata"]["ownerReferences"][0], &name.namespace);
        match revision.filter(|it| owner(it).is_some_and(|owner| &*owner.resource == self.functions)) {
            Some(revision) => self.revisions.history.insert(name, revision),
            None => self.revisions.history.remove(name),
        }
    }

    /// Comes before each plan. `function` is the object that has the name now, if any.
    pub fn catch_up(&mut self, jobs: &mut Jobs, name: &ObjectRef, function: Option<&Metadata>) {
        self.revisions.prune(jobs, name, function.map(|function| function.uid.as_str()));
        self.adopt_finished_trial(name);
    }

    pub fn progress(&self, function: &Metadata) -> Progress<'_, V> {
        let (name, recorded) = (&function.name, self.revisions.history.latest(function));
        Progress {
            published: self.published.get(name),
            proved: self.proved.get(name).or(recorded),
            recorded,
            recording_failure: self.revisions.failure(name),
            failed_trial: self
                .trials
                .outcome(name)
                .and_then(|(release, outcome)| Some((release, outcome.err()?))),
            slow_trial: self
                .delays
                .get(name)
                .and_then(|(release, delay)| Some((release, delay.borrow().clone()?))),
        }
    }

    /// Does all but write the status. Returns whether the function had no target until now.
    pub fn carry_out(&mut self, jobs: &mut Jobs, function: &Metadata, plan: &Plan<V>) -> bool {
        let name = &function.name;
        let is_new = !self.published.contains_key(name);
        if self.published.get(name) != Some(&plan.target) {
            self.engine.publish(plan.target.clone());
            self.published.insert(name.clone(), plan.target.clone());
        }
        match &plan.trial {
            Some(release) => self.ensure_trial(jobs, release.clone()),
            None => self.cancel_trial(name),
        }
        if let Some(proved) = &plan.proved {
            self.revisions.record(jobs, function, proved, plan.is_as_declared);
            self.proved.insert(name.clone(), proved.clone());
        }
        is_new
    }

    /// The versions that may yet be served, besides the one that the spec asks for.
    pub fn good_versions(&self, function: &Metadata) -> impl Iterator<Item = &V> {
        let revisions = [self.proved.get(&function.name), self.revisions.history.latest(function)];
        revisions.into_iter().flatten().map(|revision| &revision.version)
    }

    /// Its revisions are left for [`Self::catch_up`] to prune.
    pub fn remove(&mut self, name: &ObjectRef) {
        self.cancel_trial(name);
        self.published.remove(name);
        self.proved.remove(name);
        self.revisions.owner_deleted(name);
        self.engine.remove(name);
        self.logs.remove(name);
    }

    fn ensure_trial(&mut self, jobs: &mut Jobs, release: Release<V>) {
        let (engine, target, name) =
            (self.engine.clone(), release.target.clone(), release.target.name.clone());
        if self.trials.has(&name, &release) {
            return;
        }
        let (sender, delay) = watch::channel(None);
        jobs.follow(&name, delay.clone());
        self.delays.insert(name.clone(), (release.clone(), delay));
        self.trials.ensure(jobs, &name, release, move || {
            let (engine, target, sender) = (engine.clone(), target.clone(), sender.clone());
            let on_delay = move |delay: &str| _ = sender.send(Some(delay.to_owned()));
            async move { engine.roll_out(target, Box::new(on_delay)).await }
        });
    }

    fn cancel_trial(&mut self, name: &ObjectRef) {
        self.trials.cancel(name);
        self.delays.remove(name);
    }

    /// A trial that succeeds has published its target itself.
    fn adopt_finished_trial(&mut self, name: &ObjectRef) {
        if let Some((release, Ok(()))) = self.trials.outcome(name) {
            self.published.insert(name.clone(), release.target.clone());
            self.proved.insert(name.clone(), release.revision.clone());
            self.cancel_trial(name);
        }
    }
}
