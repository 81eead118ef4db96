//! What to do next, given all that the scheduler has been told.

use std::time::{Duration, Instant};

use hearth_model::Failure;

use super::room::Places;
use super::scaling::{Demand, PATIENCE};
use super::{InstanceId, Phase, Scheduler, Slot};
use crate::terms::Duty;

/// How long a handler whose caller has gone may keep the last possible instance from others.
const ABANDONED_GRACE: Duration = Duration::from_secs(1);
/// How long a new instance waits for its first request, however short the idle timeout.
const MIN_IDLE: Duration = Duration::from_millis(10);
const MAX_TICK: Duration = Duration::from_millis(50);
const MAX_SAMPLED: usize = 32;

#[derive(Debug)]
pub enum Step<W> {
    Grant(W, Slot),
    Refuse(W, Refusal),
    Start(InstanceId),
    /// It gets no more requests, and is stopped once those that it has are brought to an end.
    WindDown(InstanceId),
    /// Nothing that anybody waits for is running there.
    Stop(InstanceId),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Another version serves now.
    Moved,
    QueueFull,
    TimedOut,
    /// It timed out while the machine had no place for another instance.
    NoRoom,
    CannotStart(Failure),
}

impl<W> Scheduler<W> {
    /// `take_place` asks the machine for one more instance's place. Each that it gives leads to a start.
    pub fn next_step(&mut self, now: Instant, take_place: &mut dyn FnMut() -> bool) -> Option<Step<W>> {
        let places = &mut Places { take: take_place, has_refused: false };
        self.measure(now);
        self.decide_if_due(now);
        if let Some(step) = self.step_for_waiting(places, now) {
            return Some(step);
        }
        if self.next_floor_start().is_some_and(|start| start <= now) && self.find_room(places, now) {
            return Some(Step::Start(self.reserve(now)));
        }
        self.room.claim.take_if(|_| !places.has_refused);
        if let Some((id, _)) = self.next_idle_expiry().filter(|(_, expiry)| *expiry <= now) {
            self.retire(id);
        }
        self.give_up_needless_start();
        self.to_stop.pop().map(Step::Stop).or_else(|| self.to_wind_down.pop().map(Step::WindDown))
    }

    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        if self.waiting.is_empty() {
            // A claim is answered by an offer, not by time.
            let start = self.next_floor_start().filter(|_| self.room.claim.is_none());
            let change = start.or_else(|| self.next_idle_expiry().map(|(_, expiry)| expiry));
            return change.into_iter().chain(self.autoscaled.as_ref().and_then(|it| it.next_decision)).min();
        }
        Some(now + ((now - self.last_finish) / 4).clamp(PATIENCE, MAX_TICK))
    }

    /// The instances to ask whether they are computing, if the answer could change a decision.
    pub fn worth_sampling(&self, now: Instant) -> Vec<InstanceId> {
        let demand = self.demand(now);
        if demand.waiting == 0 || demand.headroom == 0 || !demand.seems_slow() {
            return Vec::new();
        }
        self.sample_of_busy()
    }

    pub fn sample_of_busy(&self) -> Vec<InstanceId> {
        let busy = self.seats.iter().filter(|(_, seat)| seat.in_flight > 0);
        busy.map(|(id, _)| *id).take(MAX_SAMPLED.max(self.cores as usize)).collect()
    }

    pub fn observe_computing(&mut self, instances: u32) {
        self.saturated = instances >= self.cores;
    }

    fn step_for_waiting(&mut self, places: &mut Places, now: Instant) -> Option<Step<W>> {
        let arrived = self.waiting.first_key_value()?.0.arrived;
        if self.closed {
            return self.refuse_first(Refusal::Moved);
        }
        if let Some(slot) = self.take(now) {
            return Some(Step::Grant(self.waiting.pop_first()?.1, slot));
        }
        if now - arrived >= self.policy.queue_timeout {
            return self.refuse_first(if self.lacks_room() { Refusal::NoRoom } else { Refusal::TimedOut });
        }
        let demand = self.demand(now);
        if let Some(backoff) = self.backoff.as_ref().filter(|backoff| now < backoff.until) {
            let hopeless = demand.serving + demand.starting == 0;
            let failure = hopeless.then(|| backoff.failure.clone())?;
            return self.refuse_first(Refusal::CannotStart(failure));
        }
        let is_due = demand.since_last_start >= self.crashes.pause(now);
        if demand.instances_to_start() > 0 && is_due && self.find_room(places, now) {
            let (id, live) = (self.reserve(now), self.live());
            self.autoscaled.iter_mut().for_each(|it| it.hold(live, now));
            return Some(Step::Start(id));
        }
        (demand.headroom == 0 || places.has_refused).then(|| self.evict_abandoned(now))?
    }

    fn refuse_first(&mut self, refusal: Refusal) -> Option<Step<W>> {
        Some(Step::Refuse(self.waiting.pop_first()?.1, refusal))
    }

    fn evict_abandoned(&mut self, now: Instant) -> Option<Step<W>> {
        let (id, seat) = self.seats.iter_mut().find(|(_, seat)| {
            let unwanted = seat.in_flight > 0 && seat.abandoned == seat.in_flight;
            unwanted && seat.phase != Phase::Stopping && now - seat.last_abandoned >= ABANDONED_GRACE
        })?;
        seat.phase = Phase::Stopping;
        Some(Step::Stop(*id))
    }

    fn demand(&self, now: Instant) -> Demand {
        let (mut serving, mut stalled, mut starting) = (0, 0, 0);
        for seat in self.seats.values() {
            serving += u32::from(seat.phase == Phase::Serving);
            stalled += u32::from(seat.phase == Phase::Stalled);
            starting += u32::from(matches!(seat.phase, Phase::Starting | Phase::Unready));
        }
        let one_at_a_time = self.serial || stalled > 0 || self.policy.single_use;
        Demand {
            waiting: self.waiting(),
            serving: serving + stalled,
            starting,
            headroom: self.headroom(),
            slots_per_instance: if one_at_a_time { 1 } else { self.policy.requests_per_instance },
            service_time: self.service_time.unwrap_or_default(),
            since_last_finish: if self.in_flight + stalled > 0 {
                now - self.last_finish
            } else {
                Duration::ZERO
            },
            since_last_start: now - self.last_start,
            patience: self.terms.patience,
            cores: self.cores,
            saturated: self.saturated,
            single_use: self.policy.single_use,
        }
    }

    fn next_idle_expiry(&self) -> Option<(InstanceId, Instant)> {
        let is_retained = self.idle.len() <= self.policy.retained_instances as usize;
        if is_retained || self.autoscaled.is_some() || !self.is_above_floor() {
            return None;
        }
        let id = *match self.terms.duty {
            Duty::Scale => self.idle.front()?,
            // All go or none, so the one that was used last decides.
            _ => self.idle.back().filter(|_| self.in_flight == 0 && self.policy.min_instances == 0)?,
        };
        let since = self.seats.get(&id)?.last_progress;
        Some((id, since.checked_add(self.policy.idle_timeout.max(MIN_IDLE))?))
    }
}
