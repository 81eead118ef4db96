//! A target's failures, as its gateways and its pods have seen them.

use std::time::SystemTime;

use hearth_model::{Failure, Incident, ObjectRef, Reason};

use super::State;
use super::agenda::Item;
use super::pod::Task;
use super::targets::Record;

impl Record {
    pub(super) fn all_incidents(&self) -> Vec<Incident> {
        let reported = merge(self.reports.values().flat_map(|report| &report.incidents));
        // A gateway may have seen the same ends.
        combine(reported.iter().chain(&self.incidents), u64::max)
    }
}

impl State {
    pub fn incidents(&self, name: &ObjectRef) -> Vec<Incident> {
        self.targets.get(name).map(Record::all_incidents).unwrap_or_default()
    }

    pub fn take_incident_news(&mut self) -> Vec<(ObjectRef, Incident)> {
        let mut news = Vec::new();
        for (name, reasons) in std::mem::take(&mut self.incident_news) {
            let changed = self.incidents(&name).into_iter().filter(|it| reasons.contains(&it.failure.reason));
            news.extend(changed.map(|incident| (name.clone(), incident)));
        }
        news
    }

    pub(super) fn note_incident(&mut self, name: &ObjectRef, reason: Reason) {
        let reasons = self.incident_news.entry(name.clone()).or_default();
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }

    pub(super) fn record_incident(&mut self, task: &Task, failure: Failure) {
        let Some(record) = self.targets.get_mut(&task.target) else { return };
        let (reason, now) = (failure.reason, SystemTime::now());
        if reason == Reason::OutOfMemory && record.version == Some(task.version) {
            record.last_kill = Some((self.now, failure.clone()));
            self.agenda.touch(Item::Target(task.target.clone()));
        }
        let incident = Incident { failure, first: now, last: now, count: 1 };
        record.incidents = merge(record.incidents.iter().chain([&incident]));
        self.note_incident(&task.target, reason);
    }
}

/// For incidents that were counted apart.
pub fn merge<'a>(incidents: impl Iterator<Item = &'a Incident>) -> Vec<Incident> {
    combine(incidents, u64::saturating_add)
}

/// One for each reason, the latest last.
fn combine<'a>(incidents: impl Iterator<Item = &'a Incident>, count: fn(u64, u64) -> u64) -> Vec<Incident> {
    let mut all = Vec::from_iter(incidents);
    all.sort_by_key(|incident| incident.last);
    let mut combined: Vec<Incident> = Vec::new();
    for mut incident in all.into_iter().cloned() {
        let earlier = combined.extract_if(.., |it| it.failure.reason == incident.failure.reason).next();
        if let Some(earlier) = earlier {
            incident.first = incident.first.min(earlier.first);
            incident.count = count(incident.count, earlier.count);
        }
        combined.push(incident);
    }
    combined
}
