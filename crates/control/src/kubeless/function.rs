//! A Function: its runtime, its images and its code make a version, which is rolled out.

use hearth_dialects::kubeless::code_status::{Notes, Parts};
use hearth_dialects::kubeless::{self, Function, Version};
use hearth_dialects::kubernetes::{Metadata, PinnedImages};
use hearth_dialects::status::{Input, Report, Reporting, Status, Truth, Verdict};
use hearth_dialects::verdicts;
use hearth_model::{ObjectRef, Target};

use super::Controller;
use super::default_settings::settings_map;
use super::objects::Objects;
use crate::addresses::Standing;
use crate::controller::Controller as _;
use crate::objects::lacks_a_claim;
use crate::rollouts::{self, Release, Subject, Wanted};
use crate::supplies::supply;

impl Controller {
    pub(super) fn reconcile_function(&mut self, name: &ObjectRef) {
        let function = self.objects.functions.get(name);
        self.rollouts.catch_up(&mut self.jobs, name, function.map(|function| &function.metadata));
        let Some((metadata, spec)) = function.map(|it| (it.metadata.clone(), it.spec.clone())) else {
            return;
        };

        let setup = spec.as_ref().ok().map(|function| function.setup.clone());
        let setups = setup.iter().chain(self.rollouts.good_versions(&metadata).map(|it| &it.setup));
        let pools = setups.filter_map(|setup| setup.pool(&name.namespace)).collect();
        let no_pool = self.runtimes.keep_pools(&mut self.jobs, name, pools);
        let export = spec.as_ref().ok().and_then(|function| function.export.clone());
        let (version, parts) = self.gather(&metadata, spec);

        let stored = self.statuses.stored(name).unwrap_or_default();
        let served = setup.as_ref().or(self.rollouts.good_versions(&metadata).map(|it| &it.setup).next());
        let ready = stored.ready_at(metadata.generation).cloned();
        let service = self.services.keep(&mut self.jobs, name, served.map(|it| &**it), ready);

        let code = parts.code.as_ref().map(|code| &code.artifact);
        let pushed = self.pushes.keep(&mut self.jobs, name, export.as_deref().zip(code), &stored);

        let mut sources = setup.map(|setup| setup.configs(name)).unwrap_or_default();
        // On a cluster it is not among the objects, and clients may have no right to read it.
        sources.extend(Some(settings_map()).filter(|map| self.objects.configs.contains_key(map)));
        let seen = Seen { objects: &self.objects, metadata: &metadata, parts: &parts, stored };
        let wanted = Wanted {
            release: version.and_then(|version| seen.lower(version)),
            obstacle: parts
                .runtime
                .clone()
                .filter(|it| it.status != Truth::True)
                .or(no_pool.filter(|it| it.status == Truth::Unknown)),
            inputs: self.objects.inputs(sources.clone()),
            sources,
        };
        let plan = rollouts::plan(&seen, wanted, &self.rollouts.progress(&metadata), &self.objects.seal);
        self.rollouts.carry_out(&mut self.jobs, &metadata, &plan);
        if let Some(images) = &mut self.images {
            images.keep(name, self.rollouts.good_versions(&metadata).flat_map(|it| it.images.values()));
        }

        // Otherwise every restart would write each status twice.
        let is_restoring =
            parts.runtime.is_some_and(|it| it.status == Truth::Unknown) && self.statuses.says_ready(name);
        let awaits_service = |report: &Report| report.says_ready() && matches!(service, Standing::Coming);
        match plan.report.filter(|report| !is_restoring && !awaits_service(report)) {
            Some(mut report) => {
                if let Standing::Refused(cause) = &service {
                    kubeless::add_service_failure(&mut report, cause);
                }
                let mut owners = std::iter::once(name).chain(self.runtimes.pools_of(name));
                let trouble = owners.find_map(|owner| self.troubles.of(owner));
                trouble.inspect(|trouble| verdicts::add_trouble(&mut report, trouble));
                kubeless::export::add_outcome(&mut report, pushed);
                self.statuses.report(&mut self.jobs, name, report);
            }
            None => self.statuses.hold(name),
        }
        let logins = export.iter().flat_map(|export| export.logins(name));
        self.dependencies.set(name, plan.needs.into_iter().chain(logins).chain([settings_map()]).collect());
        if self.objects.offers.insert(name.clone(), plan.offer.clone()) != Some(plan.offer) {
            self.mark_dependants(name);
        }
    }

    pub(super) fn remove_function(&mut self, name: &ObjectRef) {
        self.rollouts.remove(name);
        self.urls.claim(name, None);
        self.code.remove(name);
        self.release_images(name);
        self.runtimes.remove(&mut self.jobs, name);
        self.orphans.delete(&mut self.jobs, name, &self.objects);
        // Its revisions are left to be pruned.
        self.mark(name);
    }

    /// The version that the spec asks for, and how far its parts have come.
    fn gather(
        &mut self,
        metadata: &Metadata,
        spec: Result<Function, Verdict>,
    ) -> (Result<Version, Verdict>, Parts) {
        let name = &metadata.name;
        let worker = spec.as_ref().ok().and_then(|function| function.setup.worker());
        let runtime = self.runtimes.prepare(&mut self.jobs, name, worker);
        if !spec.as_ref().is_ok_and(|function| function.source.is_some()) {
            self.code.stop(name);
            self.runtimes.keep_builder(name, None);
        }
        let Function { source, setup, .. } = match spec {
            Ok(function) => function,
            Err(cause) => return (Err(cause), Parts { runtime, code: None, notes: *self.code.notes(name) }),
        };
        if source.is_none() {
            *self.code.notes(name) = Notes::default();
        }
        let images =
            setup.image_pod().map_or(Ok(PinnedImages::new()), |pod| supply(self.images.as_mut(), name, pod));
        let code = source.map(|source| self.provide_code(metadata, &setup, &source, runtime.as_ref()));
        let artifact = code.as_ref().map(|code| code.artifact.clone()).transpose();
        let version = artifact.and_then(|artifact| Ok(Version { setup, artifact, images: images? }));
        (version, Parts { runtime, code, notes: *self.code.notes(name) })
    }
}

struct Seen<'a> {
    objects: &'a Objects,
    metadata: &'a Metadata,
    parts: &'a Parts,
    stored: Status,
}

impl Subject<Version> for Seen<'_> {
    fn lower(&self, version: Version) -> Result<Release<Version>, Verdict> {
        let lowered = version.lower(self.metadata, &self.objects.configs)?;
        Release::admit(version, lowered, &self.objects.restrictions, &self.objects.seal)
    }

    fn sources(&self, version: &Version) -> Vec<ObjectRef> {
        version.setup.configs(&self.metadata.name)
    }

    fn may_serve(&self, version: &Version) -> bool {
        let is_watched = self.objects.settings.watches(&self.metadata.name.namespace);
        is_watched && !lacks_a_claim(&self.sources(version), &self.objects.configs)
    }

    fn notes(&self, version: &Version) -> Vec<String> {
        version.notes()
    }

    fn unavailable(&self, verdict: &Verdict) -> Target {
        kubeless::unavailable_target(self.metadata, verdict)
    }

    fn report(&self, ready: Verdict, older_serves: bool, inputs: Vec<Input>) -> Report {
        self.parts.report(ready, older_serves, inputs, &self.stored)
    }
}
