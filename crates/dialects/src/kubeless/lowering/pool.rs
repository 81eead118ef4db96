//! Kubeless has no object for a pool, so the Functions of a namespace share one for each worker.

use hearth_model::{ObjectRef, Pool};

use super::templates;
use crate::kubeless::{Setup, Worker};

const POOLS: &str = "pools.kubeless.io";
const SIZE: u32 = 3;

impl Setup {
    /// `None` if it would take no worker from one. Two pools with one name are equal.
    pub fn pool(&self, namespace: &str) -> Option<Pool> {
        let worker = self.runner.as_worker()?;
        let can_use = self.on_cluster.as_ref().is_none_or(|pod| pod.is_pooled);
        can_use.then(|| Pool {
            name: pool_name(namespace, worker),
            runtime: worker.runtime.clone(),
            size: SIZE,
            env: Default::default(),
            volumes: Vec::new(),
            template: self.on_cluster.as_ref().map(|_| templates::of_pool(worker).into()),
        })
    }
}

pub(super) fn pool_name(namespace: &str, worker: &Worker) -> ObjectRef {
    let version = worker.runtime.version.as_deref().unwrap_or_default();
    ObjectRef::new(POOLS, namespace, &format!("{}{version}", worker.family))
}
