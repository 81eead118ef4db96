//! Makes a Package's deployment the result of building its present source.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hearth_dialects::fission::package_status::{self, Request};
use hearth_dialects::fission::{self, Archive, Environment, Package, status};
use hearth_dialects::status::{Status, Truth, Verdict};
use hearth_model::{Build, Digest, ObjectRef, Toolchain};

use super::Outcome;
use crate::api::{self, Call, CallError};
use crate::builds::Order;
use crate::fission::Controller;
use crate::fission::images::builder_of;
use crate::jobs::{Lane, Pace};

/// The end of a log, which is stored in the status.
const STORED_LOG_BYTES: usize = 32 << 10;
const LOG_INTERVAL: Duration = Duration::from_secs(1);
/// A build waits for its turn by itself, and a tick takes no time.
const UNBOUNDED: Pace =
    Pace { parallel: 1 << 16, first_delay: Duration::from_millis(50), longest_delay: LOG_INTERVAL };

pub struct State {
    runs: HashMap<ObjectRef, Run>,
    /// Packages whose next build may reuse no earlier result.
    rebuilds: HashSet<ObjectRef>,
    jobs: Lane<(), Result<Digest, String>, Infallible>,
    /// Never succeed, and so have the status of each running build brought up to date.
    ticks: Lane<(), (), ()>,
    /// Of `spec.deployment`, by the resourceVersion that they are for.
    writes: Lane<String, (), CallError>,
}

enum Run {
    Active(Arc<Order>),
    /// A success is kept until the status has it, and a failure until something changes.
    Ended {
        key: Digest,
        result: Result<Digest, String>,
        log: String,
    },
}

impl Run {
    fn key(&self) -> Digest {
        match self {
            Self::Active(order) => order.key,
            Self::Ended { key, .. } => *key,
        }
    }
}

impl State {
    pub fn new() -> Self {
        let (runs, rebuilds) = Default::default();
        let (jobs, ticks, writes) = (Lane::new(UNBOUNDED), Lane::new(UNBOUNDED), Lane::new(Pace::API_WRITES));
        Self { runs, rebuilds, jobs, ticks, writes }
    }

    /// Forgets a failure, so that it is tried again. Returns false if a build is under way.
    pub fn accept(&mut self, package: &ObjectRef, request: Request) -> bool {
        match (self.runs.get(package), request) {
            (Some(Run::Active(_)), _) => return false,
            (Some(Run::Ended { result: Ok(_), .. }), Request::Build) => return true,
            (_, Request::Build | Request::Retry) => {}
            (_, Request::Rebuild) => _ = self.rebuilds.insert(package.clone()),
        }
        self.runs.remove(package);
        true
    }

    /// For a build that a restart has cut short.
    pub fn resume(&mut self, package: &ObjectRef) {
        self.rebuilds.insert(package.clone());
    }

    /// What has been built, and may not be in a Package's spec yet.
    pub fn results(&self) -> impl Iterator<Item = Digest> {
        self.runs.values().filter_map(|run| match run {
            Run::Ended { result, .. } => result.clone().ok(),
            Run::Active(_) => None,
        })
    }
}

impl Controller {
    pub(super) fn build(&mut self, name: &ObjectRef, package: &Package, source: &Archive) -> Outcome {
        let (build, key) = match self.wanted_build(name, package, source) {
            Ok(wanted) => wanted,
            Err(obstacle) => {
                self.end_run(name);
                // After a restart, what was ready is not held up by the search for its toolchain.
                let stands = obstacle.status == Truth::Unknown && self.statuses.says_ready(name);
                let artifact = package.built_by.and(package.deployment.as_ref()).and_then(Archive::digest);
                return match artifact.filter(|_| stands && !self.packages.builds.rebuilds.contains(name)) {
                    Some(_) => Outcome { artifact, ..package_status::built().into() },
                    None => obstacle.into(),
                };
            }
        };
        let current = package.deployment.as_ref().filter(|_| package.built_by == Some(key));
        let is_lost = current.is_some_and(|it| self.packages.archives.is_missing(name, it));
        if is_lost || self.packages.builds.runs.get(name).is_some_and(|run| run.key() != key) {
            self.end_run(name);
        }
        if !self.packages.builds.runs.contains_key(name) {
            let wants_rebuild = self.packages.builds.rebuilds.contains(name);
            match current.filter(|_| !wants_rebuild && !is_lost) {
                Some(deployment) => return self.check_result(name, deployment, build.packs_result),
                None => match self.obtain(name, source, true).1 {
                    Ok(_) => self.start_run(name, build.clone(), key),
                    Err(obstacle) => return self.wait_for_source(name, obstacle, current),
                },
            }
        }
        self.follow_run(name, current, build.packs_result)
    }

    pub(super) fn cancel_build(&mut self, name: &ObjectRef) {
        self.packages.builds.rebuilds.remove(name);
        self.end_run(name);
    }

    fn wanted_build(
        &mut self,
        name: &ObjectRef,
        package: &Package,
        source: &Archive,
    ) -> Result<(Build, Digest), Verdict> {
        let environment_name = package.environment(name);
        let environment = self.environment_for(name, &environment_name)?;
        let known = self.digest_of(name, source);
        // First what can be said at once, then what may have to wait.
        let (configs, languages) = (&self.objects.configs, &self.objects.languages);
        let inherit = |cause: &Verdict| status::inherited(&environment_name, cause);
        let images = self.objects.images_of(&builder_of(&environment_name)).map_err(|it| inherit(&it))?;
        let mut build = package.build(name, source.identity(), &environment, &images, configs, languages)?;
        let offer = self.objects.offers.get(&environment_name).map(|offer| &offer.verdict);
        let toolchain = match (environment.builder_toolchain(), &build.toolchain) {
            (Some(on_cluster), _) => on_cluster,
            // The build itself names its images by their digests.
            (None, Toolchain::Image(_)) => String::new(),
            (None, Toolchain::Language(_)) => {
                self.environments.toolchain(&environment_name).ok_or_else(|| {
                    let obstacle = offer.filter(|verdict| verdict.status != Truth::True);
                    obstacle.map_or_else(package_status::queued, inherit)
                })?
            }
        };
        build.source = known.map_or_else(|| self.obtain(name, source, true).1, Ok)?;
        // The key is shown in the Package. Without Secrets it is the same on every server.
        let key = build.key(&toolchain);
        let key = if build.secrets.is_empty() { key } else { self.objects.seal.on(key) };
        Ok((build, key))
    }

    fn environment_for(&self, package: &ObjectRef, name: &ObjectRef) -> Result<Arc<Environment>, Verdict> {
        if !self.objects.may_refer(package, name) {
            return Err(status::forbidden(name, package));
        }
        let environment = self.objects.environments.get(name).ok_or_else(|| status::missing(name))?;
        environment.spec.clone().map_err(|cause| status::inherited(name, &cause))
    }

    fn wait_for_source(&mut self, name: &ObjectRef, obstacle: Verdict, current: Option<&Archive>) -> Outcome {
        // The source's check has taken the place of the one that found the deployment missing.
        if current.is_some() {
            self.packages.builds.rebuilds.insert(name.clone());
        }
        let outcome = Outcome::from(obstacle);
        Outcome { log: outcome.log.or(Some(String::new())), ..outcome }
    }

    fn start_run(&mut self, name: &ObjectRef, build: Build, key: Digest) {
        let State { runs, rebuilds, jobs, ticks, .. } = &mut self.packages.builds;
        let (may_reuse, log) = (!rebuilds.remove(name), self.control.logs.open(name));
        let order = Arc::new(Order { build, key, may_reuse, log, has_begun: false.into() });
        runs.insert(name.clone(), Run::Active(order.clone()));
        let builds = self.control.builds.clone();
        jobs.ensure(&mut self.jobs, name, (), move || {
            let (builds, order) = (builds.clone(), order.clone());
            async move { Ok(builds.run(&order).await) }
        });
        ticks.ensure(&mut self.jobs, name, (), || async { Err(()) });
    }

    fn end_run(&mut self, name: &ObjectRef) {
        let State { runs, jobs, ticks, writes, .. } = &mut self.packages.builds;
        runs.remove(name);
        jobs.cancel(name);
        ticks.cancel(name);
        writes.cancel(name);
        self.control.logs.remove(name);
    }

    /// `current` is the deployment, if a build with the run's key made it.
    fn follow_run(&mut self, name: &ObjectRef, current: Option<&Archive>, unpack: bool) -> Outcome {
        let State { runs, jobs, .. } = &self.packages.builds;
        let (key, result, log) = match (runs.get(name), jobs.outcome(name)) {
            (Some(Run::Ended { key, result, log }), _) => (*key, result.clone(), log.clone()),
            (Some(Run::Active(order)), Some((_, Ok(result)))) => {
                let printed = order.log.text(STORED_LOG_BYTES);
                order.log.note(&last_line(&result));
                let key = order.key;
                self.end_run(name);
                let ended = Run::Ended { key, result: result.clone(), log: printed.clone() };
                self.packages.builds.runs.insert(name.clone(), ended);
                (key, result, printed)
            }
            (Some(Run::Active(order)), _) if order.has_begun.load(Relaxed) => {
                let trouble = order.build.pool.as_ref().and_then(|pool| self.troubles.of(&builder_of(pool)));
                let verdict =
                    trouble.map_or_else(package_status::building, |it| package_status::hindered(&it.detail));
                return with_log(verdict.into(), order.log.text(STORED_LOG_BYTES));
            }
            _ => return with_log(package_status::queued().into(), String::new()),
        };
        let whole_log = format!("{log}{}\n", last_line(&result));
        let outcome = match (result, current) {
            (Err(cause), _) => package_status::build_failed(&cause, &log).into(),
            (Ok(result), Some(deployment)) if deployment.digest() == Some(result) => {
                let outcome = self.check_result(name, deployment, unpack);
                match outcome.ready.status {
                    Truth::Unknown => package_status::building().into(),
                    Truth::False => return outcome,
                    Truth::True => outcome,
                }
            }
            (Ok(result), _) => self.write_deployment(name, result, key).into(),
        };
        let is_stored = |stored: Status| package_status::log(&stored) == whole_log;
        if self.statuses.says_ready(name)
            && outcome.artifact.is_some()
            && self.statuses.stored(name).is_some_and(is_stored)
        {
            self.end_run(name);
        }
        with_log(outcome, whole_log)
    }

    fn check_result(&mut self, name: &ObjectRef, deployment: &Archive, unpack: bool) -> Outcome {
        let outcome = self.check_deployment(name, deployment, unpack);
        match outcome.ready.status {
            Truth::True => Outcome { ready: package_status::built(), ..outcome },
            _ => outcome,
        }
    }

    /// The write names the version that it was made for, so it never lands beside a newer source.
    fn write_deployment(&mut self, name: &ObjectRef, result: Digest, key: Digest) -> Verdict {
        let writes = &mut self.packages.builds.writes;
        let version = self.statuses.resource_version(name).unwrap_or_default().to_owned();
        let mut patch = fission::deployment_patch(result, key);
        patch["metadata"]["resourceVersion"] = version.as_str().into();
        let failure = writes.outcome(name).and_then(|(_, outcome)| outcome.err());
        let (client, package) = (self.control.client.clone(), name.clone());
        writes.ensure(&mut self.jobs, name, version, move || {
            let write = api::call(client.clone(), package.clone(), Call::Patch(patch.clone()));
            async {
                match write.await {
                    Ok(_) | Err(CallError::Conflict | CallError::NotFound) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        });
        failure.map_or_else(package_status::building, |error| package_status::unrecorded(&error.to_string()))
    }
}

fn last_line(result: &Result<Digest, String>) -> String {
    match result {
        Ok(_) => "hearth: the build succeeded".to_owned(),
        Err(cause) => format!("hearth: the build failed: {cause}"),
    }
}

fn with_log(outcome: Outcome, log: String) -> Outcome {
    Outcome { log: Some(log), ..outcome }
}
