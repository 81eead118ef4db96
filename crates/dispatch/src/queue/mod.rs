//! One workload's queue: tells the scheduler what happens, and carries out its steps.

mod holder;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::{Load, Policy, Workload};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::backend::{Backend, Instance, Process};
use crate::capacity::{Capacity, Permit};
use crate::deadline::TimeLimits;
use crate::itinerary::Departure;
use crate::lifecycle;
use crate::link::Link;
use crate::scheduler::{InstanceId, Place, Refusal, Scheduler, Slot, Step, Work};
use crate::stats::Stats;
use crate::terms::{Duty, Terms};
use holder::CpuShare;

type Waiter = oneshot::Sender<Result<Admission, Refusal>>;

pub struct Queue {
    pub workload: Arc<Workload>,
    pub duty: Duty,
    pub stats: Arc<Stats>,
    pub backend: Arc<dyn Backend>,
    pub policy_changed: Notify,
    capacity: Arc<Capacity>,
    runtime: Handle,
    state: Mutex<State>,
    wake_earlier: Notify,
}

struct State {
    scheduler: Scheduler<Waiter>,
    instances: HashMap<InstanceId, Member>,
    /// When the timer task next wakes. There is no such task while this is `None`.
    wake_at: Option<Instant>,
    /// Whether the warden knows of this queue.
    is_enrolled: bool,
    cpu_share: CpuShare,
}

#[derive(Default)]
struct Member {
    stop: CancellationToken,
    /// An instance that another has started has none.
    permit: Option<Permit>,
    name: Option<Arc<str>>,
    /// From its launch until it served, if this queue started it.
    start: Option<Range<Instant>>,
    running: Option<(Link, Arc<dyn Process>)>,
}

/// Where to send a request, for how long, and the right to do so.
pub struct Admission {
    pub link: Link,
    pub limits: TimeLimits,
    pub lease: Lease,
}

/// Holds a slot until it is dropped. Never drop one while the queue is locked.
pub struct Lease {
    queue: Arc<Queue>,
    slot: Slot,
    work: Work,
}

impl Queue {
    pub fn new(
        workload: Arc<Workload>,
        policy: Policy,
        terms: Terms,
        stats: Arc<Stats>,
        backend: Arc<dyn Backend>,
        capacity: Arc<Capacity>,
        runtime: Handle,
    ) -> Arc<Self> {
        // An instance that may use a tenth of a core leaves room for nine more.
        let per_core = workload.limits.cpu_millis.map_or(1, |limit| (1000 / limit.max(1)).max(1)) as u32;
        let (cores, now) = (backend.cores().saturating_mul(per_core), Instant::now());
        let (scheduler, duty) = (Scheduler::new(policy, cores, now).on(terms, now), terms.duty);
        let (instances, cpu_share) = (HashMap::new(), CpuShare::whole());
        let state = Mutex::new(State { scheduler, instances, wake_at: None, is_enrolled: false, cpu_share });
        let (policy_changed, wake_earlier) = Default::default();
        Arc::new(Self {
            workload,
            duty,
            stats,
            backend,
            policy_changed,
            capacity,
            runtime,
            state,
            wake_earlier,
        })
    }

    pub async fn admit(self: &Arc<Self>, place: Place) -> Result<Admission, Refusal> {
        self.stats.stir();
        let ahead = {
            let mut state = self.state.lock();
            if let Some(slot) = state.scheduler.try_take(Instant::now()) {
                return self.admission(&mut state, slot);
            }
            state.scheduler.waiting()
        };
        let _counted = self.capacity.line.join(ahead).ok_or(Refusal::QueueFull)?;
        let (waiter, answer) = oneshot::channel();
        self.update(|scheduler, _| scheduler.enqueue(place, waiter))?;
        let in_line = InLine { queue: self, place };
        let answer = answer.await.unwrap_or(Err(Refusal::Moved));
        std::mem::forget(in_line);
        answer
    }

    /// Also starts the instances that the policy asks for.
    pub fn set_policy(self: &Arc<Self>, policy: Policy) {
        self.update(|scheduler, now| scheduler.set_policy(policy, now));
        self.policy_changed.notify_waiters();
    }

    /// Takes over an instance that is already running, unless the queue has one of its own.
    pub fn adopt(self: &Arc<Self>, instance: Instance, permit: Permit) {
        let mut state = self.state.lock();
        if state.scheduler.has_instances() {
            return;
        }
        let id = state.scheduler.reserve(Instant::now());
        self.launch(&mut state, id, Some(instance), Some(permit));
    }

    /// Takes over instances that others have started, and keeps as many as the policy allows.
    pub fn inherit(self: &Arc<Self>, instances: Vec<Instance>) {
        let mut state = self.state.lock();
        let ids = state.scheduler.inherit(instances.len(), Instant::now());
        for (id, instance) in ids.into_iter().zip(instances) {
            self.launch(&mut state, id, Some(instance), None);
        }
    }

    pub fn set_name(&self, id: InstanceId, name: Arc<str>) {
        self.state.lock().instances.entry(id).or_default().name = Some(name);
    }

    /// The last whole second, once, if it had any request.
    pub fn take_load(&self) -> Option<Load> {
        let mut state = self.state.lock();
        let (mean_concurrency, requests, busy) = state.scheduler.take_load(Instant::now())?;
        let busy = busy.iter().filter_map(|id| state.instances.get(id)?.name.clone()).collect();
        Some(Load { mean_concurrency, requests, busy })
    }

    pub fn add_load(self: &Arc<Self>, from: Arc<str>, load: &Load) {
        let state = self.state.lock();
        let is_busy = |member: &Member| member.name.as_ref().is_some_and(|name| load.busy.contains(name));
        let busy = state.instances.iter().filter(|(_, member)| is_busy(member)).map(|(id, _)| *id).collect();
        drop(state);
        self.update(|scheduler, now| {
            scheduler.add_load(from, load.mean_concurrency, load.requests, busy, now)
        });
    }

    pub fn started(self: &Arc<Self>, id: InstanceId, link: Link, process: Arc<dyn Process>, serial: bool) {
        let mut state = self.state.lock();
        let member = state.instances.entry(id).or_default();
        member.running = Some((link, process.clone()));
        member.start.iter_mut().for_each(|start| start.end = Instant::now());
        let ways = state.cpu_share.ways;
        drop(state);
        if ways > 1 {
            process.split_cpu_share(ways);
        }
        self.update(|scheduler, now| scheduler.started(id, serial, now));
    }

    pub fn exited(self: &Arc<Self>, id: InstanceId) {
        // Its place is free first, so that its successor need not claim one.
        self.state.lock().instances.entry(id).and_modify(|member| member.permit = None);
        self.update(|scheduler, now| scheduler.exited(id, now));
        let member = self.state.lock().instances.remove(&id);
        drop(member);
        self.reweigh(|ways| ways);
    }

    pub fn read<T>(&self, read: impl FnOnce(&Scheduler<Waiter>) -> T) -> T {
        read(&self.state.lock().scheduler)
    }

    /// Reports an event, and does all that follows from it.
    pub fn update<T>(self: &Arc<Self>, event: impl FnOnce(&mut Scheduler<Waiter>, Instant) -> T) -> T {
        self.update_with(None, event)
    }

    /// A `permit` that no start needs is given back.
    fn update_with<T>(
        self: &Arc<Self>,
        mut permit: Option<Permit>,
        event: impl FnOnce(&mut Scheduler<Waiter>, Instant) -> T,
    ) -> T {
        let (mut answers, mut winding_down) = (Vec::new(), Vec::new());
        let mut state = self.state.lock();
        let now = Instant::now();
        let result = event(&mut state.scheduler, now);
        let claimed = state.scheduler.claim();
        while let Some(step) = state.scheduler.next_step(now, &mut || self.capacity.fill(&mut permit)) {
            match step {
                Step::Grant(waiter, slot) => answers.push((waiter, self.admission(&mut state, slot))),
                Step::Refuse(waiter, refusal) => answers.push((waiter, Err(refusal))),
                Step::Start(id) => self.launch(&mut state, id, None, permit.take()),
                Step::WindDown(id) => {
                    winding_down.extend(state.instances.get(&id).and_then(|member| member.running.clone()))
                }
                Step::Stop(id) => {
                    state.instances.get(&id).into_iter().for_each(|member| member.stop.cancel())
                }
            }
        }
        if state.scheduler.claim().is_some_and(|claim| Some(claim) != claimed) {
            self.enrol(&mut state);
            self.capacity.announce_claim();
        }
        self.set_timer(&mut state, now);
        state.scheduler.fleet_news().into_iter().for_each(|news| self.stats.report_fleet(news));
        drop(state);
        self.stats.stir();
        // Not before, since a link locks the queue while it is itself locked.
        winding_down.iter().for_each(|(link, _)| link.wind_down(now));
        for (waiter, answer) in answers {
            // If the caller has just left, the lease comes back and is released.
            _ = waiter.send(answer);
        }
        result
    }

    fn admission(self: &Arc<Self>, state: &mut State, slot: Slot) -> Result<Admission, Refusal> {
        let Some((link, _)) = state.instances.get(&slot.instance).and_then(|member| member.running.as_ref())
        else {
            state.scheduler.exited(slot.instance, Instant::now());
            state.scheduler.release(slot, Work::Unfinished, Instant::now());
            return Err(Refusal::Moved);
        };
        let lease = Lease { queue: self.clone(), slot, work: Work::Unfinished };
        Ok(Admission { link: link.clone(), limits: state.scheduler.policy().into(), lease })
    }

    fn launch(
        self: &Arc<Self>,
        state: &mut State,
        id: InstanceId,
        running: Option<Instance>,
        permit: Option<Permit>,
    ) {
        self.enrol(state);
        let member = state.instances.entry(id).or_default();
        member.permit = permit;
        member.start = (running.is_none() && self.duty.is_owners()).then(Instant::now).map(|now| now..now);
        self.runtime.spawn(lifecycle::live(self.clone(), id, running, member.stop.clone()));
    }

    fn set_timer(self: &Arc<Self>, state: &mut State, now: Instant) {
        let Some(wanted) = state.scheduler.next_wake(now) else {
            if state.instances.is_empty() && state.wake_at.is_some() {
                // Lets the task end, and with it the last hold on a replaced version's secrets.
                self.wake_earlier.notify_one();
            }
            return;
        };
        match state.wake_at {
            Some(planned) if planned <= wanted => return,
            Some(_) => self.wake_earlier.notify_one(),
            None => drop(self.runtime.spawn(self.clone().keep_time())),
        }
        state.wake_at = Some(wanted);
    }

    async fn keep_time(self: Arc<Self>) {
        let mut wake_at = self.state.lock().wake_at;
        while let Some(deadline) = wake_at {
            if tokio::time::timeout_at(deadline.into(), self.wake_earlier.notified()).await.is_err() {
                let (computing, _) = self.count_computing(|it| it.worth_sampling(Instant::now()));
                self.split_cpu_share(computing);
                self.update(|scheduler, _| scheduler.observe_computing(computing));
            }
            let mut state = self.state.lock();
            state.wake_at = state.scheduler.next_wake(Instant::now());
            wake_at = state.wake_at;
        }
    }

    /// And how many were asked.
    fn count_computing(&self, sample: impl FnOnce(&Scheduler<Waiter>) -> Vec<InstanceId>) -> (u32, u32) {
        let state = self.state.lock();
        let members = sample(&state.scheduler);
        let process = |id| Some(state.instances.get(id)?.running.as_ref()?.1.clone());
        let processes: Vec<_> = members.iter().filter_map(process).collect();
        drop(state);
        (processes.iter().filter(|process| process.is_computing()).count() as u32, processes.len() as u32)
    }
}

/// Takes a request out of the line if its caller leaves.
struct InLine<'a> {
    queue: &'a Queue,
    place: Place,
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        self.queue.state.lock().scheduler.leave(self.place);
    }
}

impl Lease {
    /// The instance saw the request through, and may have said how long that took.
    pub fn finish(mut self, elapsed: Option<Duration>) {
        self.work = Work::Finished(elapsed);
    }

    pub fn departure(&self) -> Departure {
        let state = self.queue.state.lock();
        let member = state.instances.get(&self.slot.instance);
        Departure {
            at: Instant::now(),
            instance: member.and_then(|member| member.name.clone()),
            start: member.and_then(|member| member.start.clone()),
            is_relay: self.queue.duty == Duty::Relay,
        }
    }

    pub fn abandon(&mut self) {
        self.queue.state.lock().scheduler.abandon(&mut self.slot, Instant::now());
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.queue.update(|scheduler, now| scheduler.release(self.slot, self.work, now));
    }
}
