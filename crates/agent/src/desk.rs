//! Whose pod this is, and what the controller and the gateway that claimed it are told.

use std::sync::Arc;

use hearth_model::{ContainerState, Digest, Failure, ObjectRef, Reason, RuntimeReport};
use hearth_wire::agent::{Assignment, State};
use hearth_wire::claim::{Answer, Claim};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use crate::site::Site;

pub struct Desk {
    site: Arc<Site>,
    takes_claims: bool,
    /// Its target and version never change.
    assignment: watch::Sender<Option<Arc<Assignment>>>,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    /// Set by the first claim or assignment.
    taken_for: Option<(ObjectRef, Digest)>,
    was_claimed: bool,
    /// Until it has had its last answer.
    claimant: Option<mpsc::Sender<Answer>>,
    /// Set while the pod would be spare, were it not taken.
    readiness: Option<Option<RuntimeReport>>,
}

impl Desk {
    pub fn new(site: Arc<Site>, takes_claims: bool) -> Self {
        let (assignment, records) = Default::default();
        Self { site, takes_claims, assignment, records }
    }

    pub fn claim(&self, claim: Claim, claimant: mpsc::Sender<Answer>) {
        if !self.takes_claims || !matches!(self.site.hub.state(), State::Spare(_)) {
            _ = claimant.try_send(Answer::Taken);
            return;
        }
        let mut records = self.records.lock();
        records.taken_for = Some((claim.target.clone(), claim.version));
        (records.was_claimed, records.claimant) = (true, Some(claimant));
        drop(records);
        self.site.hub.present(Some(claim));
        self.loading(None);
    }

    /// The controller does not accept the claim. The pod has been given nothing, and so is free again.
    pub fn refuse(&self, why: String) {
        let mut records = self.records.lock();
        if !records.was_claimed || self.assignment.borrow().is_some() {
            return;
        }
        let failure = Failure::new(Reason::RuntimeUnavailable, format!("the claim was refused: {why}"));
        records.claimant.take().inspect(|claimant| _ = claimant.try_send(Answer::Failed(failure)));
        (records.taken_for, records.was_claimed) = (None, false);
        let readiness = records.readiness.clone();
        drop(records);
        self.site.hub.present(None);
        self.report(readiness.map_or(State::Starting, State::Spare));
    }

    pub fn assign(&self, mut assignment: Assignment) {
        let wanted = (assignment.target.name.clone(), assignment.version);
        let is_the_first_version = *self.records.lock().taken_for.get_or_insert(wanted.clone()) == wanted;
        if !is_the_first_version || self.is_leaving() {
            return self.site.hub.set_state(self.site.hub.state());
        }
        self.site.hub.present(None);
        // One that only changes the policy may leave the workload out.
        self.assignment.borrow().iter().for_each(|first| assignment.workload = first.workload.clone());
        self.assignment.send_replace(Some(Arc::new(assignment)));
        if matches!(self.site.hub.state(), State::Starting | State::Spare(_)) {
            self.loading(None);
        }
    }

    pub fn assignments(&self) -> watch::Receiver<Option<Arc<Assignment>>> {
        self.assignment.subscribe()
    }

    /// The latest, once there is one.
    pub async fn assigned(&self) -> Arc<Assignment> {
        let mut assignments = self.assignments();
        loop {
            if let Some(assignment) = assignments.borrow_and_update().clone() {
                return assignment;
            }
            _ = assignments.changed().await;
        }
    }

    pub fn was_claimed(&self) -> bool {
        self.records.lock().was_claimed
    }

    pub fn is_leaving(&self) -> bool {
        self.site.hub.state() == State::Draining
    }

    pub fn is_ready(&self) -> bool {
        match self.site.hub.state() {
            State::Spare(_) => true,
            State::Loading { .. } => self.was_claimed(),
            State::Serving { containers, .. } => containers.iter().all(|container| container.is_ready),
            State::Starting | State::Failed { .. } | State::Draining => false,
        }
    }

    /// The other containers could take a function, or builds.
    pub fn spare(&self, report: Option<RuntimeReport>) {
        self.set_readiness(Some(report));
    }

    pub fn starting(&self) {
        self.set_readiness(None);
    }

    pub fn loading(&self, delay: Option<String>) {
        self.report_of_version(|target, version| State::Loading { target, version, delay });
    }

    /// A load that is tried again after a failure leaves that failure standing.
    pub fn delay(&self, what: String) {
        if matches!(self.site.hub.state(), State::Loading { .. }) {
            self.loading(Some(what));
        }
    }

    pub fn serving(&self, serial: bool, containers: Vec<ContainerState>) {
        self.report_of_version(|target, version| State::Serving { target, version, serial, containers });
    }

    pub fn failed(&self, failure: Failure) {
        self.report_of_version(|target, version| State::Failed { target, version, failure });
    }

    /// For good.
    pub fn leave(&self) {
        self.site.hub.present(None);
        self.report(State::Draining);
    }

    fn set_readiness(&self, readiness: Option<Option<RuntimeReport>>) {
        let mut records = self.records.lock();
        records.readiness = readiness.clone();
        if records.taken_for.is_none() {
            drop(records);
            self.report(readiness.map_or(State::Starting, State::Spare));
        }
    }

    fn report_of_version(&self, state: impl FnOnce(ObjectRef, Digest) -> State) {
        let Some((target, version)) = self.records.lock().taken_for.clone() else { return };
        self.report(state(target, version));
    }

    fn report(&self, state: State) {
        if self.is_leaving() || self.site.hub.state() == state {
            return;
        }
        if let Some(answer) = answer_for(&state) {
            let claimant = &mut self.records.lock().claimant;
            let is_last = !matches!(answer, Answer::Delay(_));
            claimant.as_ref().inspect(|claimant| _ = claimant.try_send(answer));
            claimant.take_if(|_| is_last);
        }
        self.site.hub.set_state(state);
    }
}

fn answer_for(state: &State) -> Option<Answer> {
    match state {
        State::Starting | State::Spare(_) => None,
        State::Loading { delay, .. } => delay.clone().map(Answer::Delay),
        State::Serving { serial, .. } => Some(Answer::Loaded { serial: *serial }),
        State::Failed { failure, .. } => Some(Answer::Failed(failure.clone())),
        State::Draining => Some(Answer::Taken),
    }
}
