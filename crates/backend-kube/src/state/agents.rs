//! What agents say, what they are told, and what they may fetch.

use hearth_model::{Digest, ObjectRef, Program, Workload, WorkloadSpec};
use hearth_wire::agent::{Assignment, Contact, FromAgent, RequestLogRecipe, State as Stage, ToAgent};
use hearth_wire::pod::{CONTROL_PORT, DATA_PORT};
use hearth_wire::{Badge, PodName, Token};

use super::pod::{Agent, Basis, Line, Pod, is_unexplained};
use super::{Outbox, State};
use crate::pods::DeploymentName;

impl State {
    /// It needs no API, so a pod that has not been seen yet is known by its name alone.
    pub fn check_badge(&self, badge: &Badge) -> Result<(), &'static str> {
        if badge.ticket != self.signer.ticket(&badge.pod.namespace, &badge.deployment) {
            return Err("its ticket is not good");
        }
        let is_member = match self.pods.get(&badge.pod) {
            Some(pod) => *pod.deployment.name == *badge.deployment,
            None if self.deleted_pods.contains(&badge.pod) => return Err("its pod has been deleted"),
            None => badge.pod.name.strip_prefix(&badge.deployment).is_some_and(|rest| rest.starts_with('-')),
        };
        is_member.then_some(()).ok_or("its ticket is for another Deployment")
    }

    pub fn agent_joined(
        &mut self,
        badge: &Badge,
        contact: Contact,
        stage: Stage,
        outbox: Outbox<ToAgent>,
    ) -> Result<(), &'static str> {
        self.check_badge(badge)?;
        let (name, now) = (&badge.pod, self.now);
        let addresses = self.pods.get(name).and_then(|pod| pod.seen.as_ref()).map(|it| &it.addresses[..]);
        let is_pods = |address| addresses.is_none_or(|all| all.is_empty() || all.contains(&address));
        if contact.control.ip() != contact.data.ip() || !is_pods(contact.data.ip()) {
            return Err("its address is not its pod's");
        }
        // The address of a pod that has not been seen cannot be checked, and gateways will call it.
        if (contact.data.port(), contact.control.port()) != (DATA_PORT, CONTROL_PORT) {
            return Err("its ports are not an agent's");
        }
        self.builders.withdraw(name);
        let deployment =
            DeploymentName { namespace: name.namespace.clone(), name: (*badge.deployment).into() };
        let pod = self.pod_or_new(name, deployment);
        pod.line().inspect(|line| line.outbox.hang_up.cancel());
        // Its other containers may still hold a function's code, of which a new agent knows nothing.
        let is_new = pod.agent.as_ref().is_some_and(|before| before.contact != contact);
        let has_forgotten =
            pod.shows(|it| it.is_detached) && matches!(stage, Stage::Starting | Stage::Spare(_));
        let is_spoilt = pod.is_claimed() && (is_new || has_forgotten);
        let line =
            Line { outbox, has_assignment: false, is_offered_for_builds: false, containers: Vec::new() };
        pod.agent = Some(Agent { contact, stage, stage_since: now, awaited: None, line: Ok(line) });
        if is_spoilt {
            // The grant was shown by another, and a pool's ticket alone gets nobody a function's Secrets.
            pod.task.iter_mut().for_each(|task| task.basis = Basis::Hearsay);
            self.doom(name);
        }
        self.agenda.touch(name);
        Ok(())
    }

    pub fn agent_left(&mut self, name: &PodName, line: u64) {
        let now = self.now;
        let Some(agent) = self.agent_on(name, line) else { return };
        agent.line = Err(now);
        self.builders.withdraw(name);
        match self.pods.get(name).is_some_and(|pod| pod.seen.is_some()) {
            true => self.agenda.touch(name),
            // No news of its deletion would ever come.
            false => self.forget_pod(name),
        }
    }

    pub fn hear_agent(&mut self, name: &PodName, line: u64, message: FromAgent) {
        let now = self.now;
        let Some(agent) = self.agent_on(name, line) else { return };
        let mut failure = None;
        match message {
            FromAgent::State(stage) if stage == agent.stage => {}
            FromAgent::State(stage) => {
                if let Stage::Failed { failure: cause, .. } = &stage {
                    // Otherwise the kubelet will say more.
                    failure = Some(cause.clone()).filter(|it| !is_unexplained(it));
                }
                (agent.stage, agent.stage_since, agent.awaited) = (stage, now, None);
                self.agenda.touch(name);
            }
            FromAgent::Claimed { target, version, grant } => self.hear_claim(name, target, version, &grant),
            FromAgent::Waiting(what) => {
                agent.awaited = Some(what);
                self.agenda.touch(name);
            }
            // A restart, whose cause the kubelet reports.
            FromAgent::Setback(_) => {}
            FromAgent::Log(lines) => {
                let task = self.pods.get(name).and_then(|pod| pod.task.as_ref());
                task.and_then(|task| self.logs.find(&task.target)).inspect(|log| log.extend(lines));
            }
            message @ (FromAgent::BuildOutput { .. } | FromAgent::Built { .. }) => {
                self.builders.hear(name, message)
            }
        }
        if let Some((failure, task)) = failure.zip(self.pods.get(name).and_then(|pod| pod.task.clone())) {
            self.record_incident(&task, failure);
        }
    }

    pub fn may_download(&self, name: &PodName, artifact: Digest) -> bool {
        let task = self.pods.get(name).and_then(|pod| pod.task.as_ref());
        let version =
            task.filter(|it| it.basis != Basis::Hearsay).and_then(|it| self.versions.get(&it.version));
        version.is_some_and(|version| version.workload.program.needs(artifact))
            || self.builders.may_download(name, artifact)
            || self.builds_from(name, artifact)
    }

    /// Whether the pod is of the version's own Deployment, or of a pool that fits it.
    pub(super) fn may_run(&self, pod: &Pod, version: Digest) -> bool {
        self.versions.get(&version).is_some_and(|version| {
            let fits = version.pool.as_ref().is_some_and(|(_, fit)| pod.fit == Some(*fit));
            pod.deployment == version.own || fits && pod.deployment.namespace == version.own.namespace
        })
    }

    pub(super) fn inform_agent(&mut self, name: &PodName) {
        let Some(pod) = self.pods.get(name) else { return };
        let assignment = pod.line().filter(|line| !line.has_assignment).and_then(|_| self.assignment(pod));
        let containers = pod.seen.as_ref().map(|seen| seen.container_states()).unwrap_or_default();
        let Some(line) = self.pods.get_mut(name).and_then(Pod::line_mut) else { return };
        if containers != line.containers {
            line.outbox.send(ToAgent::Containers(containers.clone()));
            line.containers = containers;
        }
        if let Some(assignment) = assignment {
            line.outbox.send(ToAgent::Assign(assignment.into()));
            line.has_assignment = true;
        }
    }

    fn agent_on(&mut self, name: &PodName, line: u64) -> Option<&mut Agent> {
        let agent = self.pods.get_mut(name)?.agent.as_mut();
        agent.filter(|agent| agent.line.as_ref().is_ok_and(|it| it.outbox.id == line))
    }

    fn hear_claim(&mut self, name: &PodName, target: ObjectRef, version: Digest, grant: &Token) {
        let Some(pod) = self.pods.get(name) else { return };
        let has_another =
            pod.task.as_ref().is_some_and(|it| it.basis != Basis::Trial && it.version != version);
        let refusal = if *grant != self.signer.grant(&target, version) {
            "the grant is not good"
        } else if !self.versions.contains_key(&version) {
            "that version is no longer served"
        } else if !self.may_run(pod, version) {
            "the pod is not of that function's pool"
        } else if has_another {
            "the pod has been claimed before"
        } else {
            return self.set_task(name, Some((target, version, Basis::Right)));
        };
        tracing::warn!("refused the claim on {name} for {target}: {refusal}");
        pod.line().inspect(|line| line.outbox.send(ToAgent::Refused(refusal.into())));
        // The gateway that claimed it would never try it again.
        self.doom(name);
    }

    fn assignment(&self, pod: &Pod) -> Option<Assignment> {
        let task = pod.task.as_ref().filter(|task| self.may_run(pod, task.version))?;
        let version = self.versions.get(&task.version)?;
        let workload = match (task.basis, pod.stage()?) {
            // It needs only the policy. One that is still loading shows its grant again.
            (Basis::Hearsay, Stage::Serving { .. }) => {
                WorkloadSpec::bare(task.target.clone(), Program::Remote(task.version))
            }
            (Basis::Hearsay, _) => return None,
            (Basis::Trial | Basis::Right, _) => for_agent(&version.workload),
        };
        let request_log = version.target.conventions.request_log.as_ref().map(|log| RequestLogRecipe {
            identity: log.identity.clone(),
            includes_probes: log.includes_probes,
        });
        Some(Assignment { version: task.version, target: (&version.target).into(), workload, request_log })
    }
}

/// Without what the kubelet provides.
fn for_agent(workload: &Workload) -> WorkloadSpec {
    let mut spec = WorkloadSpec { template: None, ..WorkloadSpec::clone(workload) };
    if let Program::Pod(pod) = &mut spec.program {
        pod.volumes.clear();
        for container in pod.init.iter_mut().chain([&mut pod.serving]).chain(&mut pod.sidecars) {
            // Their names say whether the container is told its port.
            container.env.values_mut().for_each(|value| value.0.clear());
            (container.command, container.args) = Default::default();
        }
    }
    spec
}
