//! The next call that would bring a Deployment or a pod closer to what is wanted.

use std::time::{Duration, Instant};

use hearth_model::{Failure, Reason};
use hearth_wire::PodName;
use serde_json::Value;

use super::deployments::{Deployment, Purpose};
use super::pod::{Basis, Pod};
use super::{Source, State, Subject};
use crate::explain::Hindrance;
use crate::pods::{Blueprint, DeploymentName, manifests};
use crate::seen::SeenDeployment;

/// A pool's refill would take a core from the request that has just claimed the pod.
const REFILL_DELAY: Duration = Duration::from_millis(50);
/// For claims that are on their way to an old pool, and for the news that a deleted Deployment's owner has gone.
const HESITATION: Duration = Duration::from_secs(1);
/// For Kubernetes to be in a position to remove exactly the pods that were chosen.
const SHRINK_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Debug, PartialEq)]
pub enum Write {
    Apply(Value),
    Scale(u32),
    Equip { ticket: Value, autoscaler: Option<Value> },
    DeleteDeployment { uid: String },
    Detach(Value),
    MakeFirstToGo,
    ReadLastWords(Vec<Source>),
    DeletePod,
}

pub enum Outcome {
    Written(SeenDeployment),
    Equipped,
    Detached,
    Deleted,
    Ranked,
    Read,
    /// Its subject does not exist.
    Missing,
    Failed(Hindrance),
}

/// Nothing is to be written, unless news comes or this time does.
type Idle = Option<Instant>;

impl State {
    pub fn next_write(&mut self) -> Option<(Subject, Write)> {
        self.opened?;
        loop {
            let subject = self.agenda.next_turn(self.now)?;
            let write = match &subject {
                Subject::Pod(name) => self.pod_write(name),
                Subject::Deployment(name) => self.deployment_write(name),
            };
            match write {
                Ok(write) => {
                    match (&subject, &write) {
                        (Subject::Pod(name), Write::ReadLastWords(_)) => {
                            self.pods.entry(name.clone()).and_modify(|pod| pod.has_last_words_read = true);
                        }
                        // Not at the call's end, which would undo the news of a deletion that came meanwhile.
                        (Subject::Deployment(name), Write::Equip { .. }) => {
                            self.deployments.entry(name.clone()).and_modify(|it| it.is_equipped = true);
                        }
                        _ => {}
                    }
                    self.agenda.begin(subject.clone());
                    return Some((subject, write));
                }
                Err(until) => {
                    self.agenda.rest(&subject);
                    until.map(|until| self.agenda.has_come(until, self.now, &subject));
                }
            }
        }
    }

    pub fn end_write(&mut self, subject: Subject, outcome: Outcome) {
        self.agenda.end(subject.clone(), matches!(outcome, Outcome::Failed(_)), self.now);
        match subject {
            Subject::Pod(name) => match (outcome, self.pods.get_mut(&name).and_then(|pod| pod.seen.as_mut()))
            {
                (Outcome::Missing, _) => self.see_pod_deleted(name),
                (Outcome::Detached, Some(seen)) => seen.is_detached = true,
                (Outcome::Deleted, Some(seen)) => seen.is_terminating = true,
                (Outcome::Ranked, Some(seen)) => seen.is_first_to_go = true,
                _ => {}
            },
            Subject::Deployment(name) => {
                let Some(deployment) = self.deployments.get_mut(&name) else { return };
                deployment.setback = None;
                match outcome {
                    Outcome::Written(seen) => self.see_deployment(&name, seen),
                    Outcome::Missing | Outcome::Deleted => self.forget_deployment(&name, None),
                    Outcome::Failed(setback) => {
                        (deployment.setback, deployment.is_equipped) = (Some(setback), false)
                    }
                    Outcome::Equipped | Outcome::Detached | Outcome::Ranked | Outcome::Read => {}
                }
            }
        }
    }

    fn wait_until(&self, time: Instant) -> Result<(), Idle> {
        if time <= self.now { Ok(()) } else { Err(Some(time)) }
    }

    fn deployment_write(&mut self, name: &DeploymentName) -> Result<Write, Idle> {
        let deployment = self.deployments.get(name).ok_or(None)?;
        let seen = deployment.seen.as_ref();
        if seen.is_some_and(|seen| seen.is_terminating) {
            return Err(None);
        }
        let Some(purpose) = &deployment.purpose else { return self.collection(deployment) };
        let (wanted, present) = (self.wanted_replicas(deployment), deployment.present_replicas());
        let version = if let Purpose::Version(id) = purpose { self.versions.get(id) } else { None };
        let Some(seen) = seen else {
            if wanted == 0 || version.is_some_and(|version| version.retired.is_some()) {
                return Err(None);
            }
            self.wait_until(deployment.dropped.map_or(self.now, |dropped| dropped + HESITATION))?;
            return self.application(name, wanted);
        };
        // A newer agent comes when no running instance is replaced for it.
        let is_outdated = seen.stamps.trust != self.stamps.trust
            || seen.stamps.agent != self.stamps.agent && (version.is_none() || present == 0);
        if is_outdated && wanted > 0 {
            return self.application(name, wanted);
        }
        if wanted > present || wanted == 0 && present > 0 {
            return Ok(Write::Scale(wanted));
        }
        if !deployment.is_equipped && wanted > 0 {
            let (installation, uid) = (&self.settings.namespace, &seen.uid);
            let ticket =
                manifests::ticket(name, uid, installation, &self.signer.ticket(&name.namespace, &name.name));
            let autoscaler = version.and_then(|version| version.autoscaler());
            let autoscaler = autoscaler.map(|spec| manifests::autoscaler(name, uid, installation, spec));
            return Ok(Write::Equip { ticket, autoscaler });
        }
        let since = deployment.shrinks_since.filter(|_| wanted < present).ok_or(None)?;
        // A ReplicaSet removes pods that are not Ready first, and only then goes by their cost.
        let is_ranked = |pod: &Pod| match pod.doom {
            Some(_) => pod.shows(|it| it.is_first_to_go || it.is_terminating),
            None => !pod.is_serving() || pod.shows(|it| it.is_ready || it.is_terminating),
        };
        if !self.members(deployment).all(|(_, pod)| is_ranked(pod)) {
            self.wait_until(since + SHRINK_PATIENCE)?;
        }
        Ok(Write::Scale(wanted))
    }

    fn collection(&self, deployment: &Deployment) -> Result<Write, Idle> {
        let uid = deployment.seen.as_ref().ok_or(None)?.uid.clone();
        self.wait_until(self.collects_from().ok_or(None)?)?;
        self.wait_until(deployment.dropped.map_or(self.now, |dropped| dropped + HESITATION))?;
        let would_take_another =
            self.members(deployment).any(|(_, pod)| pod.is_claimed() && !pod.is_leaving());
        if would_take_another { Err(None) } else { Ok(Write::DeleteDeployment { uid }) }
    }

    fn application(&mut self, name: &DeploymentName, replicas: u32) -> Result<Write, Idle> {
        let own;
        let blueprint = match self.deployments.get(name).and_then(|it| it.purpose.as_ref()).ok_or(None)? {
            Purpose::Pool { blueprint, .. } | Purpose::Builder { blueprint, .. } => &**blueprint,
            Purpose::Version(id) => {
                own =
                    self.versions.get(id).and_then(|it| Blueprint::of_workload(&it.workload)).ok_or(None)?;
                &own
            }
        };
        let flaw = match manifests::deployment(name, blueprint, replicas, &self.site()) {
            Ok(manifest) => return Ok(Write::Apply(manifest)),
            Err(flaw) => Some(Hindrance::Fatal(Failure::new(Reason::SpecializationFailed, flaw))),
        };
        if let Some(deployment) = self.deployments.get_mut(name).filter(|it| it.setback != flaw) {
            deployment.setback = flaw;
            self.agenda.touch(name);
        }
        Err(None)
    }

    fn pod_write(&self, name: &PodName) -> Result<Write, Idle> {
        let pod = self.pods.get(name).ok_or(None)?;
        let seen = pod.seen.as_ref().ok_or(None)?;
        let Some(doom) = pod.doom.filter(|_| !seen.is_terminating) else {
            return if seen.is_terminating { self.last_words(name, pod) } else { self.detachment(pod) };
        };
        self.wait_until(doom)?;
        if let Ok(write) = self.last_words(name, pod) {
            return Ok(write);
        }
        let deployment = self.deployments.get(&pod.deployment).filter(|_| pod.fit.is_none());
        if let Some((deployment, present)) = deployment.and_then(|it| Some((it, it.seen.as_ref()?))) {
            // Deleted now, it would be replaced, and then another might be removed in its place.
            let wanted = deployment.purpose.as_ref().map_or(0, |_| self.wanted_replicas(deployment));
            if wanted < present.replicas {
                return if wanted == 0 || seen.is_first_to_go { Err(None) } else { Ok(Write::MakeFirstToGo) };
            }
            if !present.has_shrunk {
                self.wait_until(doom + SHRINK_PATIENCE * 2)?;
            }
        }
        Ok(Write::DeletePod)
    }

    fn detachment(&self, pod: &Pod) -> Result<Write, Idle> {
        let is_due = pod.is_claimed() && !pod.shows(|it| it.is_detached);
        let task = pod.task.as_ref().filter(|task| is_due && task.basis != Basis::Trial).ok_or(None)?;
        let template =
            self.versions.get(&task.version).and_then(|it| it.workload.template.as_ref()).ok_or(None)?;
        self.wait_until(task.since + REFILL_DELAY)?;
        Ok(Write::Detach(manifests::detachment(template)))
    }

    fn last_words(&self, name: &PodName, pod: &Pod) -> Result<Write, Idle> {
        let sources = if pod.has_last_words_read { Vec::new() } else { self.sources_in(name, pod) };
        if sources.is_empty() { Err(None) } else { Ok(Write::ReadLastWords(sources)) }
    }
}
