//! Makes a Package's deployment the result of building its present source.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use hearth_dialects::fission::package_status::{self, Request};
use hearth_dialects::fission::{self, Archive, Environment, Package, status};
use hearth_dialects::status::{Status, Truth, Verdict};
use hearth_model::{Build, Digest, ObjectRef, Toolchain};

use super::Outcome;
use crate::Control;
use crate::api::{self, Call, CallError};
use crate::builds::{Keys, Progress, Runs};
use crate::fission::Controller;
use crate::jobs::{Lane, Pace};
use crate::pools::builder_of;

pub struct State {
    /// A success is kept until the status has it, and a failure until something changes.
    pub runs: Runs,
    /// Packages whose next build may reuse no earlier result.
    rebuilds: HashSet<ObjectRef>,
    /// Of `spec.deployment`, by the resourceVersion that they are for.
    writes: Lane<String, (), CallError>,
}

impl State {
    pub fn new(control: &Control) -> Self {
        Self { runs: Runs::new(control), rebuilds: HashSet::new(), writes: Lane::new(Pace::API_WRITES) }
    }

    /// Forgets a failure, so that it is tried again. Returns false if a build is under way.
    pub fn accept(&mut self, package: &ObjectRef, request: Request) -> bool {
        match (self.runs.ended(package), request) {
            (None, _) if self.runs.key(package).is_some() => return false,
            (Some(ended), Request::Build) if ended.result.is_ok() => return true,
            (_, Request::Build | Request::Retry) => {}
            (_, Request::Rebuild) => _ = self.rebuilds.insert(package.clone()),
        }
        self.runs.forget(package);
        true
    }

    /// For a build that a restart has cut short.
    pub fn resume(&mut self, package: &ObjectRef) {
        self.rebuilds.insert(package.clone());
    }
}

impl Controller {
    pub(super) fn build(&mut self, name: &ObjectRef, package: &Package, source: &Archive) -> Outcome {
        let (build, keys) = match self.wanted_build(name, package, source) {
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
        let key = keys.whole;
        let current = package.deployment.as_ref().filter(|_| package.built_by == Some(key));
        let is_lost = current.is_some_and(|it| self.packages.archives.is_missing(name, it));
        if is_lost || self.packages.builds.runs.key(name).is_some_and(|of_run| of_run != key) {
            self.end_run(name);
        }
        if self.packages.builds.runs.key(name).is_none() {
            let wants_rebuild = self.packages.builds.rebuilds.contains(name);
            match current.filter(|_| !wants_rebuild && !is_lost) {
                Some(deployment) => return self.check_result(name, deployment, build.packs_result),
                None => match self.obtain(name, source, true).1 {
                    Ok(_) => self.start_run(name, build.clone(), keys),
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
    ) -> Result<(Build, Keys), Verdict> {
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
            (None, Toolchain::Image(_) | Toolchain::Steps(_)) => String::new(),
            (None, Toolchain::Language(_)) => self.pools.toolchain(&environment_name).ok_or_else(|| {
                let obstacle = offer.filter(|verdict| verdict.status != Truth::True);
                obstacle.map_or_else(package_status::queued, inherit)
            })?,
        };
        build.source = known.map_or_else(|| self.obtain(name, source, true).1, Ok)?;
        let keys = self.packages.builds.runs.keys_for(name, &build, &toolchain);
        Ok((build, keys))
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

    fn start_run(&mut self, name: &ObjectRef, build: Build, keys: Keys) {
        let State { runs, rebuilds, writes } = &mut self.packages.builds;
        writes.cancel(name);
        runs.start(&mut self.jobs, name, build, keys, !rebuilds.remove(name));
    }

    fn end_run(&mut self, name: &ObjectRef) {
        self.packages.builds.runs.forget(name);
        self.packages.builds.writes.cancel(name);
    }

    /// `current` is the deployment, if a build with the run's key made it.
    fn follow_run(&mut self, name: &ObjectRef, current: Option<&Archive>, unpack: bool) -> Outcome {
        let ended = match self.packages.builds.runs.follow(name, &self.troubles) {
            Progress::Underway(verdict, log) => return with_log(verdict.into(), log),
            Progress::Ended(ended) => ended,
        };
        let whole_log = ended.log();
        let outcome = match (ended.outcome(), current) {
            (Err(failure), _) => failure.into(),
            (Ok(result), Some(deployment)) if deployment.digest() == Some(result) => {
                let outcome = self.check_result(name, deployment, unpack);
                match outcome.ready.status {
                    Truth::Unknown => package_status::building().into(),
                    Truth::False => return outcome,
                    Truth::True => outcome,
                }
            }
            (Ok(result), _) => self.write_deployment(name, result, ended.key).into(),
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
            api::call(client.clone(), package.clone(), Call::Patch(patch.clone())).map(api::unless_overtaken)
        });
        failure.map_or_else(package_status::building, |error| package_status::unrecorded(&error.to_string()))
    }
}

fn with_log(outcome: Outcome, log: String) -> Outcome {
    Outcome { log: Some(log), ..outcome }
}
