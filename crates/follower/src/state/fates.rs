//! What becomes of a pod.

use std::time::Instant;

use hearth_model::Failure;
use hearth_wire::PodName;
use hearth_wire::gateway::{FromGateway, PodOffer, Usage};

use super::State;
use crate::event::{End, Event};
use crate::order::Cause;
use crate::pods::{Disposal, Pod, Standing};
use crate::remote::{FIRST_KNOCK, knock};

impl State {
    pub(super) fn take_offer(&mut self, offer: PodOffer) {
        let name = offer.name.clone();
        // Its agent has started anew.
        if self.pods.all.get(&name).is_some_and(|pod| pod.contact != offer.contact) {
            self.forget(&name);
        }
        self.pods.offer(offer);
        self.unsettle_target_of(&name);
    }

    pub(super) fn end_hold(&mut self, name: &PodName, id: u64, end: End) {
        let Some(pod) = self.pods.all.get(name) else { return };
        let Standing::Held(hold) = &pod.standing else { return };
        if hold.id != id {
            return;
        }
        let is_anothers = pod.purpose().is_some_and(|(_, version)| version != hold.version);
        // It would stay until the controller is back anyway, and could spare a request the wait till then.
        let is_reprieved =
            !self.outbox.is_open() && !hold.is_single_use && matches!(pod.usage, Usage::Serving { .. });
        let standing = match end {
            End::Lost => {
                let answers = Event::PodAnswers(name.clone());
                let _knocking = knock(pod.contact.control, FIRST_KNOCK, &self.events, answers);
                return self.withdraw(name, Standing::Shunned { _knocking });
            }
            End::Taken if pod.purpose().is_none() => Standing::Taken,
            End::Stopped if hold.disposal != Disposal::Keep && !is_anothers && !is_reprieved => {
                Standing::Doomed(hold.disposal)
            }
            End::Taken | End::Stopped | End::Dropped => Standing::Free,
        };
        if matches!(standing, Standing::Doomed(Disposal::Release)) {
            self.outbox.send(FromGateway::Release(name.clone()));
        }
        self.set_standing(name, standing);
    }

    pub(super) fn pardon(&mut self, name: &PodName) {
        if self.pods.all.get(name).is_some_and(|pod| matches!(pod.standing, Standing::Shunned { .. })) {
            self.set_standing(name, Standing::Free);
        }
    }

    /// Takes a pod out of service that no queue has asked to stop.
    pub(super) fn withdraw(&mut self, name: &PodName, standing: Standing) {
        let Some(Standing::Held(hold)) = self.set_standing(name, standing) else { return };
        hold.leaving.cancel();
        if let Some((target, _)) = self.pods.all.get(name).and_then(Pod::purpose)
            && let Some(tenure) = self.targets.get_mut(target).and_then(|entry| entry.tenure.as_mut())
            && let Some(order) = tenure.order.as_mut().filter(|_| tenure.version.id == hold.version)
        {
            order.expect(Cause::Replacement, Instant::now());
        }
    }

    pub(super) fn bury(&mut self, name: &PodName, failure: Failure) {
        // First, so that an idle instance is not taken to have been stopped.
        self.pods.announce_end(name, failure);
        self.forget(name);
    }

    pub(super) fn forget_unconfirmed(&mut self, is_due: impl Fn(&Pod) -> bool) {
        let due = self.pods.all.iter().filter(|(_, pod)| !pod.is_confirmed && is_due(pod));
        let names: Vec<_> = due.map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| self.forget(name));
    }

    fn forget(&mut self, name: &PodName) {
        self.withdraw(name, Standing::Leaving);
        self.pods.remove(name);
    }

    /// Returns the former one.
    fn set_standing(&mut self, name: &PodName, standing: Standing) -> Option<Standing> {
        self.unsettle_target_of(name);
        Some(std::mem::replace(&mut self.pods.all.get_mut(name)?.standing, standing))
    }

    fn unsettle_target_of(&mut self, name: &PodName) {
        self.unsettled
            .extend(self.pods.all.get(name).and_then(Pod::purpose).map(|(target, _)| target.clone()));
    }
}
