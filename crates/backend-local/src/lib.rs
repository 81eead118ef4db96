//! Runs instances and builds as sandboxes on this machine.
//!
//! A `runtime` is a language made ready. From it come generic `worker`s, which wait in a `pool` until
//! a function claims one. `host` is what this machine allows, and `network` a sandbox's way out.

mod build;
mod host;
mod network;
mod pool;
mod runtime;
mod worker;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_artifacts::Store;
use hearth_dispatch::{Backend, Instance, Launch};
use hearth_model::{
    Failure, Handler, ObjectRef, Pool, PoolObservation, Reason, Restrictions, Runtime, RuntimeReport,
    Workload,
};
use hearth_sandbox::Isolation;
use hearth_telemetry::Log;

pub use host::{IsolationChoice, Settings, StartError};

use host::Host;
use pool::Pools;
use runtime::Runtimes;
use worker::{Assignment, Outfit, Worker};

pub struct LocalBackend {
    host: Arc<Host>,
    runtimes: Arc<Runtimes>,
    pools: Pools,
    artifacts: Store,
}

impl LocalBackend {
    /// Its work runs on the runtime that this is called on.
    pub async fn start(settings: Settings, artifacts: Store) -> Result<Self, StartError> {
        let host = Arc::new(Host::start(settings).await?);
        let runtimes = Arc::new(Runtimes::new(host.clone()));
        Ok(Self { host, pools: Pools::new(runtimes.clone()), runtimes, artifacts })
    }

    /// What this machine does not allow, each with its remedy.
    pub fn warnings(&self) -> &[String] {
        &self.host.warnings
    }

    /// Resolves if the backend can no longer start anything.
    pub async fn lost(&self) {
        self.host.keeper.lost().await;
    }

    /// Ends every instance at once.
    pub async fn shut_down(&self) {
        self.pools.clear();
        self.host.keeper.shut_down().await;
    }

    async fn start_instance(&self, workload: &Arc<Workload>, log: Log) -> Result<Instance, Failure> {
        self.restrictions().admit(workload)?;
        let handler = handler_of(workload)?;
        let runtime = self.runtimes.get(&handler.runtime).await?;
        let hold = self.artifacts.hold(handler.code.artifact);
        // The control plane has unpacked it, so this is one look at the disk.
        let code = self.artifacts.materialize(handler.code.artifact, handler.code.unpack);
        let code = code.map_err(|error| Failure::new(Reason::SpecializationFailed, error.to_string()))?;
        let outfit = Outfit::new(&runtime, &workload.env, &workload.volumes);
        let pooled = handler.pool.as_ref().and_then(|pool| self.pools.take(pool, &runtime, &outfit));
        let assignment = Assignment { workload: workload.clone(), code };
        let worker = match pooled {
            Some(worker) => worker.assign(&assignment).await?,
            None => Worker::start(runtime, outfit, Some(assignment)).await?,
        };
        worker.keep(hold);
        worker.load(workload, log).await
    }
}

impl Backend for LocalBackend {
    fn prepare<'a>(&'a self, runtime: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        self.runtimes.get(runtime).map(|prepared| Ok(prepared?.report(runtime))).boxed()
    }

    fn start<'a>(
        &'a self,
        workload: &'a Arc<Workload>,
        launch: Launch,
    ) -> BoxFuture<'a, Result<Instance, Failure>> {
        self.start_instance(workload, launch.log).boxed()
    }

    fn set_pool(&self, pool: Pool) {
        self.pools.set(pool);
    }

    fn remove_pool(&self, name: &ObjectRef) {
        self.pools.remove(name);
    }

    fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation> {
        self.pools.observe(name)
    }

    fn restrictions(&self) -> Restrictions {
        Restrictions { no_mounts: self.host.keeper.isolation() != Isolation::Namespaces }
    }

    fn cores(&self) -> u32 {
        self.host.cores
    }
}

fn handler_of(workload: &Workload) -> Result<&Handler, Failure> {
    workload.program.handler().ok_or_else(|| unavailable("a worker cannot run a container"))
}

/// For a fault of this machine rather than of the function.
fn unavailable(cause: impl ToString) -> Failure {
    Failure::new(Reason::RuntimeUnavailable, cause.to_string())
}
