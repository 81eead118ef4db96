//! A Package: its code is put into the store and unpacked, by way of a build if it has only source.

mod build;

use std::collections::HashMap;

use hearth_dialects::fission::package_status::{self, Notes, Request, Standing};
use hearth_dialects::fission::{self, Archive, Package, status};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::status::{Status, Truth, Verdict};
use hearth_model::{Digest, ObjectRef};
use jiff::Timestamp;
use serde_json::Value;

use super::Controller;
use crate::Control;
use crate::archives::Archives;
use crate::rollouts::Offer;

pub struct State {
    archives: Archives,
    builds: build::State,
    memories: HashMap<ObjectRef, Memory>,
}

/// What a Package's spec does not tell.
#[derive(Default)]
struct Memory {
    notes: Notes,
    /// Seen, and not acted on yet.
    request: Option<Request>,
}

/// How far a Package has come.
struct Outcome {
    ready: Verdict,
    /// The code for its Functions. It may be known before it is ready.
    artifact: Option<Digest>,
    log: Option<String>,
}

impl From<Verdict> for Outcome {
    /// Fission's CLI shows only the log, so a cause goes there too.
    fn from(ready: Verdict) -> Self {
        let log = (ready.status == Truth::False).then(|| format!("{}\n", ready.message));
        Self { ready, artifact: None, log }
    }
}

impl State {
    pub fn new(control: &Control) -> Self {
        let archives = Archives::new(control, fission::literal_of);
        Self { archives, builds: build::State::new(control), memories: HashMap::new() }
    }

    pub fn observe(&mut self, metadata: &Metadata, package: &Value) {
        self.builds.runs.observe(&metadata.name, Some(package));
        let status = Status::of(package);
        let memory = self.memories.entry(metadata.name.clone()).or_insert_with(|| {
            if package_status::says_running(&status) {
                self.builds.resume(&metadata.name);
            }
            Memory { notes: Notes::of(&status), request: None }
        });
        memory.request = package_status::request(&status, metadata.generation).or(memory.request);
    }

    fn notes(&mut self, name: &ObjectRef) -> &mut Notes {
        &mut self.memories.entry(name.clone()).or_default().notes
    }
}

impl Controller {
    pub(super) fn reconcile_package(&mut self, name: &ObjectRef) {
        let Some(package) = self.objects.packages.get(name) else { return };
        let (outcome, needs_build, needs) = match package.spec.clone() {
            Ok(package) => self.provide(name, &package),
            Err(cause) => {
                self.packages.archives.cancel(name);
                self.cancel_build(name);
                (cause.into(), false, Vec::new())
            }
        };
        let Outcome { ready, artifact, log } = outcome;
        // For a given deployment, the Environment decides only whether it must be a sound zip.
        let relies_on_needs = needs_build || ready.status == Truth::False;
        let inputs = if relies_on_needs { self.objects.inputs(needs.clone()) } else { Vec::new() };
        self.dependencies.set(name, needs);

        let standing = Standing { ready: ready.clone(), needs_build, log, notes: *self.packages.notes(name) };
        if let Some(stored) = self.statuses.stored(name) {
            let report = standing.report(&stored, inputs.clone(), Timestamp::now());
            self.statuses.report(&mut self.jobs, name, report);
        }
        let previous = match artifact {
            Some(artifact) => self.objects.artifacts.insert(name.clone(), artifact),
            None => self.objects.artifacts.remove(name),
        };
        if previous != artifact {
            self.mark_dependants(name);
        }
        self.offer(name, Offer { verdict: ready, inputs });
    }

    pub(super) fn remove_package(&mut self, name: &ObjectRef) {
        self.packages.archives.cancel(name);
        self.cancel_build(name);
        self.packages.builds.runs.observe(name, None);
        self.packages.memories.remove(name);
    }

    pub(super) fn artifacts_of_packages(&self) -> Vec<Digest> {
        let State { memories, builds, .. } = &self.packages;
        let packages = self.objects.packages.values().flat_map(|package| &package.spec);
        let named =
            packages.flat_map(|it| it.source.iter().chain(&it.deployment)).filter_map(Archive::digest);
        let fetched = memories.values().filter_map(|memory| Some(memory.notes.fetched?.1));
        named.chain(fetched).chain(builds.runs.results()).collect()
    }

    /// Also returns whether the Package is one to build, and the objects that were looked for.
    fn provide(&mut self, name: &ObjectRef, package: &Package) -> (Outcome, bool, Vec<ObjectRef>) {
        self.take_request(name, package);
        let environment_name = Some(package.environment(name)).filter(|it| self.objects.may_refer(name, it));
        let environment =
            environment_name.as_ref().and_then(|it| self.objects.environments.get(it)?.spec.clone().ok());
        let mut needs = Vec::from_iter(environment_name);
        let unpack = environment.as_ref().is_none_or(|environment| environment.unpacks_archives());

        let replaced = self.packages.notes(name).replaces;
        match (package.given_deployment().filter(|given| Some(given.identity()) != replaced), &package.source)
        {
            (Some(deployment), _) => {
                self.cancel_build(name);
                let mut outcome = self.check_deployment(name, deployment, unpack);
                outcome.log.get_or_insert_default();
                (outcome, false, needs)
            }
            (None, Some(source)) => {
                needs.extend(package.configs(name, environment.as_deref()));
                (self.build(name, package, source), true, needs)
            }
            // Admission lets no such Package through.
            (None, None) => (status::archive(Some(Err("there is no archive"))).into(), false, needs),
        }
    }

    fn take_request(&mut self, name: &ObjectRef, package: &Package) {
        let State { memories, archives, builds, .. } = &mut self.packages;
        let Memory { notes, request } = memories.entry(name.clone()).or_default();
        let given = package.given_deployment().map(Archive::identity).filter(|_| package.source.is_some());
        notes.replaces = given.filter(|_| request.is_some() || notes.replaces == given);
        let mut identities = package.source.iter().chain(&package.deployment).map(Archive::identity);
        notes.fetched.take_if(|(from, _)| !identities.any(|identity| identity == *from));
        let Some(request) = request.take() else { return };
        // A request beside a build that is under way is answered by that build.
        if builds.accept(name, request) {
            archives.cancel(name);
            notes.fetched.take_if(|_| request != Request::Build);
        }
    }

    /// The archive's digest, if that is known without fetching it.
    fn digest_of(&mut self, package: &ObjectRef, archive: &Archive) -> Option<Digest> {
        let fetched = self.packages.notes(package).fetched.filter(|(from, _)| *from == archive.identity());
        archive.digest().or(fetched.map(|(_, digest)| digest))
    }

    /// The archive's digest as far as it is known, and the same once the archive is ready for use.
    fn obtain(
        &mut self,
        package: &ObjectRef,
        archive: &Archive,
        unpack: bool,
    ) -> (Option<Digest>, Result<Digest, Verdict>) {
        let known = self.digest_of(package, archive);
        let obtained = self.packages.archives.obtain(&mut self.jobs, package, archive, known, unpack);
        let Ok(digest) = obtained else { return (known, obtained) };
        if archive.digest().is_none() {
            self.packages.notes(package).fetched = Some((archive.identity(), digest));
        }
        (Some(digest), obtained)
    }

    fn check_deployment(&mut self, name: &ObjectRef, deployment: &Archive, unpack: bool) -> Outcome {
        let (artifact, obtained) = self.obtain(name, deployment, unpack);
        let ready = match obtained {
            // Otherwise every restart would write the status of each Package and Function twice.
            Err(wait)
                if wait.status == Truth::Unknown && artifact.is_some() && self.statuses.says_ready(name) =>
            {
                status::archive(Some(Ok(())))
            }
            obtained => obtained.err().unwrap_or_else(|| status::archive(Some(Ok(())))),
        };
        Outcome { artifact, ..ready.into() }
    }
}
