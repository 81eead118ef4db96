//! What Functions run and build on. A pool or a builder is there only while some Function needs it.

use std::collections::HashSet;

use hearth_dialects::status::{Truth, Verdict};
use hearth_model::{BuilderPool, ObjectRef, Pool, Runtime};

use crate::Control;
use crate::dependencies::Dependencies;
use crate::jobs::Jobs;
use crate::pools::Pools;

pub struct Runtimes {
    pools: Pools,
    pool_users: Dependencies,
    builder_users: Dependencies,
}

impl Runtimes {
    pub fn new(control: &Control) -> Self {
        let (pool_users, builder_users) = Default::default();
        Self { pools: Pools::new(control), pool_users, builder_users }
    }

    /// `None` for a Function that no worker runs.
    pub fn prepare(
        &mut self,
        jobs: &mut Jobs,
        function: &ObjectRef,
        runtime: Option<&Runtime>,
    ) -> Option<Verdict> {
        if runtime.is_none() {
            self.pools.forget(function);
        }
        Some(self.pools.prepare(jobs, function, runtime?))
    }

    pub fn toolchain(&self, function: &ObjectRef) -> Option<String> {
        self.pools.toolchain(function)
    }

    /// Replaces the pools that the Function needs. Returns why the first of them is not there yet.
    pub fn keep_pools(
        &mut self,
        jobs: &mut Jobs,
        function: &ObjectRef,
        mut pools: Vec<Pool>,
    ) -> Option<Verdict> {
        let mut seen = HashSet::new();
        pools.retain(|pool| seen.insert(pool.name.clone()));
        let unused = self.pool_users.replace(function, Vec::from_iter(seen));
        unused.iter().for_each(|pool| self.pools.remove(pool));
        let verdicts = Vec::from_iter(pools.into_iter().map(|pool| self.pools.fill(jobs, pool)));
        verdicts.into_iter().next().filter(|verdict| verdict.status != Truth::True)
    }

    pub fn keep_builder(&mut self, function: &ObjectRef, builder: Option<BuilderPool>) {
        let name = builder.as_ref().map(|it| it.name.clone());
        let unused = self.builder_users.replace(function, Vec::from_iter(name.clone()));
        unused.iter().for_each(|name| self.pools.keep_builder(name, None));
        name.inspect(|name| self.pools.keep_builder(name, builder));
    }

    pub fn remove(&mut self, jobs: &mut Jobs, function: &ObjectRef) {
        self.pools.forget(function);
        self.keep_pools(jobs, function, Vec::new());
        self.keep_builder(function, None);
    }

    pub fn pools_of(&self, function: &ObjectRef) -> &[ObjectRef] {
        self.pool_users.needs(function)
    }

    pub fn users(&self, pool: &ObjectRef) -> impl Iterator<Item = &ObjectRef> {
        self.pool_users.dependants(pool)
    }

    pub fn is_preparing_a_pool(&self) -> bool {
        self.pool_users.needed().any(|pool| self.pools.is_preparing(pool))
    }
}
