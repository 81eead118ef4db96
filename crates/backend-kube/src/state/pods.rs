//! What follows from news of a pod: what it runs, and whether it must go.

use std::time::{Duration, Instant, SystemTime};

use hearth_model::{Digest, Failure, ObjectRef, Reason};
use hearth_wire::PodName;
use hearth_wire::agent::State as Stage;

use super::deployments::Purpose;
use super::offers::Told;
use super::pod::{Basis, INQUEST, LATE, Pod, Task, is_unexplained, named_by};
use super::{State, Subject};
use crate::explain;
use crate::pods::DeploymentName;
use crate::seen::SeenPod;

/// Nothing replaces a claimed pod, so one that is not Ready and has no agent for this long is deleted.
const ABANDONED: Duration = Duration::from_secs(60);
const DELETED_PODS_KEPT: usize = 1024;

impl State {
    pub fn see_pod(&mut self, name: &PodName, mut seen: SeenPod) {
        let deployment =
            DeploymentName { namespace: name.namespace.clone(), name: (*seen.deployment).into() };
        let is_impostor = |pod: &Pod| {
            let address = pod.agent.as_ref().map(|agent| agent.contact.data.ip());
            let is_elsewhere =
                address.is_some_and(|it| !seen.addresses.is_empty() && !seen.addresses.contains(&it));
            pod.deployment != deployment || is_elsewhere
        };
        if self.pods.get(name).is_some_and(is_impostor) {
            tracing::warn!("the agent of {name} is not where that pod is, and must call again");
            self.forget_pod(name);
        }
        let pod = self.pod_or_new(name, deployment);
        pod.fit = seen.fit;
        let mut ends = Vec::new();
        if let Some(before) = &pod.seen {
            // The watch may be behind what was written.
            seen.is_terminating |= before.is_terminating;
            seen.is_detached |= before.is_detached;
            let is_expected =
                |failure: &Failure| seen.is_terminating && failure.reason != Reason::OutOfMemory;
            ends.extend(seen.new_ends(before).map(|(container, end)| explain::of_end(container, end)));
            ends.retain(|failure| !is_expected(failure));
            let eviction = seen.ended.as_ref().filter(|it| before.ended.is_none() && !it.is_empty());
            ends.extend(
                eviction.map(|why| Failure::new(Reason::InstanceExited, format!("the pod has ended: {why}"))),
            );
        }
        pod.seen = Some(seen);
        if let Some(task) = pod.task.clone() {
            ends.into_iter().for_each(|failure| self.record_end(&task, failure));
        }
        self.agenda.touch(name);
    }

    pub fn see_pod_deleted(&mut self, name: PodName) {
        self.forget_pod(&name);
        if self.deleted_pods.len() == DELETED_PODS_KEPT {
            self.deleted_pods.pop_front();
        }
        self.deleted_pods.push_back(name);
    }

    pub fn forget_pod(&mut self, name: &PodName) {
        self.withdraw(name);
        self.builders.withdraw(name);
        self.set_task(name, None);
        let Some(pod) = self.pods.remove(name) else { return };
        pod.line().inspect(|line| line.outbox.hang_up.cancel());
        self.deployments.get_mut(&pod.deployment).map(|deployment| deployment.pods.remove(name));
        self.agenda.touch(&pod.deployment);
        self.agenda.rest(&Subject::Pod(name.clone()));
    }

    /// Those that the API has shown, in one namespace or in all.
    pub fn seen_pods(&self, namespace: Option<&str>) -> Vec<PodName> {
        let is_within = |name: &PodName| namespace.is_none_or(|namespace| *name.namespace == *namespace);
        let seen = self.pods.iter().filter(|(name, pod)| pod.seen.is_some() && is_within(name));
        seen.map(|(name, _)| name.clone()).collect()
    }

    pub fn doom(&mut self, name: &PodName) {
        if let Some(pod) = self.pods.get_mut(name).filter(|pod| pod.doom.is_none()) {
            pod.doom = Some(self.now);
            self.agenda.touch(name);
        }
    }

    pub(super) fn pod_or_new(&mut self, name: &PodName, deployment: DeploymentName) -> &mut Pod {
        self.pods.entry(name.clone()).or_insert_with(|| {
            self.deployments.entry(deployment.clone()).or_default().pods.insert(name.clone());
            let told = if self.opened.is_some() { Told::Nothing } else { Told::Unknown };
            Pod::new(deployment, told, self.now)
        })
    }

    pub(super) fn set_task(&mut self, name: &PodName, task: Option<(ObjectRef, Digest, Basis)>) {
        let Some(pod) = self.pods.get_mut(name) else { return };
        let task = task.map(|(target, version, basis)| Task { target, version, basis, since: self.now });
        if let Some(line) = pod.line_mut() {
            line.has_assignment = false;
        }
        if let Some(before) = std::mem::replace(&mut pod.task, task.clone()) {
            self.agenda.touch(before.version);
            let residents = self.residents.entry(before.target.clone()).or_default();
            if residents.remove(name) && residents.is_empty() {
                self.residents.remove(&before.target);
            }
        }
        if let Some(task) = task {
            self.residents.entry(task.target).or_default().insert(name.clone());
            self.agenda.touch(name);
        }
    }

    /// Those of any version.
    pub(super) fn residents_of<'a>(
        &'a self,
        target: &ObjectRef,
    ) -> impl Iterator<Item = (&'a PodName, &'a Pod)> + use<'a> {
        self.residents.get(target).into_iter().flatten().filter_map(|name| self.pods.get_key_value(name))
    }

    pub(super) fn touch_residents(&mut self, target: &ObjectRef) {
        self.residents.get(target).into_iter().flatten().for_each(|name| self.agenda.touch(name));
    }

    pub(super) fn review_pod(&mut self, name: &PodName) {
        self.learn_task(name);
        let doom = self.pods.get(name).filter(|pod| !pod.is_leaving()).and_then(|pod| self.end_of(pod));
        let Some(pod) = self.pods.get_mut(name) else { return };
        if pod.is_serving() {
            pod.serving_since.get_or_insert_with(SystemTime::now);
        }
        if let Some((from, delay)) = doom
            && self.agenda.has_come(from, self.now, name)
        {
            pod.doom = Some(self.now + delay);
        }
        let failed = pod.agent.as_ref().filter(|agent| matches!(agent.stage, Stage::Failed { .. }));
        for time in
            failed.map(|agent| agent.stage_since + INQUEST).into_iter().chain([pod.known_since + LATE])
        {
            self.agenda.has_come(time, self.now, name);
        }
        pod.task.iter().for_each(|task| self.agenda.touch(task.version));
        self.agenda.touch(&pod.deployment);
        self.agenda.queue(Subject::Pod(name.clone()), false);
        if pod.shows(|it| it.is_detached) {
            self.deployments.get_mut(&pod.deployment).map(|deployment| deployment.pods.remove(name));
        }
        self.inform_agent(name);
        self.review_offer(name);
        self.review_builder(name);
    }

    fn learn_task(&mut self, name: &PodName) {
        let Some(pod) = self.pods.get_mut(name) else { return };
        let mut own = None;
        match self.deployments.get(&pod.deployment).and_then(|deployment| deployment.purpose.as_ref()) {
            Some(Purpose::Pool { blueprint, .. }) => pod.fit = blueprint.fit,
            Some(Purpose::Version(id)) => own = self.versions.get(id).map(|it| (it.target.name.clone(), *id)),
            Some(Purpose::Builder { .. }) => return,
            None => {}
        }
        let said = pod.agent.as_ref().and_then(|agent| named_by(&agent.stage));
        let said = said.filter(|(target, _)| target.namespace == name.namespace);
        let task = match (own, said, &mut pod.task) {
            (Some(_), _, Some(Task { basis: Basis::Right, .. })) => return,
            (Some((target, version)), ..) => (target, version, Basis::Right),
            (None, Some((_, version)), Some(task))
                if task.basis == Basis::Trial && task.version == version =>
            {
                task.basis = Basis::Right;
                return;
            }
            (None, Some((target, version)), None | Some(Task { basis: Basis::Trial, .. })) => {
                (target.clone(), version, Basis::Hearsay)
            }
            _ => return,
        };
        self.set_task(name, Some(task));
    }

    /// From when a pod is of no more use, and how long it is then left before it is deleted.
    fn end_of(&self, pod: &Pod) -> Option<(Instant, Duration)> {
        let at_once = Some((self.now, Duration::ZERO));
        if pod.shows(|it| it.ended.is_some()) || pod.stage() == Some(&Stage::Draining) {
            return at_once;
        }
        if !pod.is_claimed() {
            // The kubelet would keep requests waiting for minutes, where a new pod takes a second.
            let backs_off =
                |it: &SeenPod| it.containers.iter().any(|it| it.is_waiting_for("CrashLoopBackOff"));
            let is_awaited = pod.task.as_ref().is_some_and(|task| self.is_awaited(&task.target));
            return at_once.filter(|_| pod.serving_since.is_some() && pod.shows(backs_off) && is_awaited);
        }
        let lost =
            pod.agent.as_ref().map_or(Some(pod.known_since), |agent| agent.line.as_ref().err().copied());
        match (pod.stage(), &pod.task) {
            (Some(Stage::Failed { failure, .. }), _) if is_unexplained(failure) => Some((self.now, INQUEST)),
            // Its log is yet to be read.
            (Some(Stage::Failed { .. }), Some(task)) if self.trials.contains_key(&task.version) => {
                Some((self.now, INQUEST))
            }
            (Some(Stage::Failed { .. }), _) => at_once,
            (_, Some(task)) if !self.versions.contains_key(&task.version) => {
                Some((self.collects_from()?, Duration::ZERO))
            }
            (_, Some(task)) if !self.may_run(pod, task.version) => at_once,
            _ => Some((lost.filter(|_| !pod.shows(|it| it.is_ready))? + ABANDONED, Duration::ZERO)),
        }
    }

    /// For an end that only the kubelet has seen, or can explain.
    fn record_end(&mut self, task: &Task, failure: Failure) {
        self.logs.find(&task.target).inspect(|log| log.note(failure.without_output()));
        self.record_incident(task, failure);
    }
}
