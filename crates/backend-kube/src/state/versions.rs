//! A workload that is served, on trial or draining, and where its pods come from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::{Digest, Failure, ObjectRef, Policy, Program, Protocol, Reason, Target, Workload};
use hearth_wire::gateway::{self, Supply, ToGateway};
use hearth_wire::{PodName, Published};
use serde_json::Value;

use super::State;
use super::agenda::Item;
use super::deployments::Purpose;
use crate::explain::Hindrance;
use crate::pods::{self, DeploymentName};

/// For gateways to hear of its successor, and for claims that are on their way.
const SHORTEST_RETIREMENT: Duration = Duration::from_secs(2);
/// For requests that have no limit of their own.
const LONGEST_REQUEST: Duration = Duration::from_secs(3600);

pub struct Version {
    /// As it was last published, or else as it is tried.
    pub target: Target,
    pub workload: Arc<Workload>,
    /// Its Deployment, which is not made until it needs a pod.
    pub own: DeploymentName,
    /// The pool that it asks for, and the fit that this must have.
    pub pool: Option<(ObjectRef, Digest)>,
    /// The Deployment of that pool which it has in place of its own.
    pub source: Option<DeploymentName>,
    /// `None` until a gateway has said.
    pub want: Option<u32>,
    /// What an autoscaler starts from: as many as the previous version had.
    pub inherited_replicas: u32,
    pub was_published: bool,
    pub retired: Option<Instant>,
    pub hindrance: Option<Hindrance>,
}

impl Version {
    pub fn autoscaler(&self) -> Option<&Value> {
        self.workload.template.as_ref()?.autoscaler.as_ref()
    }

    /// Of its own Deployment, which has `present` now.
    pub fn replicas(&self, present: u32, is_on_trial: bool) -> u32 {
        let wanted = self.want.unwrap_or(present).max(is_on_trial.into());
        match self.autoscaler() {
            Some(_) if wanted > 0 && present > 0 => present,
            Some(spec) if wanted > 0 => {
                let bound = |key: &str| spec[key].as_u64().and_then(|count| u32::try_from(count).ok());
                let inherited = self.inherited_replicas.min(bound("maxReplicas").unwrap_or(u32::MAX));
                bound("minReplicas").unwrap_or(1).max(inherited).max(1)
            }
            _ => wanted.min(i32::MAX.unsigned_abs()),
        }
    }
}

impl State {
    /// Nothing keeps it unless it is then published or put on trial.
    pub(super) fn version_of(&mut self, target: &Target) -> Result<Digest, Failure> {
        let workload = target.workload.clone()?;
        let id = self.signer.version(workload.id());
        if self.versions.contains_key(&id) {
            return Ok(id);
        }
        let no_template = || Failure::new(Reason::RuntimeUnavailable, "the workload describes no pod");
        let stem = &workload.template.as_ref().ok_or_else(no_template)?.stem;
        let pool = pods::pool_of(&workload).map(|(pool, fit)| (pool.clone(), fit));
        if let Some((pool, _)) = &pool {
            self.pools.entry(pool.clone()).or_default().users.insert(id);
        }
        let before = self.targets.get(&target.name).and_then(|it| self.versions.get(&it.version?));
        let before = before.and_then(|version| self.deployments.get(&version.own));
        let version = Version {
            target: target.clone(),
            own: DeploymentName::new(&target.name.namespace, stem, id),
            workload,
            pool,
            source: None,
            want: None,
            inherited_replicas: before.map_or(0, |deployment| deployment.present_replicas()),
            was_published: false,
            retired: None,
            hindrance: None,
        };
        self.versions.insert(id, version);
        self.choose_source(id);
        self.touch_residents(&target.name);
        Ok(id)
    }

    /// Returns whether it has changed.
    pub(super) fn choose_source(&mut self, id: Digest) -> bool {
        let Some(version) = self.versions.get(&id) else { return false };
        let source = version.pool.as_ref().and_then(|(pool, fit)| self.fitting_generation(pool, *fit));
        let (own, has_changed) = (version.own.clone(), source != version.source);
        self.set_purpose(&own, source.is_none().then_some(Purpose::Version(id)));
        self.versions.entry(id).and_modify(|version| version.source = source);
        self.agenda.touch(id);
        has_changed
    }

    pub(super) fn describe_version(&self, id: Digest) -> Option<gateway::Version> {
        let version = self.versions.get(&id)?;
        let supply = match &version.source {
            Some(pool) => {
                Supply::Pool { pool: pool.object(), grant: self.signer.grant(&version.target.name, id) }
            }
            None if version.autoscaler().is_some() => Supply::Autoscaler,
            None => Supply::Deployment,
        };
        let protocol = match &version.workload.program {
            Program::Pod(pod) => pod.protocol,
            Program::Handler(_) | Program::Remote(_) => Protocol::Http1,
        };
        Some(gateway::Version { id, supply, limits: version.workload.limits, protocol })
    }

    /// Has the agents told of a new policy.
    pub(super) fn republish_version(&mut self, id: Digest, target: &Target) {
        let Some(version) = self.versions.get_mut(&id) else { return };
        let has_changed = Published::from(&version.target) != Published::from(target);
        (version.target, version.was_published) = (target.clone(), true);
        for name in self.residents.get(&target.name).into_iter().flatten().filter(|_| has_changed) {
            let pod = self.pods.get_mut(name).filter(|pod| pod.runs(id));
            pod.and_then(|pod| pod.line_mut()).into_iter().for_each(|line| line.has_assignment = false);
            self.agenda.touch(name);
        }
        self.agenda.touch(id);
    }

    pub(super) fn hear_want(&mut self, id: Digest, replicas: u32, remove: &[PodName], is_minimum: bool) {
        let Some(version) = self.versions.get(&id) else { return };
        let Some(deployment) = self.deployments.get(&version.own) else { return };
        let own = version.own.clone();
        let is_new = |pod: &&PodName| {
            deployment.pods.contains(pod) && self.pods.get(pod).is_some_and(|pod| !pod.is_leaving())
        };
        let removed: Vec<_> = remove.iter().filter(is_new).collect();
        let present = version.want.unwrap_or(deployment.present_replicas());
        let kept = present.saturating_sub(removed.len().try_into().unwrap_or(u32::MAX));
        let want = if is_minimum { replicas.max(kept) } else { replicas };
        // Pods from a pool that it has lost count among `replicas`, and the Deployment can remove none of them.
        let residents = self.residents_of(&version.target.name).filter(|_| version.source.is_none());
        let strays = residents.filter(|(_, pod)| pod.runs(id) && pod.is_claimed());
        let strays = Vec::from_iter(strays.map(|(name, _)| name.clone()));
        removed.into_iter().chain(&strays).for_each(|pod| self.doom(pod));
        self.versions.entry(id).and_modify(|version| version.want = Some(want));
        self.agenda.touch(&own);
    }

    pub(super) fn review_version(&mut self, id: Digest) {
        let Some(version) = self.versions.get(&id) else { return };
        let hindrance = self.hindrance_at(version.source.as_ref().unwrap_or(&version.own)).cloned();
        let is_published = self.targets.get(&version.target.name).is_some_and(|it| it.version == Some(id));
        let is_needed = is_published || self.trials.contains_key(&id);
        let Some(version) = self.versions.get_mut(&id) else { return };
        version.retired = (!is_needed).then(|| version.retired.unwrap_or(self.now));
        if version.hindrance != hindrance {
            let obstacle = hindrance.as_ref().map(Hindrance::obstacle);
            self.gateways.broadcast(ToGateway::Obstacle { version: id, obstacle });
            self.agenda.touch(Item::Target(version.target.name.clone()));
            version.hindrance = hindrance;
        }
        self.review_trial(id);
        if self.has_drained(id) {
            self.drop_version(id);
        }
    }

    /// Gateways give up the pods of a retired version as their requests end.
    fn has_drained(&mut self, id: Digest) -> bool {
        let Some(version) = self.versions.get(&id) else { return false };
        let Some(retired) = version.retired else { return false };
        let has_pods =
            self.residents_of(&version.target.name).any(|(_, pod)| pod.runs(id) && !pod.is_leaving());
        let wait = match has_pods {
            _ if !version.was_published => Duration::ZERO,
            true => SHORTEST_RETIREMENT + longest_request(&version.target.policy),
            false => SHORTEST_RETIREMENT,
        };
        self.agenda.has_come(retired + wait, self.now, id)
    }

    fn drop_version(&mut self, id: Digest) {
        let Some(version) = self.versions.remove(&id) else { return };
        if version.hindrance.is_some() {
            self.gateways.broadcast(ToGateway::Obstacle { version: id, obstacle: None });
        }
        self.set_purpose(&version.own, None);
        self.touch_residents(&version.target.name);
        if let Some((pool, _)) = version.pool {
            self.pools.get_mut(&pool).map(|pool| pool.users.remove(&id));
            self.agenda.touch(Item::Pool(pool));
        }
    }
}

fn longest_request(policy: &Policy) -> Duration {
    let limit = match (policy.request_limits, policy.streaming) {
        (Some(limits), _) => limits.total,
        (None, Some(streaming)) => streaming.max_duration.unwrap_or(LONGEST_REQUEST),
        (None, None) => policy.request_timeout,
    };
    limit.min(LONGEST_REQUEST)
}
