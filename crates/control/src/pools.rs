//! Pools of workers, each filled once its language is prepared, and the pods that wait for builds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::status::{Truth, Verdict};
use hearth_dialects::verdicts;
use hearth_dispatch::Engine;
use hearth_model::{BuilderPool, Failure, Language, ObjectRef, Pool, Runtime, RuntimeReport};

use crate::jobs::{Jobs, Lane, Pace};
use crate::{Builds, Control};

pub const BUILDERS: &str = "builders";

/// Wide, since all who use one language wait for the same installation.
const PREPARATIONS: Pace =
    Pace { parallel: 64, first_delay: Duration::from_secs(2), longest_delay: Duration::from_secs(120) };

/// The name under which a pool's builder has its images and its troubles.
pub fn builder_of(pool: &ObjectRef) -> ObjectRef {
    ObjectRef::new(BUILDERS, &pool.namespace, &pool.name)
}

pub struct Pools {
    engine: Arc<dyn Engine>,
    builds: Builds,
    languages: Vec<Language>,
    preparations: Lane<Runtime, RuntimeReport, Failure>,
    pools: HashMap<ObjectRef, Pool>,
    builders: HashMap<ObjectRef, BuilderPool>,
}

impl Pools {
    pub fn new(Control { engine, builds, languages, .. }: &Control) -> Self {
        Self {
            engine: engine.clone(),
            builds: builds.clone(),
            languages: languages.clone(),
            preparations: Lane::new(PREPARATIONS),
            pools: HashMap::new(),
            builders: HashMap::new(),
        }
    }

    /// Says how far the runtime has come.
    pub fn prepare(&mut self, jobs: &mut Jobs, owner: &ObjectRef, runtime: &Runtime) -> Verdict {
        let (engine, wanted) = (self.engine.clone(), runtime.clone());
        self.preparations.ensure(jobs, owner, runtime.clone(), move || {
            let (engine, runtime) = (engine.clone(), wanted.clone());
            async move { engine.prepare(&runtime).await }
        });
        let outcome = self.preparations.outcome(owner).map(|(_, outcome)| outcome);
        verdicts::runtime(&runtime.language, &self.languages, outcome)
    }

    pub fn fill(&mut self, jobs: &mut Jobs, pool: Pool) -> Verdict {
        let verdict = self.prepare(jobs, &pool.name, &pool.runtime);
        if verdict.status == Truth::True && self.pools.get(&pool.name) != Some(&pool) {
            self.pools.insert(pool.name.clone(), pool.clone());
            self.engine.set_pool(pool);
        }
        verdict
    }

    /// For when the engine is given another sort of pool under this name.
    pub fn forget(&mut self, owner: &ObjectRef) {
        self.preparations.cancel(owner);
        self.pools.remove(owner);
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.forget(name);
        self.engine.remove_pool(name);
    }

    pub fn is_preparing(&self, owner: &ObjectRef) -> bool {
        !self.preparations.is_idle(owner) && self.preparations.outcome(owner).is_none()
    }

    /// What the owner's runtime runs on, once it is prepared.
    pub fn toolchain(&self, owner: &ObjectRef) -> Option<String> {
        Some(self.preparations.outcome(owner)?.1.ok()?.toolchain)
    }

    pub fn keep_builder(&mut self, name: &ObjectRef, wanted: Option<BuilderPool>) {
        let builder = self.builds.builder();
        match wanted {
            Some(pool) if self.builders.get(name) == Some(&pool) => {}
            Some(pool) => {
                self.builders.insert(name.clone(), pool.clone());
                builder.set_builder(pool);
            }
            None => _ = self.builders.remove(name).inspect(|_| builder.remove_builder(name)),
        }
    }
}
