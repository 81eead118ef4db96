//! A workload's first load, on a spare pod or on the first of its Deployment.

use hearth_model::{Digest, Failure, Target};
use hearth_wire::PodName;
use hearth_wire::agent::State as Stage;
use hearth_wire::gateway::{PodOffer, Usage};
use tokio::sync::watch;

use super::offers::Told;
use super::outbox::next_id;
use super::pod::{Basis, Pod};
use super::{Source, State};
use crate::explain::Hindrance;

pub struct Trial {
    serial: u64,
    /// From a pool, the one that loads. Of a Deployment, the one that has.
    pod: Option<PodName>,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Waiting(Option<Hindrance>),
    Passed,
    Failed(Failure),
}

/// Names one trial. Another of the same version takes its place.
#[derive(Clone, Copy)]
pub struct TrialId(Digest, u64);

impl State {
    pub fn begin_trial(&mut self, target: &Target) -> Result<(TrialId, watch::Receiver<Progress>), Failure> {
        let id = self.version_of(target)?;
        self.logs.open(&target.name);
        let (serial, (progress, follower)) = (next_id(), watch::channel(Progress::Waiting(None)));
        let pod = self.trials.remove(&id).and_then(|before| before.pod);
        self.trials.insert(id, Trial { serial, pod, progress });
        self.versions.get(&id).inspect(|version| self.agenda.touch(&version.own));
        self.agenda.touch(id);
        Ok((TrialId(id, serial), follower))
    }

    /// Publishes `passed`. A function that is in use stays warm across the update; any other stays at zero,
    /// unless its policy says otherwise.
    pub fn end_trial(&mut self, TrialId(id, serial): TrialId, passed: Option<Target>) {
        if self.trials.get(&id).is_none_or(|trial| trial.serial != serial) {
            return;
        }
        let Some(pod) = self.trials.remove(&id).map(|trial| trial.pod) else { return };
        let is_kept = passed.as_ref().is_some_and(|target| {
            let mut others = self.residents_of(&target.name).filter(|(name, _)| Some(*name) != pod.as_ref());
            let is_in_use = others.any(|(_, pod)| !pod.is_leaving()) || self.is_awaited(&target.name);
            is_in_use || target.policy.min_instances > 0 || target.policy.keeps_trial_pod
        });
        let Some(version) = self.versions.get_mut(&id) else { return };
        let is_offered = pod.as_ref().and_then(|pod| self.pods.get(pod)).is_some_and(is_offered);
        let is_kept = is_kept || is_offered || version.source.is_none() && version.want > Some(0);
        version.want = Some(version.want.unwrap_or_default().max(is_kept.into()));
        let name = version.target.name.clone();
        self.agenda.touch(&version.own);
        self.agenda.touch(id);
        self.touch_residents(&name);
        // The owner must know of the pod when it makes the version's queue, or it would start another.
        match pod.filter(|pod| self.pods.get(pod).is_some_and(|pod| pod.runs(id))) {
            Some(pod) if is_kept => self.review_offer(&pod),
            Some(pod) => self.doom(&pod),
            None => {}
        }
        passed.into_iter().for_each(|target| self.publish(target));
    }

    /// The logs of the trial's containers, from their start. `None` while it has no pod.
    pub fn sources_of_trial(&self, TrialId(id, _): TrialId) -> Option<Vec<Source>> {
        let chosen = self.trials.get(&id)?.pod.as_ref().and_then(|name| self.pods.get_key_value(name));
        let (name, pod) = chosen.or_else(|| {
            let own = self.deployments.get(&self.versions.get(&id)?.own)?;
            self.members(own).find(|(_, pod)| pod.runs(id))
        })?;
        Some(self.sources_in(name, pod).into_iter().map(|it| Source { read_until: None, ..it }).collect())
    }

    /// Whether gateways are kept from a pod, since the trial's end decides what becomes of it.
    pub(super) fn is_on_trial(&self, name: &PodName, pod: &Pod, id: Digest) -> bool {
        let (Some(trial), Some(version)) = (self.trials.get(&id), self.versions.get(&id)) else {
            return false;
        };
        let is_trials = match pod.is_claimed() {
            true => trial.pod.as_ref() == Some(name),
            false => version.want.unwrap_or_default() == 0,
        };
        is_trials && !is_offered(pod)
    }

    pub(super) fn review_trial(&mut self, id: Digest) {
        let (Some(trial), Some(version)) = (self.trials.get(&id), self.versions.get(&id)) else { return };
        if !matches!(*trial.progress.borrow(), Progress::Waiting(_)) {
            return;
        }
        let is_still_trying = |pod: &Pod| {
            pod.runs(id) && (!pod.is_leaving() || matches!(pod.stage(), Some(Stage::Failed { .. })))
        };
        let chosen = trial.pod.as_ref().and_then(|name| self.pods.get_key_value(name));
        let deployment = self.deployments.get(version.source.as_ref().unwrap_or(&version.own));
        let members = || deployment.into_iter().flat_map(|deployment| self.members(deployment));
        let found = chosen.filter(|(_, pod)| is_still_trying(pod)).or_else(|| match version.source {
            Some(_) => members().find(|(_, pod)| pod.is_spare()),
            None => members().find(|(_, pod)| pod.is_serving() && !pod.is_leaving()),
        });
        let hindrance = match found {
            Some((_, pod)) if pod.is_spare() => None,
            Some((_, pod)) => pod.hindrance(self.now),
            None => version.hindrance.clone(),
        };
        let progress = match hindrance {
            _ if found.is_some_and(|(_, pod)| pod.is_serving()) => Progress::Passed,
            Some(Hindrance::Fatal(failure)) => Progress::Failed(failure),
            hindrance => Progress::Waiting(hindrance),
        };
        trial.progress.send_if_modified(|last| std::mem::replace(last, progress.clone()) != progress);
        let (target, is_spare) = (version.target.name.clone(), found.is_some_and(|(_, pod)| pod.is_spare()));
        let pod = found.map(|(name, _)| name.clone());
        if let Some(spare) = pod.as_ref().filter(|_| is_spare) {
            self.set_task(spare, Some((target, id, Basis::Trial)));
        }
        self.trials.entry(id).and_modify(|trial| trial.pod = pod);
    }
}

fn is_offered(pod: &Pod) -> bool {
    matches!(&pod.told, Told::Offer(offer) if matches!(**offer, PodOffer { usage: Usage::Serving { .. }, .. }))
}
