//! Runs each build in its builder's pod, or its `steps` in a pod of their own.

mod builders;
mod steps;

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::Builder;
use hearth_model::{Build, BuilderPool, Digest, ObjectRef, Toolchain};
use hearth_telemetry::{LineWriter, Log};
use hearth_wire::agent::BuildOrder;
use hearth_wire::gateway::Obstacle;
use tokio::time::{Instant, timeout, timeout_at};

use crate::Cluster;
pub use builders::Builders;
use builders::{Placed, Wait};

/// A pod may be evicted under a build. One that goes every time is being brought down by it.
const ATTEMPTS: usize = 3;
/// A Package may be seen a moment before its Environment.
const POOL_PATIENCE: Duration = Duration::from_secs(30);
/// Every pod passes through some stages, which are worth a line in the log only if they last.
const NOTED_AFTER: Duration = Duration::from_secs(5);

impl Builder for Cluster {
    fn build(&self, build: Build, log: Log) -> BoxFuture<'_, Result<Digest, String>> {
        async move {
            let _hold = self.artifacts().hold(build.source);
            let result = match build.toolchain {
                Toolchain::Steps(steps) => {
                    steps::run(self, build.source, *steps, &build.secrets, &log).await?
                }
                _ => self.builders().run(build, &log).await?,
            };
            let store = self.artifacts().clone();
            match tokio::task::spawn_blocking(move || store.renew(result)).await {
                Ok(true) => Ok(result),
                _ => Err("the builder's result did not reach the artifact store".to_owned()),
            }
        }
        .boxed()
    }

    fn set_builder(&self, pool: BuilderPool) {
        let name = pool.name.clone();
        let deployment = self.want_builder(pool);
        self.builders().set_deployment(&name, Some(deployment));
    }

    fn remove_builder(&self, name: &ObjectRef) {
        self.builders().set_deployment(name, None);
        self.drop_builder(name);
    }
}

impl Builders {
    async fn run(&self, mut build: Build, log: &Log) -> Result<Digest, String> {
        let pool = build.pool.clone().ok_or("it names no builder")?;
        let secrets = std::mem::take(&mut build.secrets);
        let mut order = BuildOrder { id: 0, build, secrets };
        for _ in 0..ATTEMPTS {
            // Not a count, which a restarted controller would repeat to an agent that has outlived it.
            order.id = fastrand::u64(..);
            let mut placed = self.wait_for_pod(&pool, &order, log).await?;
            match (&mut placed.result).await {
                Ok(result) => return result,
                Err(_) => log.note(&format!("hearth: the builder's pod {} has gone", placed.pod)),
            }
        }
        let namespace = &pool.namespace;
        Err(format!(
            "the builder's pod went away {ATTEMPTS} times; `kubectl get events -n {namespace}` says why"
        ))
    }

    /// The build's own time limit bounds this.
    async fn wait_for_pod(
        &self,
        pool: &ObjectRef,
        order: &BuildOrder,
        log: &Log,
    ) -> Result<Placed<'_>, String> {
        let (mut changes, mut noted) = (self.changes(), String::new());
        let mut stage = (String::new(), Instant::now());
        loop {
            let awaited = match self.place(pool, order, LineWriter::new(log.clone(), "build")) {
                Ok(placed) => return Ok(placed),
                Err(Wait::NoPod(Some(Obstacle::Failed(failure)))) => {
                    return Err(match order.build.toolchain {
                        Toolchain::Steps(_) => failure.detail,
                        _ => format!("the builder of {pool} cannot start: {failure}"),
                    });
                }
                Err(Wait::NoPool) => {
                    let has_come = async { while !self.has_pool(pool) && changes.changed().await.is_ok() {} };
                    timeout(POOL_PATIENCE, has_come).await.map_err(|_| format!("{pool} has no builder"))?;
                    continue;
                }
                Err(Wait::NoPod(Some(Obstacle::Delay(cause)))) => format!("the builder's pod: {cause}"),
                Err(Wait::NoPod(None)) => "the builder's pod".to_owned(),
                Err(Wait::Busy) => "the builder, which has another build".to_owned(),
            };
            if awaited != stage.0 {
                stage = (awaited, Instant::now() + NOTED_AFTER);
            }
            if stage.0 == noted {
                _ = changes.changed().await;
            } else if timeout_at(stage.1, changes.changed()).await.is_err() {
                log.note(&format!("hearth: waiting for {}", stage.0));
                noted.clone_from(&stage.0);
            }
        }
    }
}
