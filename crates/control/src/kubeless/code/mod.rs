//! A Function's code: it is obtained, prepared and, if it needs that, built. What came of each step is noted
//! in the status, so that a restart repeats none.

mod preparation;
mod reminders;

use std::collections::HashMap;
use std::time::Duration;

use hearth_artifacts::Store;
use hearth_dialects::fission::package_status;
use hearth_dialects::kubeless::code_status::{Notes, Standing, asks_for_retry};
use hearth_dialects::kubeless::{self, BUILDS, FUNCTIONS, Prepared, Setup, Source};
use hearth_dialects::kubernetes::{Metadata, PinnedImages};
use hearth_dialects::status::{Status, Verdict};
use hearth_dialects::{Archive, verdicts};
use hearth_dispatch::UNPULLED;
use hearth_model::{Build, BuilderPool, Digest, ObjectRef, Toolchain};
use preparation::Preparation;
use reminders::Reminders;
use serde_json::Value;

use super::Controller;
use crate::Control;
use crate::archives::Archives;
use crate::builds::{Ended, Keys, Progress, Runs};
use crate::jobs::{Lane, Pace};
use crate::supplies::supply;

const PREPARATIONS: Pace =
    Pace { parallel: 4, first_delay: Duration::from_millis(500), longest_delay: Duration::from_secs(30) };

pub struct State {
    store: Store,
    notes: HashMap<ObjectRef, Notes>,
    sources: Archives,
    /// By the source's key, and whether it is for a worker.
    preparations: Lane<(Digest, bool), Result<Prepared, Verdict>, Verdict>,
    /// Unpack what the notes name, and find out if the store has lost it.
    checks: Archives,
    /// By [`build_of`] the Function.
    builds: Runs,
    reminders: Reminders,
}

/// The name of a Function's build, whose log is not the Function's.
pub fn build_of(function: &ObjectRef) -> ObjectRef {
    ObjectRef::new(BUILDS, &function.namespace, &function.name)
}

pub fn function_of_build(build: &ObjectRef) -> Option<ObjectRef> {
    (&*build.resource == BUILDS).then(|| ObjectRef::new(FUNCTIONS, &build.namespace, &build.name))
}

impl State {
    pub fn new(control: &Control) -> Self {
        Self {
            store: control.artifacts.clone(),
            notes: HashMap::new(),
            sources: Archives::new(control, kubeless::literal_of),
            preparations: Lane::new(PREPARATIONS),
            checks: Archives::new(control, kubeless::literal_of),
            builds: Runs::new(control),
            reminders: Reminders::new(),
        }
    }

    pub fn observe(&mut self, function: &ObjectRef, object: &Value) {
        self.builds.observe(&build_of(function), Some(object));
        let status = Status::of(object);
        self.notes.entry(function.clone()).or_insert_with(|| Notes::of(&status));
        if asks_for_retry(&status) {
            self.forget_failure(function);
        }
    }

    /// So that it is tried again: what is behind a URL, or in a package index, may have been mended.
    pub fn forget_failure(&mut self, function: &ObjectRef) {
        let is_refused = self.preparations.outcome(function).is_some_and(|(_, it)| it.flatten().is_err());
        if is_refused || self.sources.has_failed(function) {
            self.stop_preparing(function);
        }
        if self.builds.ended(&build_of(function)).is_some_and(|ended| ended.result.is_err()) {
            self.forget_build(function);
        }
    }

    /// Stops all work, and keeps the notes.
    pub fn stop(&mut self, function: &ObjectRef) {
        self.stop_preparing(function);
        self.checks.cancel(function);
        self.forget_build(function);
    }

    pub fn remove(&mut self, function: &ObjectRef) {
        self.stop(function);
        self.builds.observe(&build_of(function), None);
        self.notes.remove(function);
    }

    pub fn artifacts(&self) -> impl Iterator<Item = Digest> {
        self.notes.values().flat_map(Notes::artifacts)
    }

    pub fn notes(&mut self, function: &ObjectRef) -> &mut Notes {
        self.notes.entry(function.clone()).or_default()
    }

    fn forget_build(&mut self, function: &ObjectRef) {
        self.builds.forget(&build_of(function));
        self.reminders.cancel(function);
    }

    fn stop_preparing(&mut self, function: &ObjectRef) {
        self.sources.cancel(function);
        self.preparations.cancel(function);
    }

    fn forget_what_is_lost(&mut self, function: &ObjectRef) {
        let notes = self.notes.entry(function.clone()).or_default();
        let is_lost = |artifact| self.checks.is_missing(function, &Archive::Stored(artifact));
        let lost_prepared = notes.prepared.take_if(|(_, prepared)| is_lost(prepared.artifact));
        if lost_prepared.is_some() | notes.built.take_if(|(_, built)| is_lost(*built)).is_some() {
            self.stop(function);
        }
    }
}

impl Controller {
    /// `runtime` says how far the worker's language has come.
    pub(super) fn provide_code(
        &mut self,
        function: &Metadata,
        setup: &Setup,
        source: &Source,
        runtime: Option<&Verdict>,
    ) -> Standing {
        let name = &function.name;
        self.code.forget_what_is_lost(name);
        let wanted = self.prepared(name, source, setup.worker().is_some()).and_then(|prepared| {
            let images = match setup.build_pod(&prepared) {
                Some(pod) => supply(self.images.as_mut(), &build_of(name), &pod)?,
                None => PinnedImages::new(),
            };
            Ok((prepared.artifact, setup.build(function, &prepared, &images, &self.objects.configs)?))
        });
        let (standing, builder) = match wanted {
            Ok((_, Some(build))) => self.build(function, setup, build, runtime),
            Ok((prepared, None)) => {
                self.code.forget_build(name);
                self.code.notes(name).built = None;
                self.check(name, prepared);
                (Standing::unbuilt(Ok(prepared)), None)
            }
            Err(obstacle) => {
                self.code.forget_build(name);
                (Standing::unbuilt(Err(obstacle)), None)
            }
        };
        self.runtimes.keep_builder(name, builder);
        standing
    }

    fn prepared(
        &mut self,
        name: &ObjectRef,
        source: &Source,
        is_for_worker: bool,
    ) -> Result<Prepared, Verdict> {
        let (code, key) = (&mut self.code, source.key());
        if let Some((_, prepared)) = code.notes(name).prepared.filter(|(from, _)| *from == key) {
            code.stop_preparing(name);
            return Ok(prepared);
        }
        let content =
            code.sources.obtain(&mut self.jobs, name, &source.archive, source.archive.digest(), false)?;
        let (store, source, log) = (code.store.clone(), source.clone(), self.logs.open(name));
        let preparation = Preparation { store, source, content, is_for_worker, log };
        code.preparations
            .ensure(&mut self.jobs, name, (key, is_for_worker), move || preparation.clone().run());
        let prepared = code.preparations.outcome(name).ok_or_else(|| verdicts::archive(None))?.1.flatten()?;
        code.notes(name).prepared = Some((key, prepared));
        code.stop_preparing(name);
        Ok(prepared)
    }

    /// Also returns the builder that is needed now.
    fn build(
        &mut self,
        function: &Metadata,
        setup: &Setup,
        build: Build,
        runtime: Option<&Verdict>,
    ) -> (Standing, Option<BuilderPool>) {
        let (name, run) = (&function.name, build_of(&function.name));
        let toolchain = match &build.toolchain {
            Toolchain::Language(_) => setup.builder_toolchain().or_else(|| self.runtimes.toolchain(name)),
            // The build itself names its images.
            Toolchain::Image(_) | Toolchain::Steps(_) => Some(String::new()),
        };
        let keys = toolchain.map(|toolchain| self.code.builds.keys_for(&run, &build, &toolchain));
        // After a restart, what was ready is not held up by the search for its toolchain.
        let stands = |by: Digest| keys.map_or_else(|| self.statuses.says_ready(name), |it| it.whole == by);
        if let Some((by, result)) = self.code.notes(name).built.filter(|(by, _)| stands(*by)) {
            self.check(name, result);
            return (Standing::of_build(Ok(result), self.unstored_log(name, by)), None);
        }
        let Some(keys @ Keys { whole: key, .. }) = keys else {
            self.code.forget_build(name);
            return (Standing::unbuilt(Err(runtime.cloned().unwrap_or_else(verdicts::queued))), None);
        };
        self.check(name, build.source);
        let State { builds, reminders, .. } = &mut self.code;
        let lacked_image = |ended: &Ended| ended.result.as_ref().is_err_and(|cause| cause.contains(UNPULLED));
        let is_due = builds.ended(&run).is_some_and(lacked_image) && reminders.take_due(name);
        if is_due || builds.key(&run) != Some(key) {
            builds.forget(&run);
            builds.start(&mut self.jobs, &run, build, keys, true);
        }
        let had_ended = builds.ended(&run).is_some();
        match builds.follow(&run, &self.troubles) {
            Progress::Underway(verdict, log) => {
                (Standing::of_build(Err(verdict), Some(log)), setup.builder_pool(function))
            }
            Progress::Ended(ended) => {
                match lacked_image(&ended) {
                    true => reminders.keep(&mut self.jobs, name, key),
                    false => reminders.cancel(name),
                }
                match ended.result {
                    Ok(result) => self.code.notes(name).built = Some((key, result)),
                    Err(_) if had_ended => {}
                    Err(_) => self.logs.open(name).note(&ended.log()),
                }
                (Standing::of_build(ended.outcome(), Some(ended.log())), None)
            }
        }
    }

    /// The log of the build with this key, which is let go once the status has it.
    fn unstored_log(&mut self, name: &ObjectRef, key: Digest) -> Option<String> {
        let ended = self.code.builds.ended(&build_of(name)).filter(|ended| ended.key == key);
        let stored = self.statuses.stored(name).unwrap_or_default();
        let log = ended.map(|ended| ended.log()).filter(|log| log != package_status::log(&stored));
        if log.is_none() {
            self.code.forget_build(name);
        }
        log
    }

    /// Nothing waits for this: whatever uses the artifact unpacks it too.
    fn check(&mut self, name: &ObjectRef, artifact: Digest) {
        _ = self.code.checks.obtain(&mut self.jobs, name, &Archive::Stored(artifact), Some(artifact), true);
    }
}
