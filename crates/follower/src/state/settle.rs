//! Brings a target's queue into line with what is known.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use hearth_dispatch::{Duty, Instance, Terms};
use hearth_model::{ObjectRef, Program, Target, Workload, WorkloadSpec};
use hearth_wire::Published;
use hearth_wire::gateway::{FromGateway, Supply, Version};

use super::{Entry, State, Tenure};
use crate::order::Order;
use crate::pods::{Disposal, Group, Holder, Standing};
use crate::stance::{Stance, policy_for};

impl State {
    pub(super) fn settle(&mut self) {
        let now = Instant::now();
        for name in std::mem::take(&mut self.unsettled) {
            let Some(mut entry) = self.targets.remove(&name) else { continue };
            self.settle_one(&mut entry, now);
            self.targets.insert(name, entry);
        }
        self.hand_out_spares();
        for version in self.closing.extract_if(|version| self.pods.count_held(*version) == 0) {
            self.outbox.send(FromGateway::Want {
                version,
                replicas: 0,
                remove: Vec::new(),
                is_minimum: false,
            });
        }
    }

    fn settle_one(&mut self, entry: &mut Entry, now: Instant) {
        let is_new = self.renew_tenure(entry, now);
        let Entry { published, tenure, .. } = entry;
        let mut running = Vec::new();
        if let Some(tenure) = tenure {
            self.answer_starts(tenure, published, now);
            // While the controller is away, a free pod is one that its queue has stopped.
            if is_new || self.outbox.is_open() {
                running = self.adopt(tenure, published);
            }
            self.place_order(tenure, now);
        }
        if std::mem::take(&mut entry.has_changed) || is_new || !running.is_empty() {
            self.publish(entry, running);
        }
    }

    /// Says whether the target needs a new queue.
    fn renew_tenure(&mut self, entry: &mut Entry, now: Instant) -> bool {
        let Published { name, policy, .. } = &entry.published;
        let next = entry.version.as_ref().ok().map(|version| {
            let has_pod = || self.pods.among(Group::Serving(version.id)).any(|(_, pod)| pod.takes_many());
            (version, Stance::choose(self.peers.owner(name), policy, || self.outbox.is_open() && has_pod()))
        });
        if let Some((tenure, (version, stance))) = entry.tenure.as_mut().zip(next.as_ref())
            && (tenure.version.id, &tenure.stance, tenure.terms)
                == (version.id, stance, stance.terms(&version.supply))
        {
            tenure.version.supply.clone_from(&version.supply);
            return false;
        }
        match (entry.tenure.take(), &next) {
            (Some(last), Some((version, _))) if last.version.id == version.id => self.pods.let_go(version.id),
            (Some(last), _) => self.closing.extend(last.order.map(|_| last.version.id)),
            (None, _) => {}
        }
        self.hungry.remove(name);
        let Some((version, stance)) = next else { return false };
        // A version may come back before its last request has ended.
        if self.closing.remove(&version.id) {
            self.pods.let_go(version.id);
        }
        entry.tenure = Some(Tenure::new(name, version, stance, now));
        true
    }

    fn adopt(&mut self, tenure: &mut Tenure, published: &Published) -> Vec<Instance> {
        if tenure.terms.duty == Duty::Relay {
            return Vec::new();
        }
        let (free, holder) = (self.pods.free(Group::Serving(tenure.version.id)), tenure.holder(published));
        let held = free.iter().filter_map(|pod| self.pods.hold(pod, &holder, &self.events));
        let running: Vec<_> = held.map(|(instance, _)| instance).collect();
        tenure.order.iter_mut().for_each(|order| running.iter().for_each(|_| order.account_for_one()));
        running
    }

    fn place_order(&mut self, tenure: &mut Tenure, now: Instant) {
        let (Some(order), true) = (&mut tenure.order, self.outbox.is_open()) else { return };
        let version = tenure.version.id;
        let pods = self.pods.among(Group::Serving(version));
        let doomed = pods.filter(|(_, pod)| matches!(pod.standing, Standing::Doomed(Disposal::Remove)));
        let remove = doomed.map(|(name, _)| name.clone()).collect();
        let in_use = self.pods.count_held(version) + tenure.starts.len();
        order.want(version, in_use, remove, now).into_iter().for_each(|want| self.outbox.send(want));
        self.alarms.extend(order.next_change(now).map(|at| (at, tenure.workload.owner.clone())));
    }

    fn publish(&mut self, entry: &Entry, running: Vec<Instance>) {
        let Published { name, policy, request_headers, conventions } = entry.published.clone();
        let (workload, terms) = match (&entry.version, &entry.tenure) {
            (Err(failure), _) => (Err(failure.clone()), Terms::default()),
            (Ok(_), Some(tenure)) => (Ok(tenure.workload.clone()), tenure.terms),
            (Ok(_), None) => return,
        };
        self.reports.stir(name.clone());
        let target =
            Target { name, workload, policy: policy_for(terms.duty, policy), request_headers, conventions };
        self.dispatcher.share(target, terms, running);
    }
}

impl Tenure {
    fn new(target: &ObjectRef, version: &Version, stance: Stance, now: Instant) -> Self {
        let spec = WorkloadSpec::bare(target.clone(), Program::Remote(version.id));
        let orders = stance == Stance::Owner && !matches!(version.supply, Supply::Pool { .. });
        Self {
            workload: Arc::new(Workload::new(WorkloadSpec { limits: version.limits, ..spec })),
            version: version.clone(),
            terms: stance.terms(&version.supply),
            stance,
            starts: VecDeque::new(),
            order: orders.then(|| Order::new(now)),
        }
    }

    pub(super) fn holder<'a>(&'a self, published: &'a Published) -> Holder<'a> {
        let disposal = match (&self.stance, &self.order) {
            (Stance::Owner, Some(_)) => Disposal::Remove,
            (Stance::Owner, None) => Disposal::Release,
            _ => Disposal::Keep,
        };
        Holder {
            target: &published.name,
            version: &self.version,
            disposal,
            is_single_use: published.policy.single_use,
        }
    }
}
