//! Every decision about one workload's queue and instances. No I/O, and time is passed in.
//!
//! Report what happened through the methods here, then call [`Scheduler::next_step`] until it
//! returns nothing, and again at [`Scheduler::next_wake`].

mod autoscaled;
mod crashes;
mod floor;
mod meter;
mod plan;
mod room;
mod scaling;
mod shared;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use hearth_model::{Failure, Policy};

use autoscaled::Autoscaled;
use crashes::Crashes;
pub use floor::CPU_SAMPLE_INTERVAL;
use floor::Floor;
pub use plan::{Refusal, Step};
use room::Room;
pub use scaling::PATIENCE;
use shared::{Others, Tab};

use crate::terms::{Duty, Terms};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
const MAX_WAITING: usize = 10_000;
/// How many missed turns an instance may make up for.
const MAX_ARREARS: u64 = 256;

pub type InstanceId = u64;

/// A request's place in line. It keeps it if it has to queue again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub arrived: Instant,
    /// Tells apart requests that arrived at the same instant.
    pub serial: u64,
}

/// The right to send one request to one instance. It must be released exactly once.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub instance: InstanceId,
    granted: Instant,
    abandoned: bool,
}

/// What an instance did with a slot.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    Unfinished,
    /// With the time that it took by the instance's own clock, where that is known. Measured from here
    /// it would include hearth's own delays, so a busy machine would make every handler look slow.
    Finished(Option<Duration>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Starting,
    Serving,
    /// It has not picked up what it was sent, and gets nothing more until it does.
    Stalled,
    /// It says that it cannot serve for now. Another would probably say the same, so none replaces it.
    Unready,
    /// It finishes what it has and is then stopped.
    Retiring,
    Stopping,
}

/// What an instance used at its last sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Thousandths of a core.
    pub cpu_millis: u64,
    pub memory_bytes: u64,
}

struct Seat {
    phase: Phase,
    born: Instant,
    usage: Usage,
    /// Whether it is stopped for lack of demand.
    is_surplus: bool,
    /// Whether it is stopped to make room for others.
    is_evicted: bool,
    /// Whether another gateway started it.
    is_inherited: bool,
    /// The requests that it has had, and those that it is not to make up for.
    turns: u64,
    in_flight: u32,
    /// Requests in flight whose callers have gone.
    abandoned: u32,
    last_abandoned: Instant,
    /// When it last finished a request, or was handed one while idle.
    last_progress: Instant,
}

impl Seat {
    fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Serving | Phase::Stalled)
    }

    fn is_live(&self) -> bool {
        !matches!(self.phase, Phase::Retiring | Phase::Stopping)
    }
}

/// Starts have failed, and the next must wait.
struct Backoff {
    failure: Failure,
    delay: Duration,
    until: Instant,
}

/// `W` is whatever wakes a waiting request.
pub struct Scheduler<W> {
    policy: Policy,
    terms: Terms,
    cores: u32,
    waiting: BTreeMap<Place, W>,
    seats: BTreeMap<InstanceId, Seat>,
    /// Serving instances with nothing in flight, longest idle first. With an autoscaler, fewest turns first.
    idle: VecDeque<InstanceId>,
    most_turns: u64,
    to_stop: Vec<InstanceId>,
    to_wind_down: Vec<InstanceId>,
    next_id: InstanceId,
    in_flight: u32,
    serial: bool,
    service_time: Option<Duration>,
    last_finish: Instant,
    last_start: Instant,
    saturated: bool,
    backoff: Option<Backoff>,
    crashes: Crashes,
    floor: Floor,
    room: Room,
    /// For as long as the policy has `autoscaling`, and the queue is open.
    autoscaled: Option<Box<Autoscaled>>,
    /// Kept where another gateway scales by it.
    tab: Option<Box<Tab>>,
    others: Others,
    closed: bool,
}

impl<W> Scheduler<W> {
    pub fn new(policy: Policy, cores: u32, now: Instant) -> Self {
        Self {
            policy,
            terms: Terms::default(),
            cores,
            waiting: BTreeMap::new(),
            seats: BTreeMap::new(),
            idle: VecDeque::new(),
            most_turns: 0,
            to_stop: Vec::new(),
            to_wind_down: Vec::new(),
            next_id: 0,
            in_flight: 0,
            serial: true,
            service_time: None,
            last_finish: now,
            last_start: now,
            saturated: false,
            backoff: None,
            crashes: Crashes::default(),
            floor: Floor::new(now),
            room: Room::default(),
            autoscaled: policy.autoscaling.map(|_| Autoscaled::new(now).into()),
            tab: None,
            others: Others::default(),
            closed: false,
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn set_policy(&mut self, policy: Policy, now: Instant) {
        if policy.autoscaling.is_none() || self.closed {
            self.autoscaled = None;
        } else if policy != self.policy {
            self.autoscaled.get_or_insert_with(|| Autoscaled::new(now).into()).decide_at_once(now);
        }
        let now_single_use = policy.single_use && !self.policy.single_use;
        self.policy = policy;
        if self.terms.duty != Duty::Scale {
            return;
        }
        let kept = if now_single_use { 0 } else { policy.max_instances as usize };
        let serving = self.seats.iter().filter(|(_, seat)| seat.is_ready());
        let surplus: Vec<_> = serving.skip(kept).map(|(id, _)| *id).collect();
        surplus.into_iter().for_each(|id| self.retire(id));
    }

    /// Another version has taken over: waiting requests move there, and those in flight finish here.
    pub fn close(&mut self) {
        self.closed = true;
        self.autoscaled = None;
        let all: Vec<_> = self.seats.keys().copied().collect();
        all.into_iter().for_each(|id| self.retire(id));
    }

    pub fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub fn waiting(&self) -> u32 {
        self.waiting.len() as u32
    }

    pub fn busy_instances(&self) -> u32 {
        self.seats.values().filter(|seat| seat.in_flight > 0).count() as u32
    }

    pub fn has_instances(&self) -> bool {
        !self.seats.is_empty()
    }

    /// A slot without queueing, if one is free and nobody is ahead.
    pub fn try_take(&mut self, now: Instant) -> Option<Slot> {
        // An autoscaler at rest needs a wake-up planned, which only `next_wake` leads to.
        let is_at_rest = self.autoscaled.as_ref().is_some_and(|it| it.next_decision.is_none());
        let slot = (self.waiting.is_empty() && !is_at_rest).then(|| self.take(now))??;
        self.count_arrival();
        self.measure(now);
        Some(slot)
    }

    pub fn enqueue(&mut self, place: Place, waiter: W) -> Result<(), Refusal> {
        if self.waiting.len() >= MAX_WAITING {
            return Err(Refusal::QueueFull);
        }
        self.waiting.insert(place, waiter);
        self.count_arrival();
        Ok(())
    }

    pub fn leave(&mut self, place: Place) -> Option<W> {
        self.waiting.remove(&place)
    }

    /// The caller has gone, but the instance is still working on its request.
    pub fn abandon(&mut self, slot: &mut Slot, now: Instant) {
        if let Some(seat) = self.seats.get_mut(&slot.instance)
            && !std::mem::replace(&mut slot.abandoned, true)
        {
            seat.abandoned += 1;
            seat.last_abandoned = now;
        }
    }

    pub fn release(&mut self, slot: Slot, work: Work, now: Instant) {
        self.in_flight -= 1;
        let Some(seat) = self.seats.get_mut(&slot.instance) else { return };
        seat.in_flight -= 1;
        seat.abandoned -= u32::from(slot.abandoned);
        if let Work::Finished(elapsed) = work {
            let began = if self.serial { slot.granted.max(seat.last_progress) } else { slot.granted };
            self.service_time =
                Some(scaling::next_service_time(self.service_time, elapsed.unwrap_or(now - began)));
            self.last_finish = now;
            seat.last_progress = now;
            self.crashes.forgive();
        } else {
            // A request that it has handed back must find another.
            seat.turns = self.most_turns;
        }
        self.rest_if_empty(slot.instance, now);
        self.pay_if_owing(slot.instance, now);
    }

    /// Makes room for an instance that is about to exist.
    pub fn reserve(&mut self, now: Instant) -> InstanceId {
        self.next_id += 1;
        self.last_start = now;
        let seat = Seat {
            phase: Phase::Starting,
            born: now,
            usage: Usage::default(),
            is_surplus: false,
            is_evicted: false,
            is_inherited: false,
            turns: self.most_turns,
            in_flight: 0,
            abandoned: 0,
            last_abandoned: now,
            last_progress: now,
        };
        self.seats.insert(self.next_id, seat);
        self.next_id
    }

    pub fn started(&mut self, id: InstanceId, serial: bool, now: Instant) {
        self.serial = serial;
        self.backoff = None;
        self.resume_from(Phase::Starting, id, now);
        self.note_fleet_change(now);
    }

    pub fn start_failed(&mut self, id: InstanceId, failure: Failure, now: Instant) {
        self.exited(id, now);
        let delay = match &self.backoff {
            // Instances that were started together fail together, and that is one failure.
            Some(backoff) if now < backoff.until => backoff.delay,
            Some(backoff) => (backoff.delay * 2).min(MAX_BACKOFF),
            None => FIRST_BACKOFF,
        };
        self.backoff = Some(Backoff { failure, delay, until: now + delay });
    }

    pub fn stalled(&mut self, id: InstanceId) {
        if let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.phase == Phase::Serving) {
            seat.phase = Phase::Stalled;
            self.idle.retain(|idle| *idle != id);
        }
    }

    pub fn resumed(&mut self, id: InstanceId, now: Instant) {
        self.resume_from(Phase::Stalled, id, now);
    }

    pub fn set_ready(&mut self, id: InstanceId, is_ready: bool, now: Instant) {
        if is_ready {
            self.resume_from(Phase::Unready, id, now);
        } else if let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.is_ready()) {
            seat.phase = Phase::Unready;
            self.idle.retain(|idle| *idle != id);
        }
        self.note_fleet_change(now);
    }

    /// The instance gets no more requests.
    pub fn retire(&mut self, id: InstanceId) {
        let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.phase != Phase::Stopping) else { return };
        seat.phase = Phase::Retiring;
        self.idle.retain(|idle| *idle != id);
        if seat.in_flight == 0 {
            seat.phase = Phase::Stopping;
            self.to_stop.push(id);
        } else {
            self.to_wind_down.push(id);
        }
    }

    /// The instance has died or hung by itself.
    pub fn crashed(&mut self, id: InstanceId, now: Instant) {
        self.crashes.add(now);
        self.retire(id);
    }

    pub fn exited(&mut self, id: InstanceId, now: Instant) {
        if let Some(seat) = self.seats.remove(&id) {
            self.note_exit(&seat, now);
            self.note_fleet_change(now);
        }
        self.idle.retain(|idle| *idle != id);
    }

    fn resume_from(&mut self, phase: Phase, id: InstanceId, now: Instant) {
        if let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.phase == phase) {
            seat.phase = Phase::Serving;
            self.rest_if_empty(id, now);
        }
    }

    fn rest_if_empty(&mut self, id: InstanceId, now: Instant) {
        let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.in_flight == 0) else { return };
        match seat.phase {
            Phase::Serving => {
                seat.last_progress = now;
                seat.turns = seat.turns.max(self.most_turns.saturating_sub(MAX_ARREARS));
                let turns = |id: &InstanceId| self.seats.get(id).map(|seat| seat.turns);
                // In plain rotation a quicker instance is back in line sooner, and gets more than its share.
                let place = match self.autoscaled {
                    Some(_) => self.idle.partition_point(|other| turns(other) <= turns(&id)),
                    None => self.idle.len(),
                };
                self.idle.insert(place, id);
            }
            Phase::Retiring => self.retire(id),
            Phase::Starting | Phase::Stalled | Phase::Unready | Phase::Stopping => {}
        }
    }

    /// Prefers the instance that was used last, so that a surplus stays idle and times out. Where an
    /// autoscaler or another gateway says what is surplus, they take turns.
    fn take(&mut self, now: Instant) -> Option<Slot> {
        let take_turns = self.autoscaled.is_some() || self.terms.duty != Duty::Scale;
        let idle = if take_turns { self.idle.pop_front() } else { self.idle.pop_back() };
        let instance = idle.or_else(|| self.least_busy(now))?;
        let seat = self.seats.get_mut(&instance)?;
        if seat.in_flight == 0 {
            seat.last_progress = now;
        }
        if self.in_flight == 0 {
            self.last_finish = now;
        }
        if self.policy.single_use {
            seat.phase = Phase::Retiring;
        }
        seat.turns += 1;
        self.most_turns = self.most_turns.max(seat.turns);
        seat.in_flight += 1;
        self.in_flight += 1;
        Some(Slot { instance, granted: now, abandoned: false })
    }

    fn least_busy(&self, now: Instant) -> Option<InstanceId> {
        let limit = self.policy.requests_per_instance;
        let window = if self.serial { scaling::serial_window(self.service_time, limit) } else { limit };
        if window <= 1 {
            return None;
        }
        let is_moving = |seat: &Seat| !self.serial || now - seat.last_progress < scaling::PATIENCE;
        let has_room =
            |seat: &Seat| seat.phase == Phase::Serving && seat.in_flight < window && is_moving(seat);
        self.seats
            .iter()
            .filter(|(id, seat)| has_room(seat) && self.room.shunned != Some(**id))
            .min_by_key(|(_, seat)| seat.in_flight)
            .map(|(id, _)| *id)
    }
}
