//! The targets that requests can be sent to.

mod shared;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use bytes::Bytes;
use futures::future::BoxFuture;
use hearth_model::{
    CallKind, Failure, FleetState, Incident, Measures, ObjectRef, Observation, PodPool, Policy, Pool,
    PoolObservation, Reason, Resident, Restrictions, Runtime, RuntimeReport, Target, Workload,
};
use hearth_telemetry::{Log, Logs};
use http::{Request, Response};
use http_body::Body;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::backend::{Backend, Instance};
use crate::body::{BoxError, RequestBody, ResponseBody};
use crate::capacity::{Bounds, Capacity, Permit};
use crate::deadline::{Deadline, TimeLimits};
use crate::engine::{Engine, OnDelay};
use crate::itinerary::Itinerary;
use crate::lifecycle;
use crate::link::{Call, Link, Outcome};
use crate::queue::Queue;
use crate::relay::Arrived;
use crate::scheduler::{Place, Refusal};
use crate::stats::Stats;
use crate::terms::{Duty, Terms};

const STOP_POLL: Duration = Duration::from_millis(5);
const NO_ROOM: &str = "a request waited in vain, since the server had no room for an instance; see --max-instances and --max-memory";

#[derive(Clone)]
pub struct Dispatcher(Arc<Inner>);

struct Inner {
    backend: Arc<dyn Backend>,
    capacity: Arc<Capacity>,
    _warden: Option<AbortOnDropHandle<()>>,
    logs: Logs,
    runtime: Handle,
    /// A persistent map: readers take no lock, and a change copies only its own path.
    endpoints: ArcSwap<imbl::HashMap<ObjectRef, Arc<Endpoint>>>,
    changing: Mutex<()>,
    arrivals: AtomicU64,
    watcher: mpsc::UnboundedSender<ObjectRef>,
    /// `None` once [`Dispatcher::watch_activity`] has taken it.
    stirred: Mutex<Option<mpsc::UnboundedReceiver<ObjectRef>>>,
}

/// A target as it was published at one moment.
pub struct Endpoint {
    pub target: Target,
    queue: Result<Arc<Queue>, Failure>,
    stats: Arc<Stats>,
}

impl Dispatcher {
    /// Instances are driven on `runtime`, whichever runtime calls in.
    pub fn new(backend: Arc<dyn Backend>, logs: Logs, runtime: Handle) -> Self {
        Self::bounded(backend, logs, runtime, Bounds::WAITING_ONLY)
    }

    /// For instances that share one machine.
    pub fn bounded(backend: Arc<dyn Backend>, logs: Logs, runtime: Handle, bounds: Bounds) -> Self {
        let (capacity, warden) = Capacity::new(bounds);
        let _warden = (bounds.instances < Bounds::WAITING_ONLY.instances)
            .then(|| AbortOnDropHandle::new(runtime.spawn(warden.run(backend.clone()))));
        let (endpoints, changing, arrivals) = Default::default();
        let (watcher, stirred) = mpsc::unbounded_channel();
        let stirred = Mutex::new(Some(stirred));
        Self(Arc::new(Inner {
            backend,
            capacity,
            _warden,
            logs,
            runtime,
            endpoints,
            changing,
            arrivals,
            watcher,
            stirred,
        }))
    }

    pub fn resolve(&self, name: &ObjectRef) -> Option<Arc<Endpoint>> {
        self.0.endpoints.load().get(name).cloned()
    }

    /// Sends a request to an instance, waiting for one if need be. Dropping the future, or the body
    /// of the reply, cancels it.
    pub async fn invoke<B>(
        &self,
        endpoint: &Arc<Endpoint>,
        request: Request<B>,
    ) -> Result<Response<ResponseBody>, Failure>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        // The gateway that it is relayed to counts it.
        let counting = (endpoint.duty() != Some(Duty::Relay)).then_some(&*endpoint.stats);
        counting.inspect(|stats| stats.count_request());
        let mut endpoint = Cow::Borrowed(endpoint);
        let (head, body) = request.into_parts();
        let from_arrival =
            endpoint.target.policy.request_limits.map(|limits| (limits, Arrived::or_now(&head)));
        let deadline = from_arrival.map(|(limits, arrived)| Deadline::from_arrival(limits, arrived));
        let receive = RequestBody::receive(body, endpoint.target.policy.queue_timeout);
        let mut body = within(deadline.as_ref(), receive).await??;
        let place = Place { arrived: Instant::now(), serial: self.0.arrivals.fetch_add(1, Relaxed) };
        let mut wait = counting.map(|stats| stats.time_wait(place.arrived));
        let itinerary = head.extensions.get::<Itinerary>();
        let mut returns = 0;
        loop {
            wait.iter_mut().for_each(|wait| wait.length = None);
            let id = head.headers.get(&endpoint.target.conventions.request_id_header);
            let id_text = || id.and_then(|id| id.to_str().ok());
            let unserved = |failure| endpoint.stats.note_unserved(id_text(), failure);
            // An agent lets nothing wait. What it turns away goes back to the gateway's queue.
            let is_last_resort = !endpoint.target.policy.queue_timeout.is_zero();
            let turned_away = |failure| if is_last_resort { unserved(failure) } else { failure };
            let queue = endpoint.queue.as_ref().map_err(|failure| turned_away(failure.clone()))?;
            itinerary.inspect(|itinerary| itinerary.queued(place.arrived));
            let answer = within(deadline.as_ref(), queue.admit(place)).await.or_else(|late| {
                queue.read(|scheduler| scheduler.lacks_room()).then_some(Err(Refusal::NoRoom)).ok_or(late)
            });
            let admission = match answer
                .inspect_err(|failure| queue.stats.record_about(id_text(), failure))?
            {
                Ok(admission) => admission,
                Err(Refusal::Moved) => {
                    endpoint = Cow::Owned(self.resolve(&endpoint.target.name).ok_or(Reason::RouteNotFound)?);
                    continue;
                }
                Err(Refusal::QueueFull) => return Err(Reason::CapacityExceeded.into()),
                Err(Refusal::TimedOut) => return Err(turned_away(Reason::QueueTimeout.into())),
                Err(Refusal::NoRoom) => {
                    let failure = Failure::new(Reason::AtCapacity, NO_ROOM);
                    queue.stats.record_about(id_text(), &failure);
                    return Err(failure);
                }
                Err(Refusal::CannotStart(failure)) => {
                    itinerary.inspect(|itinerary| itinerary.start_failed());
                    return Err(turned_away(failure));
                }
            };
            itinerary.inspect(|itinerary| itinerary.departed(admission.lease.departure()));
            wait.iter_mut().for_each(|wait| wait.length = Some(place.arrived.elapsed()));
            let added = &endpoint.target.request_headers;
            let limits = TimeLimits { from_arrival, ..admission.limits };
            let (queued, queue_timeout) = (place.arrived, endpoint.target.policy.queue_timeout);
            let call = Call { head: &head, added, id, limits, returns, queued, queue_timeout };
            match admission.link.send(&call, body, admission.lease).await {
                Outcome::Replied(response) => return Ok(response),
                // A worker's end is recorded once, whatever it was running.
                Outcome::Failed(
                    failure @ Failure { reason: Reason::InstanceExited | Reason::OutOfMemory, .. },
                ) if matches!(admission.link, Link::Frames(_)) => {
                    return Err(unserved(failure));
                }
                Outcome::Failed(failure) => return Err(failure),
                Outcome::NotStarted(returned) => (body, returns) = (returned, returns + 1),
            }
            // The instance may not have been marked yet, and would be offered again at once.
            tokio::task::yield_now().await;
        }
    }

    /// Removes every target, and waits until their instances have had their stop signal and have ended.
    pub async fn stop_all(&self) {
        let endpoints = self.0.endpoints.swap(Arc::default());
        endpoints.values().flat_map(|endpoint| &endpoint.queue).for_each(close);
        for endpoint in endpoints.values() {
            while endpoint.stats.observe().instances > 0 {
                tokio::time::sleep(STOP_POLL).await;
            }
        }
    }

    async fn try_and_install(&self, target: Target, on_delay: OnDelay) -> Result<(), Failure> {
        let workload = target.workload.clone()?;
        let (backend, stats) = (self.0.backend.clone(), self.stats_of(&target.name));
        let (policy, capacity) = (target.policy, self.0.capacity.clone());
        let trial = async move {
            // Asked before the wait too, since the place may be that of the function's own idle instance.
            let was_running = stats.observe().instances > 0;
            let permit = capacity.take_for_trial(policy.start_timeout, &on_delay).await?;
            let instance =
                lifecycle::start(&*backend, &workload, &stats, policy.start_timeout, on_delay).await?;
            // A function that is in use stays warm across the update. Any other stays at zero.
            if was_running || stats.observe().instances > 0 || policy.min_instances > 0 {
                return Ok(Some((instance, permit)));
            }
            lifecycle::kill(&*instance.process).await;
            Ok(None)
        };
        let warm = self.on_runtime(trial).await?;
        self.install(target, warm);
        Ok(())
    }

    fn install(&self, target: Target, warm: Option<(Instance, Permit)>) {
        let _changing = self.0.changing.lock();
        let stats = self.stats_of(&target.name);
        let mut previous = self.resolve(&target.name).and_then(|endpoint| endpoint.queue.clone().ok());
        let queue = target.workload.clone().map(|workload| {
            let same = previous.take_if(|queue| queue.workload.id() == workload.id());
            let queue =
                same.unwrap_or_else(|| self.new_queue(workload, target.policy, Terms::default(), &stats));
            warm.into_iter().for_each(|(instance, permit)| queue.adopt(instance, permit));
            queue.set_policy(target.policy);
            queue
        });
        self.replace(Endpoint { target, queue, stats }, || previous.iter().for_each(close));
    }

    fn new_queue(
        &self,
        workload: Arc<Workload>,
        policy: Policy,
        terms: Terms,
        stats: &Arc<Stats>,
    ) -> Arc<Queue> {
        let Inner { backend, capacity, runtime, .. } = &*self.0;
        Queue::new(workload, policy, terms, stats.clone(), backend.clone(), capacity.clone(), runtime.clone())
    }

    /// Only while `changing` is held.
    fn replace(&self, endpoint: Endpoint, close_previous: impl FnOnce()) {
        let (name, endpoint) = (endpoint.target.name.clone(), Arc::new(endpoint));
        self.0.endpoints.store(Arc::new(self.0.endpoints.load().update(name, endpoint.clone())));
        close_previous();
        if endpoint.queue.is_err() {
            endpoint.stats.report_fleet(FleetState::default());
        }
        // Whoever heard of a new target before it could be found has not calmed it.
        endpoint.stats.calm();
        endpoint.stats.stir();
    }

    fn stats_of(&self, name: &ObjectRef) -> Arc<Stats> {
        let fresh = || Arc::new(Stats::new(self.0.logs.open(name), name.clone(), self.0.watcher.clone()));
        self.resolve(name).map_or_else(fresh, |endpoint| endpoint.stats.clone())
    }

    async fn on_runtime<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let task = AbortOnDropHandle::new(self.0.runtime.spawn(work));
        task.await.unwrap_or_else(|error| Err(Failure::new(Reason::RuntimeUnavailable, error.to_string())))
    }
}

impl Engine for Dispatcher {
    fn prepare<'a>(&'a self, runtime: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        let (backend, runtime) = (self.0.backend.clone(), runtime.clone());
        Box::pin(self.on_runtime(async move { backend.prepare(&runtime).await }))
    }

    fn roll_out(&self, target: Target, on_delay: OnDelay) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(self.try_and_install(target, on_delay))
    }

    fn publish(&self, target: Target) {
        self.install(target, None);
    }

    fn remove(&self, name: &ObjectRef) {
        let _changing = self.0.changing.lock();
        let previous = self.resolve(name);
        self.0.endpoints.store(Arc::new(self.0.endpoints.load().without(name)));
        previous.iter().flat_map(|previous| &previous.queue).for_each(close);
        previous.iter().for_each(|previous| previous.stats.stir());
    }

    fn settled(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn target(&self, name: &ObjectRef) -> Option<Target> {
        self.resolve(name).map(|endpoint| endpoint.target.clone())
    }

    fn remove_claim<'a>(&'a self, claim: &'a ObjectRef) -> BoxFuture<'a, Result<(), Failure>> {
        let (backend, claim) = (self.0.backend.clone(), claim.clone());
        Box::pin(self.on_runtime(async move { backend.remove_claim(&claim).await }))
    }

    fn restrictions(&self) -> Restrictions {
        self.0.backend.restrictions()
    }

    fn set_pool(&self, pool: Pool) {
        self.0.backend.set_pool(pool);
    }

    fn set_pod_pool(&self, pool: PodPool) {
        self.0.backend.set_pod_pool(pool);
    }

    fn remove_pool(&self, name: &ObjectRef) {
        self.0.backend.remove_pool(name);
    }

    fn observe(&self, name: &ObjectRef) -> Option<Observation> {
        self.resolve(name).map(|endpoint| endpoint.observe())
    }

    fn watch_fleet(&self, name: &ObjectRef) -> Option<watch::Receiver<FleetState>> {
        self.resolve(name).map(|endpoint| endpoint.stats.fleet.subscribe())
    }

    fn observe_all(&self) -> Vec<(ObjectRef, Observation)> {
        let endpoints = self.0.endpoints.load_full();
        endpoints.iter().map(|(name, endpoint)| (name.clone(), endpoint.observe())).collect()
    }

    fn measures(&self, name: &ObjectRef) -> Option<Box<Measures>> {
        self.resolve(name)?.stats.measures()
    }

    fn take_stirred(&self) -> Vec<ObjectRef> {
        let mut stirred = self.0.stirred.lock();
        let names = Vec::from_iter(std::iter::from_fn(|| stirred.as_mut()?.try_recv().ok()));
        names.iter().filter_map(|name| self.resolve(name)).for_each(|endpoint| endpoint.calm());
        names
    }

    fn pools(&self) -> Vec<ObjectRef> {
        self.0.backend.pools()
    }

    fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation> {
        self.0.backend.observe_pool(name)
    }

    fn instances(&self, name: &ObjectRef) -> Vec<Resident> {
        self.resolve(name).map(|endpoint| endpoint.stats.residents()).unwrap_or_default()
    }

    fn incidents(&self, name: &ObjectRef) -> Vec<Incident> {
        self.resolve(name).map(|endpoint| endpoint.stats.incidents()).unwrap_or_default()
    }

    fn log(&self, name: &ObjectRef) -> Option<Log> {
        self.resolve(name).map(|endpoint| endpoint.stats.log.clone())
    }
}

/// Waits for `work`, but not past a deadline that counts from the request's arrival.
async fn within<T, E>(
    deadline: Option<&Deadline>,
    work: impl Future<Output = Result<T, E>>,
) -> Result<Result<T, E>, Failure> {
    let mut work = std::pin::pin!(work);
    let Some(deadline) = deadline else { return Ok(work.await) };
    let at = deadline.at();
    let result = match futures::poll!(&mut work) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => tokio::time::timeout_at(at.into(), work).await.ok(),
    };
    // A wait that gave up by itself at the same moment would not name the limit.
    result.filter(|result| result.is_ok() || Instant::now() < at).ok_or_else(|| deadline.cause())
}

fn close(queue: &Arc<Queue>) {
    queue.update(|scheduler, _| scheduler.close());
}

impl Endpoint {
    pub fn log(&self) -> &Log {
        &self.stats.log
    }

    /// For a request that has ended, at the gateway that its caller reached.
    pub fn count_call(&self, kind: &CallKind, latency: Duration) {
        self.stats.measure(|measures| {
            measures.count(kind, 1);
            measures.latency.record(latency);
        });
    }

    /// `None` while nothing can serve.
    pub fn duty(&self) -> Option<Duty> {
        self.queue.as_ref().ok().map(|queue| queue.duty)
    }

    pub fn observe(&self) -> Observation {
        let mut observation = self.stats.observe();
        if let Ok(queue) = &self.queue {
            observation.workload = Some(queue.workload.id());
            (observation.in_flight, observation.waiting) = queue.read(|it| (it.in_flight(), it.waiting()));
        }
        observation
    }
}
