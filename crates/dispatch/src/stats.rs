use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use hearth_model::{
    ContainerState, Failure, FleetState, Incident, Measures, ObjectRef, Observation, Resident,
};
use hearth_telemetry::Log;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

/// What is recorded about a target, across all its versions.
pub struct Stats {
    pub log: Log,
    pub fleet: watch::Sender<FleetState>,
    instances: AtomicU32,
    requests: AtomicU64,
    cold_starts: AtomicU64,
    /// A target that was never called has no room for them.
    measures: Mutex<Option<Box<Measures>>>,
    /// One for each reason, the latest last.
    incidents: Mutex<Vec<Incident>>,
    /// Oldest first.
    residents: Mutex<Vec<Resident>>,
    /// Is told the target's name at the first change after each `calm`.
    watcher: (ObjectRef, mpsc::UnboundedSender<ObjectRef>),
    is_calm: AtomicBool,
}

/// Counts as one instance for as long as it exists.
pub struct CountedInstance(Arc<Stats>);

/// Keeps an instance in the list for as long as it exists.
pub struct ListedInstance<'a>(&'a Stats, Arc<str>);

/// Records a request's wait for an instance when it is dropped, once however often the request queued.
pub struct TimedWait<'a> {
    stats: &'a Stats,
    began: Instant,
    /// `None` while it waits.
    pub length: Option<Duration>,
}

impl Stats {
    pub fn new(log: Log, name: ObjectRef, watcher: mpsc::UnboundedSender<ObjectRef>) -> Self {
        let (fleet, instances, requests, cold_starts, measures, incidents, residents) = Default::default();
        let (watcher, is_calm) = ((name, watcher), true.into());
        Self {
            log,
            fleet,
            instances,
            requests,
            cold_starts,
            measures,
            incidents,
            residents,
            watcher,
            is_calm,
        }
    }

    pub fn stir(&self) {
        if self.is_calm.load(Relaxed) && self.is_calm.swap(false, Relaxed) {
            let (name, watcher) = &self.watcher;
            _ = watcher.send(name.clone());
        }
    }

    pub fn calm(&self) {
        self.is_calm.store(true, Relaxed);
    }

    pub fn count_request(&self) {
        self.requests.fetch_add(1, Relaxed);
    }

    pub fn count_cold_start(&self) {
        self.cold_starts.fetch_add(1, Relaxed);
    }

    pub fn measure(&self, record: impl FnOnce(&mut Measures)) {
        record(self.measures.lock().get_or_insert_with(|| Box::new(Measures::new(SystemTime::now()))));
        self.stir();
    }

    pub fn measures(&self) -> Option<Box<Measures>> {
        self.measures.lock().clone()
    }

    pub fn time_wait(&self, began: Instant) -> TimedWait<'_> {
        TimedWait { stats: self, began, length: None }
    }

    pub fn count_instance(self: &Arc<Self>) -> CountedInstance {
        self.instances.fetch_add(1, Relaxed);
        self.stir();
        CountedInstance(self.clone())
    }

    pub fn list_instance(&self, name: Arc<str>) -> ListedInstance<'_> {
        self.residents.lock().push(Resident {
            name: name.clone(),
            since: SystemTime::now(),
            containers: Vec::new(),
        });
        ListedInstance(self, name)
    }

    pub fn set_containers(&self, instance: &Arc<str>, containers: Vec<ContainerState>) {
        if let Some(resident) = self.residents.lock().iter_mut().find(|it| Arc::ptr_eq(&it.name, instance)) {
            resident.containers = containers;
        }
    }

    pub fn record(&self, failure: &Failure) {
        self.record_about(None, failure);
    }

    pub fn record_about(&self, request: Option<&str>, failure: &Failure) {
        self.log.note_about(request, failure.without_output());
        self.count_incident(failure);
    }

    /// Ties a request's id to a failure of its instance or its queue, whose particulars are recorded only once.
    pub fn note_unserved(&self, request: Option<&str>, failure: Failure) -> Failure {
        self.log.note_about(request, &format!("a request was not served: {}", failure.reason.summary()));
        failure
    }

    /// For a failure that is in the log already.
    pub fn count_incident(&self, failure: &Failure) {
        let (last, mut incidents) = (SystemTime::now(), self.incidents.lock());
        let earlier = incidents.extract_if(.., |it| it.failure.reason == failure.reason).next();
        let (first, count) = earlier.map_or((last, 0), |earlier| (earlier.first, earlier.count));
        incidents.push(Incident { failure: failure.clone(), first, last, count: count + 1 });
        self.stir();
    }

    /// What a start waits for is not the scheduler's to know, and a new version does not undo the first start.
    pub fn report_fleet(&self, mut news: FleetState) {
        self.fleet.send_if_modified(|fleet| {
            news.has_started |= fleet.has_started;
            news.delay = fleet.delay.clone().filter(|_| news.ready < news.desired);
            std::mem::replace(fleet, news) != *fleet
        });
    }

    pub fn residents(&self) -> Vec<Resident> {
        self.residents.lock().clone()
    }

    pub fn incidents(&self) -> Vec<Incident> {
        self.incidents.lock().clone()
    }

    pub fn observe(&self) -> Observation {
        Observation {
            instances: self.instances.load(Relaxed),
            requests: self.requests.load(Relaxed),
            cold_starts: self.cold_starts.load(Relaxed),
            last_failure: self.incidents.lock().last().map(|incident| incident.failure.clone()),
            ..Observation::default()
        }
    }
}

impl Drop for CountedInstance {
    fn drop(&mut self) {
        self.0.instances.fetch_sub(1, Relaxed);
    }
}

impl Drop for TimedWait<'_> {
    fn drop(&mut self) {
        let length = self.length.unwrap_or_else(|| self.began.elapsed());
        self.stats.measure(|measures| measures.queue_wait.record(length));
    }
}

impl Drop for ListedInstance<'_> {
    fn drop(&mut self) {
        self.0.residents.lock().retain(|resident| !Arc::ptr_eq(&resident.name, &self.1));
    }
}
