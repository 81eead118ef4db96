//! Does for a scheduler what the real queue does, and no more: a wake-up that it does not ask for never comes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::instances::Instance;
use super::scenario::{Habits, up_to};
use super::{Event, QueueId, RequestId, World};
use crate::capacity::plan::Standing;
use crate::capacity::{Holder, Permit};
use crate::scheduler::{InstanceId, Scheduler, Step};

const CORES: u32 = 2;
const BETWEEN_CHANGES: Duration = Duration::from_secs(12);
const MOST_STEPS_AT_ONCE: usize = 5000;

pub struct Queue {
    pub habits: Habits,
    pub instances: BTreeMap<InstanceId, Instance>,
    /// Slots that have been granted and not released.
    pub leases: u32,
    is_closed: bool,
    wake: Option<(Instant, u64)>,
    tenant: Arc<Tenant>,
}

/// What the warden sees of it.
struct Tenant {
    scheduler: Mutex<Scheduler<RequestId>>,
    is_enrolled: AtomicBool,
    orders: Mutex<Vec<Order>>,
}

pub enum Order {
    Offer(Permit),
    Evict,
    Owe(bool),
}

impl Holder for Tenant {
    fn standing(&self) -> Option<Standing> {
        let standing = self.scheduler.lock().standing();
        self.is_enrolled.store(standing.is_some(), Relaxed);
        standing
    }

    fn offer(self: Arc<Self>, permit: Permit) {
        self.orders.lock().push(Order::Offer(permit));
    }

    fn evict_idle(self: Arc<Self>) {
        self.orders.lock().push(Order::Evict);
    }

    fn set_owing(self: Arc<Self>, is_owing: bool) {
        self.orders.lock().push(Order::Owe(is_owing));
    }
}

impl Queue {
    pub fn scheduler(&self) -> MutexGuard<'_, Scheduler<RequestId>> {
        self.tenant.scheduler.lock()
    }

    pub fn take_orders(&self) -> Vec<Order> {
        std::mem::take(&mut self.tenant.orders.lock())
    }
}

impl World<'_> {
    pub fn queue(&mut self, id: QueueId) -> &mut Queue {
        self.queues.get_mut(&id).expect("a queue has gone while it was in use")
    }

    pub fn update(&mut self, id: QueueId, event: impl FnOnce(&mut Scheduler<RequestId>, Instant)) {
        self.update_with(id, None, event);
    }

    fn update_with(
        &mut self,
        id: QueueId,
        mut permit: Option<Permit>,
        event: impl FnOnce(&mut Scheduler<RequestId>, Instant),
    ) {
        let Some(tenant) = self.queues.get(&id).map(|queue| queue.tenant.clone()) else { return };
        let (now, capacity, mut scheduler, mut steps) =
            (self.now, self.capacity, tenant.scheduler.lock(), Vec::new());
        event(&mut scheduler, now);
        let claimed = scheduler.claim();
        while let Some(step) = scheduler.next_step(now, &mut || capacity.fill(&mut permit)) {
            steps.push((permit.take_if(|_| matches!(step, Step::Start(_))), step));
            assert!(steps.len() < MOST_STEPS_AT_ONCE, "the steps have no end");
        }
        if scheduler.claim().is_some_and(|claim| Some(claim) != claimed) {
            self.enrol(id);
            capacity.announce_claim();
        }
        let wake = scheduler.next_wake(now);
        drop((scheduler, permit));
        self.set_timer(id, wake);
        let mut moved = Vec::new();
        for (permit, step) in steps {
            match step {
                Step::Grant(request, slot) => self.run(request, id, slot),
                Step::Refuse(request, refusal) => moved.extend(self.refuse(request, refusal)),
                Step::Start(instance) => {
                    self.start(id, instance, permit.expect("a start has no place"), false)
                }
                Step::Stop(instance) => self.stop(id, instance),
                Step::WindDown(instance) => {
                    assert!(!self.queue(id).scheduler().is_evicted(instance), "a busy instance was evicted")
                }
            }
        }
        let queue = self.queue(id);
        assert_eq!(queue.scheduler().in_flight(), queue.leases, "slots have leaked");
        if queue.is_closed && queue.instances.is_empty() && queue.leases == 0 {
            self.queues.remove(&id);
        }
        moved.into_iter().for_each(|request| self.admit(request));
    }

    pub fn enrol(&mut self, id: QueueId) {
        let tenant = &self.queues[&id].tenant;
        if !tenant.is_enrolled.swap(true, Relaxed) {
            self.capacity.enrol(Arc::downgrade(tenant) as Weak<Tenant>);
        }
    }

    fn set_timer(&mut self, id: QueueId, wanted: Option<Instant>) {
        let planned = self.queue(id).wake;
        if let Some(wanted) = wanted.filter(|wanted| planned.is_none_or(|planned| *wanted < planned.0)) {
            assert!(wanted > self.now, "the timer would spin");
            planned.and_then(|planned| self.events.remove(&planned));
            self.queue(id).wake = Some(self.after(wanted - self.now, Event::Wake(id)));
        }
    }

    pub fn wake(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        queue.wake = None;
        let computing =
            if queue.habits.computes { queue.scheduler().worth_sampling(self.now).len() } else { 0 };
        self.update(id, |scheduler, _| scheduler.observe_computing(computing as u32));
    }

    pub fn obey(&mut self, id: QueueId, order: Order) {
        match order {
            Order::Offer(permit) => self.update_with(id, Some(permit), |_, _| ()),
            Order::Evict => self.update(id, |scheduler, now| scheduler.evict_idle(now)),
            Order::Owe(is_owing) => self.update(id, |scheduler, _| scheduler.set_owing(is_owing)),
        }
    }

    pub fn publish_all(&mut self) {
        for function in 0..self.scenario.functions.len() {
            let queue = self.open(function, None);
            self.serving.push(queue);
            self.after(Duration::ZERO, Event::Arrive { function });
            self.plan_change(function);
        }
    }

    pub fn remove_all(&mut self) {
        std::mem::take(&mut self.serving).into_iter().for_each(|id| self.close(id));
    }

    pub fn roll_out(&mut self, function: usize) {
        let trial = self.random.bool().then(|| self.capacity.try_take()).flatten();
        let queue = self.open(function, trial);
        let previous = std::mem::replace(&mut self.serving[function], queue);
        self.close(previous);
        self.plan_change(function);
    }

    pub fn change_policy(&mut self, function: usize) {
        let policy = self.scenario.policy(&mut self.random);
        self.note_new_timeout(self.serving[function], policy.queue_timeout);
        self.update(self.serving[function], |scheduler, now| scheduler.set_policy(policy, now));
        self.plan_change(function);
    }

    fn plan_change(&mut self, function: usize) {
        let change =
            if self.random.bool() { Event::RollOut { function } } else { Event::ChangePolicy { function } };
        let delay =
            up_to(&mut self.random, BETWEEN_CHANGES * if self.scenario.is_well_behaved { 10 } else { 1 });
        self.after(delay, change);
    }

    fn open(&mut self, function: usize, trial: Option<Permit>) -> QueueId {
        self.serial += 1;
        let (id, policy) = (self.serial as QueueId, self.scenario.policy(&mut self.random));
        let scheduler = Mutex::new(Scheduler::new(policy, CORES, self.now));
        let tenant = Arc::new(Tenant { scheduler, is_enrolled: false.into(), orders: Mutex::default() });
        let (habits, instances) = (self.scenario.functions[function], BTreeMap::new());
        self.queues.insert(id, Queue { habits, instances, leases: 0, is_closed: false, wake: None, tenant });
        if let Some(permit) = trial {
            let instance = self.queues[&id].scheduler().reserve(self.now);
            self.start(id, instance, permit, true);
        }
        self.update(id, |scheduler, now| scheduler.set_policy(policy, now));
        id
    }

    fn close(&mut self, id: QueueId) {
        self.queue(id).is_closed = true;
        self.update(id, |scheduler, _| scheduler.close());
    }
}
