//! An Environment: its language is prepared, then its pool is filled.

use std::collections::HashMap;
use std::time::Duration;

use hearth_dialects::fission::{self, status};
use hearth_dialects::status::{Truth, Verdict};
use hearth_model::{Failure, ObjectRef, Pool, Runtime, RuntimeReport};

use super::Controller;
use crate::jobs::{Lane, Pace};

/// Wide, since Environments of one language all wait for the same installation.
const PREPARATIONS: Pace =
    Pace { parallel: 64, first_delay: Duration::from_secs(2), longest_delay: Duration::from_secs(120) };

pub struct State {
    preparations: Lane<Runtime, RuntimeReport, Failure>,
    pools: HashMap<ObjectRef, Pool>,
}

impl State {
    pub fn new() -> Self {
        Self { preparations: Lane::new(PREPARATIONS), pools: HashMap::new() }
    }

    /// What an Environment runs on, once it is prepared.
    pub fn toolchain(&self, name: &ObjectRef) -> Option<String> {
        Some(self.preparations.outcome(name)?.1.ok()?.toolchain)
    }
}

impl Controller {
    pub(super) fn reconcile_environment(&mut self, name: &ObjectRef) {
        let Some(environment) = self.objects.environments.get(name) else { return };
        let spec = environment.spec.clone();
        let configs = spec.as_ref().map(|spec| spec.configs(name)).unwrap_or_default();
        let lowered =
            spec.and_then(|spec| fission::pool(name, &spec, &self.objects.configs, &self.objects.languages));
        let ready = match lowered {
            Ok(pool) => self.fill(pool),
            // The former pool stays, for the versions that still serve from it.
            Err(cause) => cause,
        };
        let report = status::environment_report(ready.clone(), self.objects.inputs(configs.clone()));
        self.dependencies.set(name, configs);
        self.statuses.report(&mut self.jobs, name, report);
        self.offer(name, ready.into());
    }

    pub(super) fn remove_environment(&mut self, name: &ObjectRef) {
        self.environments.preparations.cancel(name);
        self.environments.pools.remove(name);
        self.control.dispatcher.remove_pool(name);
    }

    fn fill(&mut self, pool: Pool) -> Verdict {
        let State { preparations, pools } = &mut self.environments;
        let (dispatcher, runtime) = (self.control.dispatcher.clone(), pool.runtime.clone());
        preparations.ensure(&mut self.jobs, &pool.name, pool.runtime.clone(), move || {
            let (dispatcher, runtime) = (dispatcher.clone(), runtime.clone());
            async move { dispatcher.prepare(&runtime).await }
        });
        let outcome = preparations.outcome(&pool.name).map(|(_, outcome)| outcome);
        let verdict = status::runtime(&pool.runtime.language, &self.objects.languages, outcome);
        if verdict.status == Truth::True && pools.get(&pool.name) != Some(&pool) {
            pools.insert(pool.name.clone(), pool.clone());
            self.control.dispatcher.set_pool(pool);
        }
        verdict
    }
}
