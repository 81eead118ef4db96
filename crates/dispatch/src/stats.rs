use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use hearth_model::{ContainerState, Failure, FleetState, Incident, ObjectRef, Observation, Resident};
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
    /// One for each reason, the latest last.
    incidents: Mutex<Vec<Incident>>,
    /// Oldest first.
    residents: Mutex<Vec<Resident>>,
    /// Is told the target's name at the first change after each `calm`.
    watcher: Option<(ObjectRef, mpsc::UnboundedSender<ObjectRef>)>,
    is_calm: AtomicBool,
}

/// Counts as one instance for as long as it exists.
pub struct CountedInstance(Arc<Stats>);

/// Keeps an instance in the list for as long as it exists.
pub struct ListedInstance<'a>(&'a Stats, Arc<str>);

impl Stats {
    pub fn new(log: Log) -> Self {
        let (fleet, instances, requests, cold_starts, incidents, residents) = Default::default();
        let (watcher, is_calm) = Default::default();
        Self { log, fleet, instances, requests, cold_starts, incidents, residents, watcher, is_calm }
    }

    pub fn watched(self, name: ObjectRef, watcher: mpsc::UnboundedSender<ObjectRef>) -> Self {
        Self { watcher: Some((name, watcher)), is_calm: true.into(), ..self }
    }

    pub fn stir(&self) {
        if self.is_calm.load(Relaxed) && self.is_calm.swap(false, Relaxed) {
            self.watcher.iter().for_each(|(name, watcher)| _ = watcher.send(name.clone()));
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

    pub fn count_instance(self: &Arc<Self>) -> CountedInstance {
        self.instances.fetch_add(1, Relaxed);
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
        self.log.note(failure.without_output());
        self.count_incident(failure);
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

impl Drop for ListedInstance<'_> {
    fn drop(&mut self) {
        self.0.residents.lock().retain(|resident| !Arc::ptr_eq(&resident.name, &self.1));
    }
}
