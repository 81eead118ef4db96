//! The live state of targets, added up from the gateways' reports.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use hearth_model::{FleetState, Measures, ObjectRef, Observation, Replies, Resident, Route};
use hearth_wire::PodName;
use hearth_wire::agent::State as Stage;
use hearth_wire::gateway::Report;
use tokio::sync::watch;

use super::State;
use super::incidents::merge;
use super::pod::Pod;
use super::targets::Record;

/// Beyond this many reports of one target, those of gateways that have gone are added into one.
const MOST_REPORTS: usize = 16;
/// No pod has this name.
const DEPARTED: &str = "";

/// By a route's owner, and then by its destination and the gateway that counted.
#[derive(Default)]
pub struct Tallies(HashMap<ObjectRef, HashMap<(ObjectRef, Arc<str>), Replies>>);

impl Tallies {
    pub fn set(&mut self, owner: ObjectRef, target: ObjectRef, gateway: Arc<str>, replies: Replies) {
        self.0.entry(owner).or_default().insert((target, gateway), replies);
    }

    pub fn keep_only(&mut self, owner: &ObjectRef, routes: &[Route]) {
        let Some(tallies) = self.0.get_mut(owner) else { return };
        let shared =
            routes.iter().filter(|route| route.destinations.len() > 1).flat_map(|it| &it.destinations);
        tallies.retain(|(target, _), _| shared.clone().any(|destination| destination.target == *target));
        if tallies.is_empty() {
            self.0.remove(owner);
        }
    }
}

impl State {
    pub fn replies(&self, owner: &ObjectRef, target: &ObjectRef) -> Replies {
        let tallies = self.replies.0.get(owner).into_iter().flatten().filter(|((it, _), _)| it == target);
        tallies.fold(Replies::default(), |sum, (_, it)| Replies {
            good: sum.good + it.good,
            failed: sum.failed + it.failed,
        })
    }

    pub fn observe(&self, name: &ObjectRef) -> Option<Observation> {
        self.targets.get(name).map(|record| self.observation(record))
    }

    pub fn observe_all(&self) -> Vec<(ObjectRef, Observation)> {
        self.targets.iter().map(|(name, record)| (name.clone(), self.observation(record))).collect()
    }

    pub fn measures(&self, name: &ObjectRef) -> Option<Box<Measures>> {
        self.targets.get(name)?.measures.clone()
    }

    /// One that has pods now is named the next time too, when the last of them may have gone.
    pub fn take_stirred(&mut self) -> Vec<ObjectRef> {
        let with_pods = HashSet::from_iter(self.residents.keys().cloned());
        let stirred = std::mem::replace(&mut self.stirred, with_pods);
        stirred.union(&self.stirred).cloned().collect()
    }

    pub fn watch_fleet(&self, name: &ObjectRef) -> Option<watch::Receiver<FleetState>> {
        self.targets.get(name).map(|record| record.fleet.subscribe())
    }

    pub fn instances(&self, name: &ObjectRef) -> Vec<Resident> {
        let loaded =
            self.residents_of(name).filter(|(_, pod)| pod.serving_since.is_some() && pod.is_instance());
        let mut all: Vec<_> = loaded.map(|(name, pod)| self.resident(name, pod)).collect();
        all.sort_by_key(|resident| resident.since);
        all
    }

    pub(super) fn resident(&self, name: &PodName, pod: &Pod) -> Resident {
        let containers = match pod.stage() {
            Some(Stage::Serving { containers, .. }) => containers.clone(),
            _ => Vec::new(),
        };
        let since = pod.serving_since.unwrap_or_else(|| SystemTime::now() - pod.known_since.elapsed());
        Resident { name: name.name.clone(), since, containers }
    }

    /// Whether requests wait for an instance.
    pub(super) fn is_awaited(&self, name: &ObjectRef) -> bool {
        let mut reports = self.targets.get(name).into_iter().flat_map(|record| &record.reports);
        reports.any(|(gateway, report)| report.observation.waiting > 0 && self.gateways.has(gateway))
    }

    pub(super) fn hear_report(&mut self, gateway: &Arc<str>, mut report: Report) {
        let name = report.target.clone();
        let Some(record) = self.targets.get_mut(&name) else { return };
        if let Some(mut news) = report.fleet.take().filter(|_| record.version.is_some()) {
            record.fleet.send_if_modified(|fleet| {
                news.has_started |= fleet.has_started;
                std::mem::replace(fleet, news) != *fleet
            });
        }
        let is_hindered =
            record.version.and_then(|id| self.versions.get(&id)).is_some_and(|it| it.hindrance.is_some());
        let is_held_up = is_hindered && report.observation.waiting > 0;
        let known = record.reports.get(gateway).map_or(&[][..], |before| &before.incidents);
        let news = Vec::from_iter(
            report.incidents.iter().filter(|it| !known.contains(it)).map(|it| it.failure.reason),
        );
        add_measures(record, gateway, &report, self.started);
        self.stirred.insert(name.clone());
        // A gateway that restarts in its pod keeps its name, and the totals must not fall.
        let totals_of = |report: &Report| (report.observation.requests, report.observation.cold_starts);
        let latest = totals_of(&report);
        let before = record.reports.insert(gateway.clone(), report);
        let restarted = before.filter(|before| totals_of(before) > latest);
        if restarted.is_some() || record.reports.len() > MOST_REPORTS {
            let is_crowded = record.reports.len() > MOST_REPORTS;
            let is_gone = |it: &str| it == DEPARTED || (is_crowded && !self.gateways.has(it));
            let gone: Vec<_> =
                record.reports.extract_if(|it, _| is_gone(it)).map(|(_, it)| it).chain(restarted).collect();
            let (observation, incidents) =
                (totals(gone.iter()), merge(gone.iter().flat_map(|it| &it.incidents)));
            record.reports.insert(
                DEPARTED.into(),
                Report { target: name.clone(), observation, fleet: None, incidents, measures: None },
            );
        }
        news.into_iter().for_each(|reason| self.note_incident(&name, reason));
        if is_held_up {
            self.touch_residents(&name);
        }
    }

    fn observation(&self, record: &Record) -> Observation {
        let present = record.reports.iter().filter(|(gateway, _)| self.gateways.has(gateway));
        let present = present.map(|(_, report)| &report.observation);
        let instances = self.residents_of(&record.target.name).filter(|(_, pod)| pod.is_instance()).count();
        Observation {
            workload: record.target.workload.as_ref().ok().map(|workload| workload.id()),
            instances: instances.try_into().unwrap_or(u32::MAX),
            in_flight: present.clone().map(|it| it.in_flight).sum(),
            waiting: present.map(|it| it.waiting).sum(),
            last_failure: record.all_incidents().pop().map(|incident| incident.failure),
            ..totals(record.reports.values())
        }
    }
}

/// What a gateway had counted before this controller started would look like a burst of requests.
fn add_measures(record: &mut Record, gateway: &Arc<str>, report: &Report, started: SystemTime) {
    let Some(measures) = report.measures.as_deref() else { return };
    let earlier = match record.reports.get(gateway) {
        Some(before) => before.measures.as_deref(),
        None => Some(measures).filter(|measures| measures.began < started),
    };
    let total = record.measures.get_or_insert_with(|| Box::new(Measures::new(SystemTime::now())));
    total.add_gain(measures, earlier);
}

fn totals<'a>(reports: impl Iterator<Item = &'a Report>) -> Observation {
    reports.fold(Observation::default(), |sum, Report { observation, .. }| Observation {
        requests: sum.requests + observation.requests,
        cold_starts: sum.cold_starts + observation.cold_starts,
        ..sum
    })
}
