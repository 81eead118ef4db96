//! Decides, with no I/O, what a Function serves, what is tried next and what its status says.

use std::sync::Arc;

use hearth_dialects::fission::{self, Function, status};
use hearth_dialects::kubernetes::{CLAIMS, Metadata};
use hearth_dialects::status::{Report, Truth, Verdict};
use hearth_model::{Digest, Failure, ObjectRef, Policy, Target};

use super::resolve::{self, Wanted};
use super::{Release, Revision};
use crate::Seal;
use crate::fission::objects::{Object, Objects, Offer};

/// What has been done for the Function so far.
pub struct Progress<'a> {
    pub published: Option<&'a Target>,
    /// The last version that loaded.
    pub proved: Option<&'a Revision>,
    /// The last version that is stored.
    pub recorded: Option<&'a Revision>,
    pub recording_failure: Option<String>,
    pub failed_trial: Option<(&'a Release, Failure)>,
    /// What a trial is waiting for.
    pub slow_trial: Option<(&'a Release, String)>,
}

pub struct Plan {
    pub target: Target,
    pub trial: Option<Release>,
    /// To be recorded, if it is not yet.
    pub proved: Option<Revision>,
    /// `None` for the moment in which Ready waits for the recording.
    pub report: Option<Report>,
    pub offer: Offer,
    pub needs: Vec<ObjectRef>,
}

/// What becomes of the version that the spec asks for.
enum Step {
    /// Its workload has loaded before.
    Serve(Release),
    Try(Release, Verdict),
    Wait(Verdict),
}

pub fn plan(objects: &Objects, function: &Object<Arc<Function>>, progress: &Progress) -> Plan {
    let metadata = &function.metadata;
    let Wanted { release, obstacle, package, sources } = resolve::wanted(objects, function);
    let wanted_workload = release.as_ref().ok().and_then(|release| workload_id(&release.target));
    let wanted_target = release.as_ref().ok().map(|release| release.target.clone());
    let inputs = objects.inputs(sources.clone());

    let (trial, verdict) = match next_step(release, obstacle, progress, &objects.seal) {
        Step::Serve(Release { revision, target }) => {
            let serving = status::serving(&revision.version.notes());
            let ready = match &progress.recording_failure {
                _ if progress.recorded == Some(&revision) => Some(serving.clone()),
                failure => failure.as_deref().map(status::unrecorded),
            };
            let report = ready.map(|ready| status::function_report(ready, false, package, inputs));
            return Plan {
                target,
                trial: None,
                proved: Some(revision),
                report,
                offer: serving.into(),
                needs: sources,
            };
        }
        Step::Try(release, verdict) => (Some(release), verdict),
        Step::Wait(verdict) => (None, verdict),
    };

    let previous = previous_target(objects, metadata, progress);
    // The previous version may be the very workload that is in doubt.
    let older_serves = previous.as_ref().is_some_and(|target| workload_id(target) != wanted_workload);
    // With no version to protect, a request during the first load waits for it instead of failing.
    // Only requests start instances of it, since it may never load.
    let untried = wanted_target.filter(|_| progress.proved.is_none() && verdict.status == Truth::Unknown);
    let untried =
        untried.map(|target| Target { policy: Policy { min_instances: 0, ..target.policy }, ..target });
    let mut needs = sources;
    needs.extend(progress.proved.into_iter().flat_map(|proved| sources_of(&metadata.name, proved)));
    Plan {
        target: previous.or(untried).unwrap_or_else(|| fission::unavailable_target(metadata, &verdict)),
        trial,
        proved: progress.proved.cloned(),
        offer: match older_serves {
            true => status::serving(&[]).into(),
            false => Offer { verdict: verdict.clone(), inputs: inputs.clone() },
        },
        report: Some(status::function_report(verdict, older_serves, package, inputs)),
        needs,
    }
}

fn next_step(
    release: Result<Release, Verdict>,
    obstacle: Option<Verdict>,
    progress: &Progress,
    seal: &Seal,
) -> Step {
    let release = match release {
        Ok(release) => release,
        Err(cause) => return Step::Wait(cause),
    };
    let is_proved = progress
        .proved
        .is_some_and(|proved| proved.workload.sealed(seal) == release.revision.workload.sealed(seal));
    match obstacle {
        // After a restart, a request waits for the toolchain by itself.
        Some(obstacle) if obstacle.status == Truth::False || !is_proved => Step::Wait(obstacle),
        _ if is_proved => Step::Serve(release),
        _ => {
            let failure = progress.failed_trial.as_ref().filter(|(tried, _)| **tried == release);
            let delay = progress.slow_trial.as_ref().filter(|(tried, _)| **tried == release);
            let verdict = match (failure, delay) {
                (None, Some((_, delay))) => status::slow_trial(delay),
                _ => status::trial(failure.map(|(_, failure)| failure)),
            };
            Step::Try(release, verdict)
        }
    }
}

/// The last good version, for as long as its Environment and its claims exist. If it is not published, as after a
/// restart, it is lowered again with the Secrets and ConfigMaps as they are now.
fn previous_target(objects: &Objects, metadata: &Metadata, progress: &Progress) -> Option<Target> {
    let version = &progress.proved?.version;
    let environment = version.function.environment(&metadata.name);
    let is_there =
        objects.environments.contains_key(&environment) && objects.may_refer(&metadata.name, &environment);
    if version.environment.is_some() && !is_there {
        return None;
    }
    // An instance would make its folder anew, and what it wrote there would belong to nothing.
    let mut sources = sources_of(&metadata.name, progress.proved?).into_iter();
    if sources.any(|source| &*source.resource == CLAIMS && !objects.configs.contains_key(&source)) {
        return None;
    }
    let published = progress.published.filter(|target| target.workload.is_ok()).cloned();
    published.or_else(|| Some(resolve::lower(objects, metadata, version.clone()).ok()?.target))
}

fn sources_of(name: &ObjectRef, revision: &Revision) -> Vec<ObjectRef> {
    let version = &revision.version;
    let mut sources = resolve::configs(name, &version.function, version.environment.as_deref());
    sources.extend(version.environment.is_some().then(|| version.function.environment(name)));
    sources
}

fn workload_id(target: &Target) -> Option<Digest> {
    target.workload.as_ref().ok().map(|workload| workload.id())
}
