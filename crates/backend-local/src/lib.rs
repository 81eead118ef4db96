//! Runs instances and builds as sandboxes on this machine.
//!
//! A `runtime` is a language made ready. From it come generic `worker`s, which wait in a `pool` until
//! a function claims one. A `pod` is containers from images. `host` is what this machine allows,
//! `memory` how much of it is left, and `network` a sandbox's way out.

mod build;
mod disk;
mod disk_limits;
mod examine;
mod host;
mod memory;
mod network;
mod pod;
mod pool;
mod runtime;
mod worker;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_artifacts::Store;
use hearth_artifacts::images::Images;
use hearth_dispatch::{Backend, Instance, Launch, Memory};
use hearth_model::{
    Failure, Handler, ObjectRef, PodPool, Pool, PoolObservation, Program, Reason, Restrictions, Runtime,
    RuntimeReport, Workload,
};
use hearth_sandbox::Isolation;

pub use examine::{SandboxReport, ToolchainReport, examine_sandbox, examine_toolchain};
pub use host::{Allowance, IsolationChoice, Settings, StartError};
pub use runtime::install_libraries;

use build::Caches;
use host::Host;
use pod::Pods;
use pool::Pools;
use runtime::Runtimes;
use worker::{Assignment, Outfit, Worker};

pub struct LocalBackend {
    host: Arc<Host>,
    runtimes: Arc<Runtimes>,
    pools: Pools,
    pods: Arc<Pods>,
    artifacts: Store,
    build_caches: Arc<Caches>,
}

impl LocalBackend {
    /// Its work runs on the runtime that this is called on.
    pub async fn start(settings: Settings, artifacts: Store, images: Images) -> Result<Self, StartError> {
        let claims_dir = settings.claims_dir.clone();
        let build_caches = Arc::new(Caches::new(settings.build_caches_dir.clone()));
        let host = Arc::new(Host::start(settings).await?);
        let (runtimes, memory) = (Arc::new(Runtimes::new(host.clone())), host.memory.clone());
        let pods = Arc::new(Pods::new(host.clone(), images, artifacts.clone(), claims_dir));
        Ok(Self {
            host,
            pods,
            pools: Pools::new(runtimes.clone(), memory),
            runtimes,
            artifacts,
            build_caches,
        })
    }

    /// What this machine does not allow, each with its remedy.
    pub fn warnings(&self) -> &[String] {
        &self.host.warnings
    }

    /// As many as its memory could be expected to hold.
    pub fn default_max_instances(&self) -> u32 {
        self.host.memory.default_max_instances()
    }

    /// Resolves if the backend can no longer start anything.
    pub async fn lost(&self) {
        self.host.keeper.lost().await;
    }

    /// Ends every instance at once.
    pub async fn shut_down(&self) {
        self.pools.clear();
        self.pods.clear();
        self.host.keeper.shut_down().await;
    }

    async fn start_instance(&self, workload: &Arc<Workload>, launch: Launch) -> Result<Instance, Failure> {
        self.restrictions().admit(workload)?;
        let handler = match &workload.program {
            Program::Handler(handler) => handler,
            Program::Pod(pod) => return self.pods.start(&workload.owner, pod, launch).await,
            Program::Remote(_) => return Err(Reason::RuntimeUnavailable.into()),
        };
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
        worker.load(workload, launch.log).await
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
        self.start_instance(workload, launch).boxed()
    }

    fn set_pool(&self, pool: Pool) {
        self.pods.pools.remove(&pool.name);
        self.pools.set(pool);
    }

    fn set_pod_pool(&self, pool: PodPool) {
        self.pools.remove(&pool.name);
        self.pods.pools.set(pool, self.pods.clone());
    }

    fn remove_pool(&self, name: &ObjectRef) {
        self.pools.remove(name);
        self.pods.pools.remove(name);
    }

    fn pools(&self) -> Vec<ObjectRef> {
        [self.pools.names(), self.pods.pools.names()].concat()
    }

    fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation> {
        self.pools.observe(name).or_else(|| self.pods.pools.observe(name))
    }

    fn remove_claim<'a>(&'a self, claim: &'a ObjectRef) -> BoxFuture<'a, Result<(), Failure>> {
        self.pods.claims.remove(claim).map(|removed| removed.map_err(unavailable)).boxed()
    }

    fn restrictions(&self) -> Restrictions {
        Restrictions {
            no_mounts: self.host.keeper.isolation() != Isolation::Namespaces,
            no_own_network: self.host.networks.is_none(),
        }
    }

    fn memory(&self) -> BoxFuture<'_, Memory> {
        self.host.memory.measure().boxed()
    }

    fn drop_spares(&self) {
        let count = self.pools.drop_spares() + self.pods.pools.drop_spares();
        if count > 0 {
            tracing::warn!("memory is short, so the pools were emptied of {count} spare instances");
        }
    }

    fn cores(&self) -> u32 {
        self.host.cores
    }
}

fn handler_of(workload: &Workload) -> Result<&Handler, Failure> {
    workload.program.handler().ok_or_else(|| unavailable("a worker cannot run a container"))
}

fn random_name() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// For a fault of this machine rather than of the function.
fn unavailable(cause: impl ToString) -> Failure {
    Failure::new(Reason::RuntimeUnavailable, cause.to_string())
}
