//! What gateways are told of a pod.

use std::time::Duration;

use hearth_model::{Failure, Reason};
use hearth_wire::PodName;
use hearth_wire::agent::State as Stage;
use hearth_wire::gateway::{PodOffer, ToGateway, Usage};

use super::State;
use super::deployments::Purpose;
use super::outbox::next_id;
use super::pod::Pod;

/// A pod whose agent has lost its line is probably serving still.
const REDIAL: Duration = Duration::from_secs(10);
/// For the last replies of an agent that has drained and exited.
const LAST_REPLIES: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Told {
    Nothing,
    /// An earlier controller may have offered it.
    Unknown,
    Offer(Box<PodOffer>),
    /// To the gateways whose lines are older than this id.
    Leaving(u64),
}

enum Standing {
    Usable(Usage),
    Leaving,
    Gone(Failure),
}

impl State {
    pub(super) fn review_offer(&mut self, name: &PodName) {
        let Some(pod) = self.pods.get(name) else { return };
        let lost = pod.agent.as_ref().and_then(|agent| agent.line.as_ref().err().copied());
        let patience = if pod.is_leaving() { LAST_REPLIES } else { REDIAL };
        let is_silent = lost.is_some_and(|lost| self.agenda.has_come(lost + patience, self.now, name));
        let Some(standing) = self.standing(name, pod, is_silent) else { return };
        let contact = pod.agent.as_ref().map(|agent| agent.contact.clone());
        let told = match (standing, &pod.told, contact) {
            (Standing::Usable(usage), told, Some(contact)) => {
                let offer = Box::new(PodOffer { name: name.clone(), contact, usage });
                let gone = || ToGateway::PodGone(name.clone(), Reason::InstanceExited.into());
                match told {
                    Told::Offer(before) if *before == offer => return,
                    Told::Offer(before) if before.contact != offer.contact => self.gateways.broadcast(gone()),
                    Told::Leaving(id) => self.gateways.tell_older_than(*id, gone()),
                    _ => {}
                }
                self.gateways.broadcast(ToGateway::Pod(PodOffer::clone(&offer)));
                Told::Offer(offer)
            }
            (Standing::Leaving, Told::Unknown | Told::Offer(_), _) => {
                self.gateways.broadcast(ToGateway::PodLeaving(name.clone()));
                Told::Leaving(next_id())
            }
            (Standing::Gone(failure), Told::Unknown | Told::Offer(_) | Told::Leaving(_), _) => {
                self.gateways.broadcast(ToGateway::PodGone(name.clone(), failure));
                Told::Nothing
            }
            _ => return,
        };
        self.pods.entry(name.clone()).and_modify(|pod| pod.told = told);
    }

    /// For a pod that no longer exists.
    pub(super) fn withdraw(&mut self, name: &PodName) {
        if self.pods.get(name).is_some_and(|pod| pod.told != Told::Nothing) {
            self.gateways.broadcast(ToGateway::PodGone(name.clone(), deleted()));
        }
    }

    /// What a gateway that has just called is told.
    pub(super) fn offers(&self) -> impl Iterator<Item = ToGateway> {
        self.pods.iter().filter_map(|(name, pod)| match &pod.told {
            Told::Offer(offer) => Some(ToGateway::Pod(PodOffer::clone(offer))),
            // One that is only silent may have been cut off from the controller, as the gateway was.
            Told::Leaving(_) if pod.is_leaving() => Some(ToGateway::PodLeaving(name.clone())),
            _ => None,
        })
    }

    /// `None` while there is nothing to go by.
    fn standing(&self, name: &PodName, pod: &Pod, is_silent: bool) -> Option<Standing> {
        if let Some(Stage::Failed { failure, .. }) = pod.stage() {
            return Some(Standing::Gone(failure.clone()));
        }
        if pod.shows(|it| it.ended.is_some()) || pod.is_leaving() && is_silent {
            return Some(Standing::Gone(deleted()));
        }
        if pod.is_leaving() || is_silent {
            return Some(Standing::Leaving);
        }
        let restarted = Standing::Gone(Reason::InstanceExited.into());
        let Some(task) = &pod.task else {
            let purpose = self.deployments.get(&pod.deployment).and_then(|it| it.purpose.as_ref());
            return Some(match (pod.stage()?, purpose) {
                (Stage::Spare(_), Some(Purpose::Pool { .. })) => {
                    Standing::Usable(Usage::Spare { pool: pod.deployment.object() })
                }
                (Stage::Spare(_), _) => Standing::Leaving,
                _ => restarted,
            });
        };
        if self.versions.contains_key(&task.version) && !self.may_run(pod, task.version) {
            return Some(Standing::Leaving);
        }
        let (target, version) = (task.target.clone(), task.version);
        Some(match pod.stage()? {
            Stage::Serving { serial, containers, .. } if !self.is_on_trial(name, pod, version) => {
                let containers = containers.clone();
                Standing::Usable(Usage::Serving { target, version, serial: *serial, containers })
            }
            _ if pod.is_claimed() => Standing::Usable(Usage::Loading { target, version }),
            _ => restarted,
        })
    }
}

fn deleted() -> Failure {
    Failure::new(Reason::InstanceExited, "the instance's pod has ended")
}
