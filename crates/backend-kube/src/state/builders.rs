//! A builder, for many builds or for the steps of one: its Deployment, and which of its pods can build.

use std::sync::Arc;

use hearth_model::{BuilderPool, Digest, ObjectRef};
use hearth_wire::PodName;
use hearth_wire::pod::Post;

use super::State;
use super::deployments::Purpose;
use crate::explain::Hindrance;
use crate::pods::{self, Blueprint, DeploymentName};

impl State {
    pub fn want_builder(&mut self, BuilderPool { name, runtime, template }: BuilderPool) -> DeploymentName {
        let deployment =
            DeploymentName::new(&name.namespace, &template.stem, pods::hash(&(&template, &runtime)));
        self.keep_builder(name, &deployment, Blueprint::new(template, Post::Builder(runtime)));
        deployment
    }

    pub fn keep_builder(&mut self, name: ObjectRef, deployment: &DeploymentName, blueprint: Blueprint) {
        if self.builder_pools.get(&name) != Some(deployment) {
            self.drop_builder(&name);
            self.builder_pools.insert(name.clone(), deployment.clone());
            self.set_purpose(deployment, Some(Purpose::Builder { name, blueprint: Arc::new(blueprint) }));
        }
    }

    /// One of its pods that stays, once the API has shown it.
    pub fn builder_pod(&self, deployment: &DeploymentName) -> Option<PodName> {
        let mut pods = self.members(self.deployments.get(deployment)?);
        pods.find(|(_, pod)| pod.seen.is_some() && !pod.is_leaving()).map(|(name, _)| name.clone())
    }

    /// Whether the pod is there to run steps on this source.
    pub(super) fn builds_from(&self, name: &PodName, source: Digest) -> bool {
        let deployment = self.pods.get(name).and_then(|pod| self.deployments.get(&pod.deployment));
        let Some(Purpose::Builder { blueprint, .. }) = deployment.and_then(|it| it.purpose.as_ref()) else {
            return false;
        };
        blueprint.copies.iter().any(|(_, artifact)| *artifact == source)
    }

    pub fn drop_builder(&mut self, name: &ObjectRef) {
        if let Some(deployment) = self.builder_pools.remove(name) {
            self.set_purpose(&deployment, None);
            self.hinder_builder(name, &deployment, None);
        }
    }

    pub(super) fn hinder_builder(
        &self,
        owner: &ObjectRef,
        name: &DeploymentName,
        hindrance: Option<Hindrance>,
    ) {
        self.builders.obstruct(name, hindrance.as_ref().map(Hindrance::obstacle));
        let owner = ObjectRef { resource: "builders".into(), ..owner.clone() };
        self.set_trouble(&owner, hindrance.and_then(|it| it.failure().cloned()));
    }

    pub(super) fn review_builder(&mut self, name: &PodName) {
        let Some(pod) = self.pods.get_mut(name) else { return };
        let purpose = self.deployments.get(&pod.deployment).and_then(|it| it.purpose.as_ref());
        let can_build = pod.is_spare() && matches!(purpose, Some(Purpose::Builder { .. }));
        let deployment = pod.deployment.clone();
        let Some(line) = pod.line_mut().filter(|line| line.is_offered_for_builds != can_build) else {
            return;
        };
        line.is_offered_for_builds = can_build;
        let outbox = line.outbox.clone();
        match can_build {
            true => self.builders.offer(&deployment, name.clone(), Arc::new(move |order| outbox.send(order))),
            false => self.builders.withdraw(name),
        }
    }
}
