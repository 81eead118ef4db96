//! The real schedulers, autoscalers, permits and warden, on a made-up clock, among instances and callers that
//! misbehave. It stands in for `queue`, `lifecycle` and the links, and keeps books of its own to judge by.
//!
//! `SIMULATION_SEED` and `SIMULATION_STEPS` choose the run. A step is one event. A run is a series of
//! episodes, each with the next seed, so the seed of a failure repeats it at once.

mod instances;
mod queues;
mod requests;
mod scenario;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::FutureExt;

use super::plan::{Need, TURN};
use super::{Capacity, Memory, Warden, warden};
use crate::scheduler::InstanceId;
use instances::Mishap;
use queues::{Order, Queue};
use requests::Request;
use scenario::Scenario;

const DEFAULT_STEPS: u64 = 1_000_000;
/// Once callers stop, all that they set off is over within this.
const QUIET: Duration = Duration::from_secs(150);

type QueueId = usize;
type RequestId = u64;

enum Event {
    Arrive {
        function: usize,
    },
    Cancel(RequestId),
    /// Counts only if the request is still on that try.
    Finish(RequestId, u32),
    TimeOut(RequestId, u32),
    Started(QueueId, InstanceId),
    StartFailed(QueueId, InstanceId),
    Befall(QueueId, InstanceId, Mishap),
    Exit(QueueId, InstanceId),
    RollOut {
        function: usize,
    },
    ChangePolicy {
        function: usize,
    },
    Wake(QueueId),
    Look,
    /// It arrives a moment after the look, as from another thread.
    Obey(QueueId, Order),
}

struct World<'a> {
    random: Rng,
    scenario: Scenario,
    now: Instant,
    callers_stop: Instant,
    events: BTreeMap<(Instant, u64), Event>,
    /// Tells apart events, requests and queues.
    serial: u64,
    capacity: &'a Arc<Capacity>,
    warden: Warden,
    next_look: Option<(Instant, u64)>,
    queues: BTreeMap<QueueId, Queue>,
    /// Each function's present queue.
    serving: Vec<QueueId>,
    requests: BTreeMap<RequestId, Request<'a>>,
    tally: &'a mut BTreeMap<&'static str, u64>,
}

impl World<'_> {
    fn after(&mut self, delay: Duration, event: Event) -> (Instant, u64) {
        self.serial += 1;
        self.events.insert((self.now + delay, self.serial), event);
        (self.now + delay, self.serial)
    }

    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    /// Returns the number of steps.
    fn run_until(&mut self, end: Instant) -> u64 {
        let mut steps = 0;
        while let Some(entry) = self.events.first_entry().filter(|entry| entry.key().0 <= end) {
            let ((at, _), event) = entry.remove_entry();
            (self.now, steps) = (at, steps + 1);
            self.handle(event);
            if self.capacity.changed.notified().now_or_never().is_some() {
                self.look_after(Duration::from_micros(50));
            }
        }
        self.now = end;
        steps
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Arrive { .. } | Event::RollOut { .. } | Event::ChangePolicy { .. }
                if self.now >= self.callers_stop => {}
            Event::Arrive { function } => self.arrive(function),
            Event::Cancel(request) => self.cancel(request),
            Event::Finish(request, attempt) => self.finish(request, attempt),
            Event::TimeOut(request, attempt) => self.time_out(request, attempt),
            Event::Started(queue, id) => self.started(queue, id),
            Event::StartFailed(queue, id) => self.start_failed(queue, id),
            Event::Befall(queue, id, mishap) => self.befall(queue, id, mishap),
            Event::Exit(queue, id) => self.exit(queue, id),
            Event::RollOut { function } => self.roll_out(function),
            Event::ChangePolicy { function } => self.change_policy(function),
            Event::Wake(queue) => self.wake(queue),
            Event::Look => self.look(),
            Event::Obey(queue, order) => self.obey(queue, order),
        }
    }

    fn look_after(&mut self, delay: Duration) {
        if self.next_look.is_none_or(|(planned, _)| self.now + delay < planned) {
            self.next_look.and_then(|planned| self.events.remove(&planned));
            self.next_look = Some(self.after(delay, Event::Look));
        }
    }

    fn look(&mut self) {
        let used = self.queues.values().flat_map(|it| it.instances.values()).map(|it| it.bytes).sum();
        let left = |bytes: u64| Memory { room: bytes.saturating_sub(used), reserve: bytes / 8 };
        let memory = self.scenario.memory_bytes.map_or(Memory::AMPLE, left);
        let plan = self.warden.look(memory, self.now);
        self.next_look = None;
        self.look_after(warden::pause_after(&plan, memory));
        let orders = self.queues.iter().flat_map(|(id, it)| it.take_orders().into_iter().map(|it| (*id, it)));
        let delay = Duration::from_micros(self.random.u64(..40));
        for (queue, order) in Vec::from_iter(orders) {
            self.after(delay, Event::Obey(queue, order));
        }
        if self.scenario.is_well_behaved {
            let firsts = self.queues.values().filter_map(|it| it.scheduler().claim());
            let longest = firsts.filter(|it| it.need == Need::First).map(|it| self.now - it.since).max();
            let round = TURN * 2 * self.serving.len() as u32;
            assert!(longest < Some(round), "a function has had no instance for {longest:?}");
        }
    }

    fn check_rest(&self) {
        assert!(self.requests.is_empty(), "{} requests were never answered", self.requests.len());
        for queue in self.queues.values() {
            let (policy, count) = (*queue.scheduler().policy(), queue.instances.len() as u32);
            assert!(count <= policy.min_instances.max(policy.retained_instances), "{count} instances stay");
        }
    }
}

fn run_episode(seed: u64, tally: &mut BTreeMap<&'static str, u64>) -> u64 {
    let (mut random, now) = (Rng::with_seed(seed), Instant::now());
    let scenario = Scenario::draw(&mut random);
    let (capacity, warden) = Capacity::new(scenario.bounds);
    let (events, queues, serving, requests) = Default::default();
    let (callers_stop, capacity, serial, next_look) = (now + scenario.length, &capacity, 0, None);
    let mut world = World {
        random,
        scenario,
        now,
        callers_stop,
        events,
        serial,
        capacity,
        warden,
        next_look,
        queues,
        serving,
        requests,
        tally,
    };
    world.look();
    world.publish_all();
    let mut steps = world.run_until(callers_stop + QUIET);
    world.check_rest();
    world.remove_all();
    steps += world.run_until(world.now + QUIET);
    assert!(world.queues.is_empty(), "an instance has outlived its function");
    assert_eq!(capacity.held.load(SeqCst), 0, "places have leaked");
    assert!(capacity.try_take().is_some(), "an empty machine refuses a start");
    steps
}

#[test]
fn every_request_is_answered_once_and_no_limit_is_passed() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().expect(name));
    let (first, wanted) = (setting("SIMULATION_SEED", 0), setting("SIMULATION_STEPS", DEFAULT_STEPS));
    let (mut seed, mut steps, mut tally) = (first, 0, BTreeMap::new());
    while steps < wanted {
        let episode = std::panic::AssertUnwindSafe(|| run_episode(seed, &mut tally));
        steps += std::panic::catch_unwind(episode)
            .unwrap_or_else(|_| panic!("repeat this with SIMULATION_SEED={seed} SIMULATION_STEPS=1"));
        seed = seed.wrapping_add(1);
    }
    println!("{steps} steps in {} episodes: {tally:#?}", seed.wrapping_sub(first));
    if wanted >= DEFAULT_STEPS {
        for what in ["served", "cancelled", "no room", "queue full", "moved", "evicted", "died", "hung"] {
            assert!(tally.contains_key(what), "nothing was ever {what}, so the run shows too little");
        }
    }
}
