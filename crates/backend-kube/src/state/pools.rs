//! An Environment's pool. Each change makes another Deployment, and an old one stays while a version needs it.

use std::collections::HashSet;
use std::sync::Arc;

use hearth_model::{Digest, ObjectRef, PoolObservation};

use super::State;
use super::agenda::Item;
use super::deployments::Purpose;
use crate::pods::{Blueprint, DeploymentName};

#[derive(Default)]
pub struct Pool {
    /// The present one is last.
    generations: Vec<DeploymentName>,
    /// The versions that ask for it, whether or not it fits them.
    pub users: HashSet<Digest>,
}

impl State {
    /// `identity` covers all that its pods are started with, the values of Secrets too.
    pub fn set_pool(&mut self, name: &ObjectRef, size: u32, blueprint: Blueprint, identity: Digest) {
        let hash = self.signer.version(identity);
        let deployment = DeploymentName::new(&name.namespace, &blueprint.template.stem, hash);
        let purpose = Purpose::Pool { name: name.clone(), size, blueprint: Arc::new(blueprint) };
        let generations = &mut self.pools.entry(name.clone()).or_default().generations;
        let is_same =
            self.deployments.get(&deployment).is_some_and(|it| it.purpose.as_ref() == Some(&purpose));
        if is_same && generations.last() == Some(&deployment) {
            return;
        }
        generations.retain(|generation| *generation != deployment);
        generations.push(deployment.clone());
        self.set_purpose(&deployment, Some(purpose));
        self.reseat_users(name);
    }

    pub fn remove_pool(&mut self, name: &ObjectRef) {
        let Some(pool) = self.pools.get_mut(name) else { return };
        std::mem::take(&mut pool.generations).iter().for_each(|it| self.set_purpose(it, None));
        self.reseat_users(name);
    }

    pub fn pools(&self) -> Vec<ObjectRef> {
        self.pools.keys().cloned().collect()
    }

    pub fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation> {
        let deployment = self.deployments.get(self.pools.get(name)?.generations.last()?)?;
        let spares = self.members(deployment).filter(|(_, pod)| pod.is_spare());
        let workers = spares.map(|(name, pod)| self.resident(name, pod)).collect();
        Some(PoolObservation { size: self.wanted_replicas(deployment), workers })
    }

    /// The newest whose pods have this fit, if it has any pods.
    pub(super) fn fitting_generation(&self, name: &ObjectRef, fit: Digest) -> Option<DeploymentName> {
        let mut generations = self.pools.get(name)?.generations.iter().rev();
        let size_if_fitting = |generation| match self.deployments.get(generation)?.purpose.as_ref()? {
            Purpose::Pool { size, blueprint, .. } if blueprint.fit == Some(fit) => Some((generation, *size)),
            _ => None,
        };
        generations.find_map(size_if_fitting).filter(|(_, size)| *size > 0).map(|(it, _)| it.clone())
    }

    pub(super) fn review_pool(&mut self, name: &ObjectRef) {
        let Some(Pool { generations, users }) = self.pools.get_mut(name) else { return };
        let present = generations.last().cloned();
        let is_unused = |generation: &mut DeploymentName| {
            let mut sources = users.iter().filter_map(|id| self.versions.get(id)?.source.as_ref());
            Some(&*generation) != present.as_ref() && !sources.any(|source| source == generation)
        };
        let unused: Vec<_> = generations.extract_if(.., is_unused).collect();
        if generations.is_empty() && users.is_empty() {
            self.pools.remove(name);
        }
        unused.iter().for_each(|generation| self.set_purpose(generation, None));
        self.set_trouble(name, present.and_then(|it| self.hindrance_at(&it)?.failure().cloned()));
    }

    fn reseat_users(&mut self, name: &ObjectRef) {
        for id in self.pools.get(name).map(|pool| pool.users.clone()).unwrap_or_default() {
            if self.choose_source(id)
                && let Some(target) = self.versions.get(&id).map(|version| version.target.name.clone())
            {
                self.announce(&target);
            }
        }
        self.agenda.touch(Item::Pool(name.clone()));
    }
}
