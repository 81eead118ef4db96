//! The targets and routes that the control plane publishes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::{Certificate, Digest, Failure, FleetState, Incident, Measures, ObjectRef, Route, Target};
use hearth_wire::gateway::{Report, ToGateway};
use tokio::sync::watch;

use super::State;
use super::agenda::Item;

/// How long the status speaks of a kill for lack of memory, whose pod is replaced within a second.
const KILL_REMEMBERED: Duration = Duration::from_secs(120);

pub struct Record {
    pub target: Target,
    /// `None` if nothing can serve.
    pub version: Option<Digest>,
    pub fleet: watch::Sender<FleetState>,
    /// The latest of each gateway.
    pub reports: HashMap<Arc<str>, Report>,
    /// All that the reports have gained while this controller ran.
    pub measures: Option<Box<Measures>>,
    /// What kubelets and agents have reported, which no gateway need have noticed.
    pub incidents: Vec<Incident>,
    pub last_kill: Option<(Instant, Failure)>,
}

impl State {
    pub fn publish(&mut self, mut target: Target) {
        let name = target.name.clone();
        let version = self.version_of(&target).map_err(|failure| target.workload = Err(failure)).ok();
        version.inspect(|id| self.republish_version(*id, &target));
        self.logs.open(&name);
        let record = self.targets.entry(name.clone()).or_insert_with(|| {
            let (fleet, reports, measures, incidents) = Default::default();
            Record { target: target.clone(), version, fleet, reports, measures, incidents, last_kill: None }
        });
        if record.version != version {
            record.version.inspect(|before| self.agenda.touch(*before));
            record.last_kill = None;
        }
        (record.target, record.version) = (target, version);
        if version.is_none() {
            record.fleet.send_if_modified(|fleet| std::mem::take(fleet) != FleetState::default());
        }
        self.announce(&name);
        self.agenda.touch(Item::Target(name));
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        let Some(record) = self.targets.remove(name) else { return };
        record.version.inspect(|id| self.agenda.touch(*id));
        self.stirred.insert(name.clone());
        self.gateways.broadcast(ToGateway::TargetGone(name.clone()));
        self.set_trouble(name, None);
    }

    pub fn target(&self, name: &ObjectRef) -> Option<Target> {
        self.targets.get(name).map(|record| record.target.clone())
    }

    pub fn set_routes(&mut self, owner: &ObjectRef, routes: Vec<Route>) {
        if self.routes.get(owner).map_or(routes.is_empty(), |before| *before == routes) {
            return;
        }
        self.replies.keep_only(owner, &routes);
        self.gateways.broadcast(ToGateway::Routes(owner.clone(), routes.clone()));
        match routes.is_empty() {
            true => self.routes.remove(owner),
            false => self.routes.insert(owner.clone(), routes),
        };
    }

    pub fn set_certificates(&mut self, owner: &ObjectRef, certificates: Vec<Certificate>) {
        if self.certificates.get(owner).map_or(certificates.is_empty(), |before| *before == certificates) {
            return;
        }
        self.gateways.broadcast(ToGateway::Certificates(owner.clone(), certificates.clone()));
        match certificates.is_empty() {
            true => self.certificates.remove(owner),
            false => self.certificates.insert(owner.clone(), certificates),
        };
    }

    pub fn set_domains(&mut self, domains: Vec<String>) {
        if domains != self.domains {
            self.gateways.broadcast(ToGateway::Domains(domains.clone()));
            self.domains = domains;
        }
    }

    pub(super) fn announce(&mut self, name: &ObjectRef) {
        if let Some(message) = self.targets.get(name).and_then(|record| self.describe_target(record)) {
            self.gateways.broadcast(message);
        }
    }

    pub(super) fn describe_target(&self, record: &Record) -> Option<ToGateway> {
        let version = match &record.target.workload {
            Ok(_) => Ok(self.describe_version(record.version?)?),
            Err(failure) => Err(failure.clone()),
        };
        Some(ToGateway::Target(Box::new((&record.target).into()), version))
    }

    pub(super) fn review_target(&mut self, name: &ObjectRef) {
        let Some(record) = self.targets.get_mut(name) else { return };
        let item = Item::Target(name.clone());
        record.last_kill.take_if(|(time, _)| self.agenda.has_come(*time + KILL_REMEMBERED, self.now, item));
        let hindrance = record.version.and_then(|id| self.versions.get(&id)?.hindrance.as_ref()?.failure());
        let trouble = hindrance.or(record.last_kill.as_ref().map(|(_, failure)| failure)).cloned();
        self.set_trouble(name, trouble);
    }
}
