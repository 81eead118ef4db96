//! Pods that are started, and wait to be specialized.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::select_all;
use hearth_dispatch::Process;
use hearth_model::{Failure, ObjectRef, Pod, PodPool, PoolObservation, Resident};
use hearth_telemetry::Log;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::Pods;
use super::instance::Running;
use super::site::Site;
use crate::pool::{FIRST_RETRY, LAST_RETRY, REFILL_DELAY};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Pools {
    handle: Handle,
    pools: Mutex<HashMap<ObjectRef, Pool>>,
}

struct Pool {
    shelf: Arc<Shelf>,
    _refill: AbortOnDropHandle<()>,
}

struct Shelf {
    spec: PodPool,
    /// Oldest first. The last may still be starting, and is then nearer to ready than a new one.
    waiting: Mutex<VecDeque<Generic>>,
    has_gap: Notify,
}

pub struct Generic {
    pub site: Arc<Site>,
    pub running: Running,
    since: SystemTime,
}

impl Pools {
    pub fn new() -> Self {
        Self { handle: Handle::current(), pools: Mutex::default() }
    }

    pub fn set(&self, spec: PodPool, pods: Arc<Pods>) {
        let mut pools = self.pools.lock();
        if pools.get(&spec.name).is_none_or(|pool| pool.shelf.spec != spec) {
            let shelf = Arc::new(Shelf { spec, waiting: Mutex::default(), has_gap: Notify::new() });
            let refill = AbortOnDropHandle::new(self.handle.spawn(shelf.clone().keep_full(pods)));
            pools.insert(shelf.spec.name.clone(), Pool { shelf, _refill: refill });
        }
    }

    pub fn remove(&self, name: &ObjectRef) {
        self.pools.lock().remove(name);
    }

    pub fn clear(&self) {
        self.pools.lock().clear();
    }

    /// Returns how many there were.
    pub fn drop_spares(&self) -> usize {
        let empty = |pool: &Pool| {
            let mut waiting = pool.shelf.waiting.lock();
            // Told first, so that their end is not taken for a failure.
            if !waiting.is_empty() {
                pool.shelf.has_gap.notify_one();
            }
            waiting.drain(..).count()
        };
        self.pools.lock().values().map(empty).sum()
    }

    pub fn names(&self) -> Vec<ObjectRef> {
        self.pools.lock().keys().cloned().collect()
    }

    pub fn observe(&self, name: &ObjectRef) -> Option<PoolObservation> {
        let shelf = self.shelf(name)?;
        let resident = |it: &Generic| {
            let containers = it.running.supervisor.states.borrow().clone();
            Resident { name: it.site.name.clone(), since: it.since, containers }
        };
        let workers = shelf.waiting.lock().iter().map(resident).filter(is_ready).collect();
        Some(PoolObservation { size: shelf.spec.size, workers })
    }

    /// One that was started just as `pod` would be, with its output going to `log` from now on.
    pub fn take(&self, owner: &ObjectRef, pod: &Pod, log: &Log) -> Option<Generic> {
        let shelf = self.shelf(&pod.specialization.as_ref()?.pool)?;
        // Claims and short host names go by the namespace.
        let is_same = shelf.spec.name.namespace == owner.namespace
            && shelf.spec.pod == Pod { specialization: None, ..pod.clone() };
        if !is_same {
            return None;
        }
        let generic = shelf.waiting.lock().pop_front_if(|it| !it.has_ended())?;
        shelf.has_gap.notify_one();
        *generic.site.log.lock() = log.clone();
        for (container, slot) in pod.containers().zip(&generic.running.supervisor.slots) {
            slot.lock().run.iter().for_each(|run| run.process.redirect(generic.site.log_of(&container.name)));
        }
        Some(generic)
    }

    fn shelf(&self, name: &ObjectRef) -> Option<Arc<Shelf>> {
        self.pools.lock().get(name).map(|pool| pool.shelf.clone())
    }
}

impl Generic {
    fn has_ended(&self) -> bool {
        self.running.exited().now_or_never().is_some()
    }
}

fn is_ready(resident: &Resident) -> bool {
    resident.containers.iter().all(|state| state.is_ready)
}

impl Shelf {
    async fn keep_full(self: Arc<Self>, pods: Arc<Pods>) {
        let mut retry = FIRST_RETRY;
        loop {
            match self.until_taken(&pods).await {
                Ok(()) => {
                    retry = FIRST_RETRY;
                    tokio::time::sleep(REFILL_DELAY).await;
                }
                Err(failure) => {
                    tracing::warn!("cannot fill the pool of {}: {failure}", self.spec.name);
                    self.waiting.lock().retain(|it| !it.has_ended());
                    tokio::time::sleep(retry).await;
                    retry = (retry * 2).min(LAST_RETRY);
                }
            }
        }
    }

    /// Fills it, and then waits for a gap. A pod that ends here is a failure, however long it has run.
    async fn until_taken(&self, pods: &Pods) -> Result<(), Failure> {
        while self.waiting.lock().len() < self.spec.size as usize {
            pods.host.memory.room_for_a_spare().await;
            self.add(pods).await?;
        }
        let ends = Vec::from_iter(self.waiting.lock().iter().map(|it| it.running.end.clone()));
        if ends.is_empty() {
            return std::future::pending().await;
        }
        tokio::select! {
            biased;
            () = self.has_gap.notified() => Ok(()),
            (end, ..) = select_all(ends) => Err(end),
        }
    }

    /// Returns once it is ready or taken, so that the pool takes one core at a time.
    async fn add(&self, pods: &Pods) -> Result<(), Failure> {
        let PodPool { name, pod, .. } = &self.spec;
        let site = Site::new(pods, name, &pod.volumes, Some(pod.port), Log::default()).await?;
        let running = Running::start(site.clone(), pod.clone());
        let (mut states, end) = (running.supervisor.states.subscribe(), running.end.clone());
        self.waiting.lock().push_back(Generic { site, running, since: SystemTime::now() });
        tokio::select! {
            biased;
            () = self.has_gap.notified() => Ok(()),
            end = end => Err(end),
            _ = states.wait_for(|states| states.iter().all(|state| state.is_ready)) => Ok(()),
            // It stays: its readiness probe may be one that passes only with a function.
            () = tokio::time::sleep(PATIENCE) => Ok(()),
        }
    }
}
