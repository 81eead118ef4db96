//! Decides, with no I/O, what a function serves, what is tried next and what its status says.

use hearth_dialects::status::{Input, Report, Truth, Verdict};
use hearth_dialects::verdicts;
use hearth_model::{Digest, Failure, ObjectRef, Policy, Target};

use super::{Release, Revision};
use crate::Seal;

/// One function, as its dialect sees it now.
pub trait Subject<V> {
    fn lower(&self, version: V) -> Result<Release<V>, Verdict>;

    /// The objects that a version reads.
    fn sources(&self, version: &V) -> Vec<ObjectRef>;

    /// False once something has gone without which even a running version must stop.
    fn may_serve(&self, version: &V) -> bool;

    /// What the status adds while the version serves.
    fn notes(&self, version: &V) -> Vec<String>;

    /// Fails every request, for this reason.
    fn unavailable(&self, verdict: &Verdict) -> Target;

    /// `ready` is about the newest version; `older_serves` says that another answers in its place.
    fn report(&self, ready: Verdict, older_serves: bool, inputs: Vec<Input>) -> Report;
}

/// The version that the spec asks for.
pub struct Wanted<V> {
    pub release: Result<Release<V>, Verdict>,
    /// Why its runtime or its code cannot be used yet.
    pub obstacle: Option<Verdict>,
    /// Every object that was looked for.
    pub sources: Vec<ObjectRef>,
    /// Those objects as they are now.
    pub inputs: Vec<Input>,
}

/// Whether an object can be used. A function can while any version of it serves.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub verdict: Verdict,
    /// What a dependant that repeats the verdict has thereby relied on.
    pub inputs: Vec<Input>,
}

impl From<Verdict> for Offer {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, inputs: Vec::new() }
    }
}

/// What has been done for the function so far.
pub struct Progress<'a, V> {
    pub published: Option<&'a Target>,
    /// The last version that loaded.
    pub proved: Option<&'a Revision<V>>,
    /// The last version that is stored.
    pub recorded: Option<&'a Revision<V>>,
    pub recording_failure: Option<String>,
    pub failed_trial: Option<(&'a Release<V>, Failure)>,
    /// What a trial is waiting for.
    pub slow_trial: Option<(&'a Release<V>, String)>,
}

pub struct Plan<V> {
    pub target: Target,
    pub trial: Option<Release<V>>,
    /// To be recorded, if it is not yet.
    pub proved: Option<Revision<V>>,
    /// Whether `proved` is what the present spec asks for.
    pub is_as_declared: bool,
    /// `None` for the moment in which Ready waits for the recording.
    pub report: Option<Report>,
    pub offer: Offer,
    pub needs: Vec<ObjectRef>,
}

/// What becomes of the version that the spec asks for.
enum Step<V> {
    /// Its workload has loaded before.
    Serve(Release<V>),
    Try(Release<V>, Verdict),
    Wait(Verdict),
}

pub fn plan<V: Clone + PartialEq>(
    subject: &impl Subject<V>,
    wanted: Wanted<V>,
    progress: &Progress<V>,
    seal: &Seal,
) -> Plan<V> {
    let Wanted { release, obstacle, sources, inputs } = wanted;
    let wanted_workload = release.as_ref().ok().and_then(|release| workload_id(&release.target));
    let wanted_target = release.as_ref().ok().map(|release| release.target.clone());

    let (trial, verdict) = match next_step(release, obstacle, progress, seal) {
        Step::Serve(Release { revision, target }) => {
            let serving = verdicts::serving(&subject.notes(&revision.version));
            let ready = match &progress.recording_failure {
                _ if progress.recorded == Some(&revision) => Some(serving.clone()),
                failure => failure.as_deref().map(verdicts::unrecorded),
            };
            let report = ready.map(|ready| subject.report(ready, false, inputs));
            return Plan {
                target,
                trial: None,
                proved: Some(revision),
                is_as_declared: true,
                report,
                offer: serving.into(),
                needs: sources,
            };
        }
        Step::Try(release, verdict) => (Some(release), verdict),
        Step::Wait(verdict) => (None, verdict),
    };

    let previous = previous_target(subject, progress);
    // The previous version may be the very workload that is in doubt.
    let older_serves = previous.as_ref().is_some_and(|target| workload_id(target) != wanted_workload);
    // With no version to protect, a request during the first load waits for it instead of failing.
    // Only requests start instances of it, since it may never load.
    let untried = wanted_target.filter(|_| progress.proved.is_none() && verdict.status == Truth::Unknown);
    let untried =
        untried.map(|target| Target { policy: Policy { min_instances: 0, ..target.policy }, ..target });
    let mut needs = sources;
    needs.extend(progress.proved.into_iter().flat_map(|proved| subject.sources(&proved.version)));
    Plan {
        target: previous.or(untried).unwrap_or_else(|| subject.unavailable(&verdict)),
        trial,
        proved: progress.proved.cloned(),
        is_as_declared: false,
        offer: match older_serves {
            true => verdicts::serving(&[]).into(),
            false => Offer { verdict: verdict.clone(), inputs: inputs.clone() },
        },
        report: Some(subject.report(verdict, older_serves, inputs)),
        needs,
    }
}

fn next_step<V: PartialEq>(
    release: Result<Release<V>, Verdict>,
    obstacle: Option<Verdict>,
    progress: &Progress<V>,
    seal: &Seal,
) -> Step<V> {
    let release = match release {
        Ok(release) => release,
        Err(cause) => return Step::Wait(cause),
    };
    let is_proved = progress.proved.is_some_and(|proved| proved.has_workload_of(&release.revision, seal));
    match obstacle {
        // After a restart, a request waits for the toolchain by itself.
        Some(obstacle) if obstacle.status == Truth::False || !is_proved => Step::Wait(obstacle),
        _ if is_proved => Step::Serve(release),
        _ => {
            let failure = progress.failed_trial.as_ref().filter(|(tried, _)| **tried == release);
            let delay = progress.slow_trial.as_ref().filter(|(tried, _)| **tried == release);
            let verdict = match (failure, delay) {
                (None, Some((_, delay))) => verdicts::slow_trial(delay),
                _ => verdicts::trial(failure.map(|(_, failure)| failure)),
            };
            Step::Try(release, verdict)
        }
    }
}

/// The last good version. If it is not published, as after a restart, it is lowered again with the Secrets
/// and ConfigMaps as they are now.
fn previous_target<V: Clone>(subject: &impl Subject<V>, progress: &Progress<V>) -> Option<Target> {
    let version = Some(&progress.proved?.version).filter(|version| subject.may_serve(version))?;
    let published = progress.published.filter(|target| target.workload.is_ok()).cloned();
    published.or_else(|| Some(subject.lower(version.clone()).ok()?.target))
}

fn workload_id(target: &Target) -> Option<Digest> {
    target.workload.as_ref().ok().map(|workload| workload.id())
}
