//! Each Deployment that is wanted or exists: how many pods it should have, and what hinders them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use hearth_model::{Digest, ObjectRef};
use hearth_wire::PodName;

use super::agenda::Item;
use super::pod::Pod;
use super::{State, Subject};
use crate::explain::{self, Hindrance};
use crate::pods::{Blueprint, DeploymentName};
use crate::seen::SeenDeployment;

#[derive(Default)]
pub struct Deployment {
    /// `None` if it is not wanted.
    pub purpose: Option<Purpose>,
    pub seen: Option<SeenDeployment>,
    /// Without those that it has let go of.
    pub pods: BTreeSet<PodName>,
    /// Whether this controller has written its ticket and its autoscaler, or is writing them.
    pub is_equipped: bool,
    /// When it stopped being wanted, or was deleted though it is wanted.
    pub dropped: Option<Instant>,
    /// Since when it has had more pods than are wanted.
    pub shrinks_since: Option<Instant>,
    /// Why the last write failed.
    pub setback: Option<Hindrance>,
    pub hindrance: Option<Hindrance>,
}

#[derive(Clone, PartialEq)]
pub enum Purpose {
    Pool { name: ObjectRef, size: u32, blueprint: Arc<Blueprint> },
    Builder { name: ObjectRef, blueprint: Arc<Blueprint> },
    Version(Digest),
}

impl Deployment {
    pub fn present_replicas(&self) -> u32 {
        self.seen.as_ref().map_or(0, |seen| seen.replicas)
    }
}

impl State {
    pub fn see_deployment(&mut self, name: &DeploymentName, seen: SeenDeployment) {
        let deployment = self.deployments.entry(name.clone()).or_default();
        match &deployment.seen {
            // The watch is behind what was written.
            Some(known) if known.uid == seen.uid && known.generation > seen.generation => return,
            Some(known) if known.uid == seen.uid => {}
            _ => deployment.is_equipped = false,
        }
        deployment.seen = Some(seen);
        self.agenda.touch(name);
    }

    /// With a `uid`, only if it is that one.
    pub fn forget_deployment(&mut self, name: &DeploymentName, uid: Option<&str>) {
        let Some(deployment) = self.deployments.get_mut(name) else { return };
        if deployment.seen.take_if(|seen| uid.is_none_or(|uid| uid == seen.uid)).is_some() {
            deployment.dropped = Some(self.now);
            self.agenda.touch(name);
        }
    }

    /// In one namespace or in all.
    pub fn seen_deployments(&self, namespace: Option<&str>) -> Vec<DeploymentName> {
        let is_within =
            |name: &DeploymentName| namespace.is_none_or(|namespace| *name.namespace == *namespace);
        let seen = self.deployments.iter().filter(|(name, it)| it.seen.is_some() && is_within(name));
        seen.map(|(name, _)| name.clone()).collect()
    }

    /// Those of them that should have a HorizontalPodAutoscaler.
    pub fn autoscaled_deployments(&self, namespace: Option<&str>) -> Vec<DeploymentName> {
        let mut seen = self.seen_deployments(namespace);
        seen.retain(|name| match self.deployments.get(name).and_then(|it| it.purpose.as_ref()) {
            Some(Purpose::Version(id)) => self.versions.get(id).is_some_and(|it| it.autoscaler().is_some()),
            _ => false,
        });
        seen
    }

    /// Its ticket or its autoscaler has been deleted.
    pub fn unequip(&mut self, name: &DeploymentName) {
        if let Some(deployment) = self.deployments.get_mut(name) {
            deployment.is_equipped = false;
            self.agenda.touch(name);
        }
    }

    pub(super) fn set_purpose(&mut self, name: &DeploymentName, purpose: Option<Purpose>) {
        let deployment = self.deployments.entry(name.clone()).or_default();
        if deployment.purpose != purpose {
            deployment.dropped = purpose.is_none().then_some(self.now);
            (deployment.purpose, deployment.setback) = (purpose, None);
            deployment.pods.iter().for_each(|pod| self.agenda.touch(pod));
        }
        self.agenda.touch(name);
    }

    pub(super) fn members<'a>(
        &'a self,
        deployment: &'a Deployment,
    ) -> impl Iterator<Item = (&'a PodName, &'a Pod)> {
        deployment.pods.iter().filter_map(|name| self.pods.get_key_value(name))
    }

    pub(super) fn wanted_replicas(&self, deployment: &Deployment) -> u32 {
        let present = deployment.present_replicas();
        match &deployment.purpose {
            Some(Purpose::Pool { size, .. }) => *size,
            Some(Purpose::Builder { .. }) => 1,
            Some(Purpose::Version(id)) => {
                self.versions.get(id).map_or(present, |it| it.replicas(present, self.trials.contains_key(id)))
            }
            None => present,
        }
    }

    pub(super) fn hindrance_at(&self, name: &DeploymentName) -> Option<&Hindrance> {
        self.deployments.get(name)?.hindrance.as_ref()
    }

    pub(super) fn review_deployment(&mut self, name: &DeploymentName) {
        let Some(deployment) = self.deployments.get(name) else { return };
        if deployment.purpose.is_none() && deployment.seen.is_none() && deployment.pods.is_empty() {
            self.deployments.remove(name);
            return self.agenda.rest(&Subject::Deployment(name.clone()));
        }
        let (hindrance, wanted) = (self.find_hindrance(deployment), self.wanted_replicas(deployment));
        let doomed = self.members(deployment).filter(|(_, pod)| pod.doom.is_some() && !pod.is_terminating());
        for pod in Vec::from_iter(doomed.map(|(pod, _)| pod.clone())) {
            self.agenda.queue(Subject::Pod(pod), false);
        }
        let Some(deployment) = self.deployments.get_mut(name) else { return };
        let shrinks = wanted < deployment.present_replicas();
        deployment.shrinks_since = shrinks.then(|| deployment.shrinks_since.unwrap_or(self.now));
        let has_changed = std::mem::replace(&mut deployment.hindrance, hindrance.clone()) != hindrance;
        self.agenda.queue(Subject::Deployment(name.clone()), deployment.purpose.is_none());
        match deployment.purpose.clone() {
            Some(Purpose::Version(id)) => self.agenda.touch(id),
            Some(Purpose::Pool { name: pool, .. }) => {
                // A trial may be waiting for a spare.
                self.trials.keys().for_each(|id| self.agenda.touch(*id));
                if has_changed {
                    self.pools
                        .get(&pool)
                        .into_iter()
                        .flat_map(|it| &it.users)
                        .for_each(|id| self.agenda.touch(*id));
                    self.agenda.touch(Item::Pool(pool));
                }
            }
            Some(Purpose::Builder { name: owner, .. }) if has_changed => {
                self.hinder_builder(&owner, name, hindrance)
            }
            Some(Purpose::Builder { .. }) | None => {}
        }
    }

    fn find_hindrance(&self, deployment: &Deployment) -> Option<Hindrance> {
        let wanted = self.wanted_replicas(deployment) as usize;
        let needs_all = matches!(deployment.purpose.as_ref().filter(|_| wanted > 0)?, Purpose::Version(_));
        let pods =
            self.members(deployment).map(|(_, pod)| pod).filter(|pod| !pod.is_leaving() && !pod.is_claimed());
        let (sound, others): (Vec<_>, Vec<_>) = pods.partition(|pod| pod.is_sound());
        if sound.len() >= if needs_all { wanted } else { 1 } {
            return None;
        }
        let mut found: Vec<_> = others.iter().map(|pod| pod.hindrance(self.now)).collect();
        if sound.len() + others.len() < wanted {
            let refusal = deployment.seen.as_ref().and_then(|seen| seen.refusal.as_deref());
            found.push(refusal.map(explain::of_refusal));
        }
        deployment.setback.clone().or_else(|| explain::of_all(found))
    }
}
