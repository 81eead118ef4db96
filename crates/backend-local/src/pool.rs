//! Workers that are sandboxed and warm before any function needs them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Failure, ObjectRef, Pool, PoolObservation};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::memory::Budget;
use crate::runtime::{Prepared, Runtimes};
use crate::worker::{Outfit, Worker};

/// Starting a replacement at once would take a core from the request that is waiting.
pub const REFILL_DELAY: Duration = Duration::from_millis(15);
pub const FIRST_RETRY: Duration = Duration::from_secs(1);
pub const LAST_RETRY: Duration = Duration::from_secs(300);

pub struct Pools {
    runtimes: Arc<Runtimes>,
    memory: Arc<Budget>,
    handle: Handle,
    pools: Mutex<HashMap<ObjectRef, Running>>,
}

struct Running {
    spec: Pool,
    shelf: Arc<Shelf>,
    _refill: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shelf {
    workers: Mutex<VecDeque<Worker>>,
    has_gap: Arc<Notify>,
}

impl Pools {
    pub fn new(runtimes: Arc<Runtimes>, memory: Arc<Budget>) -> Self {
        Self { runtimes, memory, handle: Handle::current(), pools: Mutex::default() }
    }

    pub fn set(&self, spec: Pool) {
        let mut pools = self.pools.lock();
        let previous = pools.get(&spec.name);
        if previous.is_some_and(|previous| previous.spec == spec) {
            return;
        }
        let same_workers = previous.filter(|it| Pool { size: spec.size, ..it.spec.clone() } == spec);
        let shelf = same_workers.map(|previous| previous.shelf.clone()).unwrap_or_default();
        shelf.workers.lock().truncate(spec.size as usize);
        let refill = keep_full(spec.clone(), shelf.clone(), self.runtimes.clone(), self.memory.clone());
        let refill = self.handle.spawn(refill);
        pools.insert(spec.name.clone(), Running { spec, shelf, _refill: AbortOnDropHandle::new(refill) });
    }

    pub fn remove(&self, name: &ObjectRef) {
        self.pools.lock().remove(name);
    }

    pub fn clear(&self) {
        self.pools.lock().clear();
    }

    /// Returns how many there were.
    pub fn drop_spares(&self) -> usize {
        let empty = |pool: &Running| {
            let dropped = std::mem::take(&mut *pool.shelf.workers.lock());
            pool.shelf.has_gap.notify_one();
            dropped.len()
        };
        self.pools.lock().values().map(empty).sum()
    }

    pub fn names(&self) -> Vec<ObjectRef> {
        self.pools.lock().keys().cloned().collect()
    }

    pub fn observe(&self, name: &ObjectRef) -> Option<PoolObservation> {
        let (size, shelf) = self.pools.lock().get(name).map(|pool| (pool.spec.size, pool.shelf.clone()))?;
        let workers = shelf.workers.lock().iter().map(Worker::resident).collect();
        Some(PoolObservation { size, workers })
    }

    /// A worker of this runtime that was started with exactly this outfit, if the pool has one.
    pub fn take(&self, name: &ObjectRef, runtime: &Arc<Prepared>, outfit: &Outfit) -> Option<Worker> {
        let shelf = self.pools.lock().get(name)?.shelf.clone();
        let mut workers = shelf.workers.lock();
        workers.retain(Worker::is_alive);
        let worker = workers.pop_front_if(|worker| worker.suits(runtime, outfit))?;
        shelf.has_gap.notify_one();
        Some(worker)
    }
}

async fn keep_full(spec: Pool, shelf: Arc<Shelf>, runtimes: Arc<Runtimes>, memory: Arc<Budget>) {
    let mut retry = FIRST_RETRY;
    loop {
        match fill(&spec, &shelf, &runtimes, &memory).await {
            Ok(()) => {
                retry = FIRST_RETRY;
                shelf.has_gap.notified().await;
                tokio::time::sleep(REFILL_DELAY).await;
            }
            Err(failure) => {
                tracing::warn!("cannot fill the pool of {}: {failure}", spec.name);
                tokio::time::sleep(retry).await;
                retry = (retry * 2).min(LAST_RETRY);
            }
        }
    }
}

async fn fill(spec: &Pool, shelf: &Shelf, runtimes: &Runtimes, memory: &Arc<Budget>) -> Result<(), Failure> {
    shelf.workers.lock().retain(Worker::is_alive);
    while shelf.workers.lock().len() < spec.size as usize {
        let runtime = runtimes.get(&spec.runtime).await?;
        let outfit = Outfit::new(&runtime, &spec.env, &spec.volumes);
        if outfit.names_private_files() {
            break;
        }
        memory.room_for_a_spare().await;
        let worker = Worker::start(runtime, outfit, None).await?;
        worker.notify_on_exit(shelf.has_gap.clone());
        shelf.workers.lock().push_back(worker);
    }
    Ok(())
}
