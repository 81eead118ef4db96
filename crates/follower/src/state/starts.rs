//! Finds something for each start that waits: the owner, a pod that serves, or a spare one.

use std::sync::Arc;
use std::time::Instant;

use hearth_model::ObjectRef;
use hearth_wire::Published;
use hearth_wire::claim::Claim;
use hearth_wire::gateway::{Obstacle, Supply};

use super::{State, Tenure};
use crate::event::{Spare, Start, Supplied};
use crate::order::Cause;
use crate::pods::Group;
use crate::remote::peer_instance;
use crate::stance::Stance;

impl State {
    pub(super) fn enqueue(&mut self, start: Start) {
        let target = start.workload.owner.clone();
        let tenure = self.targets.get_mut(&target).and_then(|entry| entry.tenure.as_mut());
        let Some(tenure) = tenure.filter(|it| Arc::ptr_eq(&it.workload, &start.workload)) else { return };
        tenure.order.iter_mut().for_each(|order| order.account_for_one());
        tenure.starts.push_back(start);
        self.unsettled.insert(target);
    }

    pub(super) fn answer_starts(&mut self, tenure: &mut Tenure, published: &Published, now: Instant) {
        let mut free = self.pods.free(Group::Serving(tenure.version.id));
        let has_spare = self.has_spare(tenure);
        let obstacle = self.obstacles.get(&tenure.version.id).filter(|_| !has_spare);
        for start in std::mem::take(&mut tenure.starts) {
            if start.answer.is_closed() {
                let cause = if now < start.deadline { Cause::GivenUp } else { Cause::Failed };
                tenure.order.iter_mut().for_each(|order| order.expect(cause, now));
                continue;
            }
            let instance = match &tenure.stance {
                Stance::Relay(owner) => {
                    Some(peer_instance(owner, &published.name, &tenure.version, &self.events))
                }
                Stance::Owner | Stance::Direct(_) => free
                    .pop()
                    .and_then(|pod| Some(self.pods.hold(&pod, &tenure.holder(published), &self.events)?.0)),
            };
            if let Some(instance) = instance {
                _ = start.answer.send(Ok(Supplied { instance, to_claim: None }));
                continue;
            }
            match obstacle {
                _ if !self.outbox.is_open() => {
                    start.delay.set("the gateway cannot reach hearth's controller")
                }
                Some(Obstacle::Failed(failure)) => {
                    tenure.order.iter_mut().for_each(|order| order.expect(Cause::Failed, now));
                    _ = start.answer.send(Err(failure.clone()));
                    continue;
                }
                Some(Obstacle::Delay(text)) => start.delay.set(text),
                None if !has_spare && tenure.stance == Stance::Owner && tenure.order.is_none() => {
                    start.delay.set("the pool has no spare pod")
                }
                None => {}
            }
            tenure.starts.push_back(start);
        }
        _ = match tenure.starts.is_empty() {
            true => self.hungry.remove(&published.name),
            false => self.hungry.insert(published.name.clone()),
        };
    }

    /// The target with the fewest pods goes first, so that one function's burst starves no cold start.
    pub(super) fn hand_out_spares(&mut self) {
        let need = |state: &Self, target: &ObjectRef| {
            let tenure = state.targets.get(target)?.tenure.as_ref()?;
            let first = tenure.starts.front().filter(|_| state.has_spare(tenure))?;
            Some((state.pods.count_held(tenure.version.id), first.deadline, target.clone()))
        };
        while let Some((.., target)) = self.hungry.iter().filter_map(|target| need(self, target)).min() {
            if self.hand_out_spare(&target).is_none() {
                return;
            }
        }
    }

    fn hand_out_spare(&mut self, target: &ObjectRef) -> Option<()> {
        let entry = self.targets.get_mut(target)?;
        let tenure = entry.tenure.as_mut()?;
        let Supply::Pool { pool, grant } = &tenure.version.supply else { return None };
        let claim = Claim { target: target.clone(), version: tenure.version.id, grant: grant.clone() };
        // At random, so that two gateways seldom go for the same.
        let name = fastrand::choice(self.pods.free(Group::Spare(pool.clone())))?;
        let contact = self.pods.all.get(&name)?.contact.clone();
        let start = tenure.starts.pop_front()?;
        let (instance, grip) = self.pods.hold(&name, &tenure.holder(&entry.published), &self.events)?;
        _ = start.answer.send(Ok(Supplied { instance, to_claim: Some(Spare { contact, claim, grip }) }));
        if tenure.starts.is_empty() {
            self.hungry.remove(target);
        }
        Some(())
    }

    /// A claimed pod gets its code from the controller, so none is claimed while that is away.
    fn has_spare(&self, tenure: &Tenure) -> bool {
        let Supply::Pool { pool, .. } = &tenure.version.supply else { return false };
        let may_claim = tenure.stance == Stance::Owner && self.outbox.is_open();
        may_claim && self.pods.among(Group::Spare(pool.clone())).any(|(_, pod)| pod.is_free())
    }
}
