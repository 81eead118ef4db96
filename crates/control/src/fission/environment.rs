//! An Environment: its language is prepared, then its pool is filled. One that runs its own
//! images has those brought instead.

use hearth_dialects::fission::{self, status};
use hearth_dialects::status::Verdict;
use hearth_model::{ObjectRef, PodPool, Pool, Workload};

use super::Controller;
use super::objects::Objects;
use crate::pools::builder_of;

enum Lowered {
    Workers(Pool),
    Pods(Box<PodPool>, Verdict),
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
            Ok(Lowered::Workers(pool)) => self.pools.fill(&mut self.jobs, pool),
            Ok(Lowered::Pods(pool, ready)) => {
                self.pools.forget(name);
                self.control.engine.set_pod_pool(*pool);
                ready
            }
            // The former pool stays, for the versions that still serve from it.
            Err(cause) => cause,
        };
        if let Ok(spec) = &spec {
            self.pools.keep_builder(name, fission::builder_pool(name, spec, &self.objects.languages));
        }
        let (pool, builder) = (self.troubles.of(name), self.troubles.of(&builder_of(name)));
        let report =
            status::environment_report(ready.clone(), pool, builder, self.objects.inputs(configs.clone()));
        self.dependencies.set(name, configs);
        self.statuses.report(&mut self.jobs, name, report);
        self.offer(name, ready.into());
    }

    pub(super) fn remove_environment(&mut self, name: &ObjectRef) {
        self.pools.remove(name);
        self.pools.keep_builder(name, None);
        self.supply(&builder_of(name), None);
        [name, &builder_of(name)].into_iter().for_each(|owner| self.control.logs.remove(owner));
    }
}
