//! A Function: a new version is loaded once, then published, then recorded, and only then called Ready.

mod plan;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::fission::{self, Version, status};
use hearth_dispatch::Engine;
use hearth_model::{Digest, Failure, ObjectRef, Target};
use kube::Client;
use plan::{Progress, plan};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::Controller;
use crate::Seal;
use crate::controller::Controller as _;
use crate::jobs::{Jobs, Lane, Pace};
use crate::revisions::Revisions;

const TRIALS: Pace =
    Pace { parallel: 16, first_delay: Duration::from_secs(2), longest_delay: Duration::from_secs(300) };

/// The `data` of a ControllerRevision: a version, and the workload that it was when it loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    #[serde(flatten)]
    version: Version,
    #[serde(flatten)]
    workload: Proof,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Proof {
    /// The workload's id covers the values of Secrets, and so is not stored as it is.
    #[serde(rename = "sealedWorkload")]
    Sealed(Digest),
    /// As earlier releases stored it.
    #[serde(rename = "workload")]
    Bare(Digest),
}

impl Proof {
    fn sealed(self, seal: &Seal) -> Digest {
        match self {
            Self::Sealed(digest) => digest,
            Self::Bare(id) => seal.on(id),
        }
    }
}

/// A version that has been lowered.
#[derive(Clone, Debug, PartialEq)]
struct Release {
    revision: Revision,
    target: Target,
}

pub struct State {
    pub revisions: Revisions<Revision>,
    trials: Lane<Release, (), Failure>,
    /// What each trial last said that it waits for.
    delays: HashMap<ObjectRef, (Release, watch::Receiver<Option<String>>)>,
    published: HashMap<ObjectRef, Target>,
    /// The last version of each Function that loaded, which may be newer than the last one recorded.
    proved: HashMap<ObjectRef, Revision>,
}

impl State {
    pub fn new(client: Client) -> Self {
        Self {
            revisions: Revisions::new(client),
            trials: Lane::new(TRIALS),
            delays: HashMap::new(),
            published: HashMap::new(),
            proved: HashMap::new(),
        }
    }

    fn ensure_trial(&mut self, jobs: &mut Jobs, engine: &Arc<dyn Engine>, release: Release) {
        let (engine, target, name) = (engine.clone(), release.target.clone(), release.target.name.clone());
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

impl Controller {
    pub(super) fn reconcile_function(&mut self, name: &ObjectRef) {
        let spec = self.objects.functions.get(name).and_then(|function| function.spec.clone().ok());
        self.supply(name, spec.as_ref().and_then(|spec| spec.pod.as_ref()));
        let state = &mut self.functions;
        let function = self.objects.functions.get(name);
        state.revisions.prune(&mut self.jobs, name, function.map(|function| function.metadata.uid.as_str()));
        let Some(function) = function else { return };
        state.adopt_finished_trial(name);

        let recorded = state.revisions.history.latest(&function.metadata);
        let progress = Progress {
            published: state.published.get(name),
            proved: state.proved.get(name).or(recorded),
            recorded,
            recording_failure: state.revisions.failure(name),
            failed_trial: state
                .trials
                .outcome(name)
                .and_then(|(release, outcome)| Some((release, outcome.err()?))),
            slow_trial: state
                .delays
                .get(name)
                .and_then(|(release, delay)| Some((release, delay.borrow().clone()?))),
        };
        let plan = plan(&self.objects, function, &progress);
        let versions = plan.proved.iter().chain(recorded).map(|revision| &revision.version);
        if let Some(images) = &mut self.images {
            images.keep(name, versions.flat_map(|version| version.images.values()));
        }

        if state.published.get(name) != Some(&plan.target) {
            self.control.engine.publish(plan.target.clone());
            if state.published.insert(name.clone(), plan.target).is_none() {
                self.control
                    .routes
                    .set_routes(name, Vec::from_iter(fission::invocation_route(&function.metadata)));
            }
        }
        match plan.trial {
            Some(release) => state.ensure_trial(&mut self.jobs, &self.control.engine, release),
            None => state.cancel_trial(name),
        }
        if let Some(proved) = plan.proved {
            state.revisions.record(&mut self.jobs, &function.metadata, &proved);
            state.proved.insert(name.clone(), proved);
        }
        match plan.report.filter(|_| !self.cli_updates.is_awaited(name)) {
            Some(mut report) => {
                self.troubles.of(name).inspect(|trouble| status::add_trouble(&mut report, trouble));
                self.statuses.report(&mut self.jobs, name, report);
            }
            None => self.statuses.hold(name),
        }
        self.dependencies.set(name, plan.needs);
        self.offer(name, plan.offer);
    }

    pub(super) fn remove_function(&mut self, name: &ObjectRef) {
        let state = &mut self.functions;
        state.cancel_trial(name);
        state.published.remove(name);
        state.proved.remove(name);
        state.revisions.owner_deleted(name);
        self.control.routes.set_routes(name, Vec::new());
        self.control.engine.remove(name);
        self.control.logs.remove(name);
        // Its revisions are left to be pruned.
        self.mark(name);
    }
}
