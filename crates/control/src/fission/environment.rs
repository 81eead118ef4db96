//! An Environment: its language is prepared, then its pool is filled. One that runs its own
//! images has those brought instead.

use std::collections::HashMap;
use std::time::Duration;

use hearth_dialects::fission::{self, status};
use hearth_dialects::status::{Truth, Verdict};
use hearth_model::{BuilderPool, Failure, ObjectRef, PodPool, Pool, Runtime, RuntimeReport, Workload};

use super::Controller;
use super::images::builder_of;
use super::objects::Objects;
use crate::jobs::{Lane, Pace};

/// Wide, since Environments of one language all wait for the same installation.
const PREPARATIONS: Pace =
    Pace { parallel: 64, first_delay: Duration::from_secs(2), longest_delay: Duration::from_secs(120) };

pub struct State {
    preparations: Lane<Runtime, RuntimeReport, Failure>,
    pools: HashMap<ObjectRef, Pool>,
    builders: HashMap<ObjectRef, BuilderPool>,
}

enum Lowered {
    Workers(Pool),
    Pods(Box<PodPool>, Verdict),
}

impl State {
    pub fn new() -> Self {
        Self { preparations: Lane::new(PREPARATIONS), pools: HashMap::new(), builders: HashMap::new() }
    }

    fn forget(&mut self, name: &ObjectRef) {
        self.preparations.cancel(name);
        self.pools.remove(name);
    }

    pub fn is_preparing(&self, name: &ObjectRef) -> bool {
        !self.preparations.is_idle(name) && self.preparations.outcome(name).is_none()
    }

    /// What an Environment runs on, once it is prepared.
    pub fn toolchain(&self, name: &ObjectRef) -> Option<String> {
        Some(self.preparations.outcome(name)?.1.ok()?.toolchain)
    }
}

impl Controller {
    pub(super) fn reconcile_environment(&mut self, name: &ObjectRef) {
        let Some(environment) = self.objects.environments.get(name) else { return };
        let (metadata, spec) = (environment.metadata.clone(), environment.spec.clone());
        let configs = spec.as_ref().map(|spec| spec.configs(name)).unwrap_or_default();
        let (runtime, builder) =
            spec.as_ref().map_or((None, None), |it| (it.runtime_pod.as_ref(), it.builder_pod.as_ref()));
        if self.supply(name, runtime) | self.supply(&builder_of(name), builder) {
            self.mark_dependants(name);
        }
        let Objects { configs: known, languages, .. } = &self.objects;
        let lowered = spec.as_ref().map_err(Clone::clone).and_then(|spec| match &spec.runtime_pod {
            Some(pod) => {
                let images = self.objects.images_of(name)?;
                let pool = fission::pod_pool(&metadata, spec, pod, &images, known)?;
                let admitted =
                    self.objects.restrictions.admit(&Workload::of_pod(name.clone(), pool.pod.clone(), None));
                admitted.map_err(|failure| status::trial(Some(&failure)))?;
                Ok(Lowered::Pods(pool.into(), status::own_runtime(&images)))
            }
            None => fission::pool(name, spec, known, languages).map(Lowered::Workers),
        });
        let ready = match lowered {
            Ok(Lowered::Workers(pool)) => self.fill(pool),
            Ok(Lowered::Pods(pool, ready)) => {
                self.environments.forget(name);
                self.control.engine.set_pod_pool(*pool);
                ready
            }
            // The former pool stays, for the versions that still serve from it.
            Err(cause) => cause,
        };
        if let Ok(spec) = &spec {
            self.keep_builder(name, fission::builder_pool(name, spec, &self.objects.languages));
        }
        let (pool, builder) = (self.troubles.of(name), self.troubles.of(&builder_of(name)));
        let report =
            status::environment_report(ready.clone(), pool, builder, self.objects.inputs(configs.clone()));
        self.dependencies.set(name, configs);
        self.statuses.report(&mut self.jobs, name, report);
        self.offer(name, ready.into());
    }

    pub(super) fn remove_environment(&mut self, name: &ObjectRef) {
        self.environments.forget(name);
        self.control.engine.remove_pool(name);
        self.keep_builder(name, None);
        self.supply(&builder_of(name), None);
        [name, &builder_of(name)].into_iter().for_each(|owner| self.control.logs.remove(owner));
    }

    fn keep_builder(&mut self, name: &ObjectRef, wanted: Option<BuilderPool>) {
        let (builders, builder) = (&mut self.environments.builders, self.control.builds.builder());
        match wanted {
            Some(pool) if builders.get(name) == Some(&pool) => {}
            Some(pool) => {
                builders.insert(name.clone(), pool.clone());
                builder.set_builder(pool);
            }
            None => _ = builders.remove(name).inspect(|_| builder.remove_builder(name)),
        }
    }

    fn fill(&mut self, pool: Pool) -> Verdict {
        let State { preparations, pools, .. } = &mut self.environments;
        let (engine, runtime) = (self.control.engine.clone(), pool.runtime.clone());
        preparations.ensure(&mut self.jobs, &pool.name, pool.runtime.clone(), move || {
            let (engine, runtime) = (engine.clone(), runtime.clone());
            async move { engine.prepare(&runtime).await }
        });
        let outcome = preparations.outcome(&pool.name).map(|(_, outcome)| outcome);
        let verdict = status::runtime(&pool.runtime.language, &self.objects.languages, outcome);
        if verdict.status == Truth::True && pools.get(&pool.name) != Some(&pool) {
            pools.insert(pool.name.clone(), pool.clone());
            self.control.engine.set_pool(pool);
        }
        verdict
    }
}
