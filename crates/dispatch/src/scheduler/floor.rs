//! Instances that exist whether or not a request waits: the policy's minimum, and what CPU use or the
//! autoscaler asks for.

use std::time::{Duration, Instant};

use super::scaling::MAX_STARTING;
use super::{InstanceId, Phase, Scheduler, Seat, Usage};

pub const CPU_SAMPLE_INTERVAL: Duration = Duration::from_secs(2);
/// Use may pass its target by this many percent before it calls for another instance.
const TOLERANCE: u64 = 10;
/// However short the idle timeout, a surplus in use must last this long before it is removed.
const MIN_SURPLUS: Duration = Duration::from_secs(10);
/// An instance that ends younger than this would probably do so again.
const YOUNG: Duration = Duration::from_secs(10);
const FIRST_RESTART: Duration = Duration::from_millis(100);
const LAST_RESTART: Duration = Duration::from_secs(60);
/// An instance that was evicted and came straight back would only push another out.
const REST_AFTER_EVICTION: Duration = Duration::from_secs(30);

pub(super) struct Floor {
    wanted_by_cpu: u32,
    /// When the instances in use were last all needed.
    last_needed: Instant,
    restart_delay: Duration,
    next_start: Instant,
}

impl Floor {
    pub fn new(now: Instant) -> Self {
        Self { wanted_by_cpu: 0, last_needed: now, restart_delay: Duration::ZERO, next_start: now }
    }

    pub fn rest_after_eviction(&mut self, now: Instant) {
        self.next_start = self.next_start.max(now + REST_AFTER_EVICTION);
    }
}

impl<W> Scheduler<W> {
    pub fn observe_usage(&mut self, id: InstanceId, usage: Usage, now: Instant) {
        let Some(seat) = self.seats.get_mut(&id) else { return };
        seat.usage = usage;
        let Some(target) = self.policy.cpu_target_millis.filter(|_| self.autoscaled.is_none()) else {
            return;
        };
        let live = self.live();
        let used = self.seats.values().filter(|seat| seat.is_live()).map(|seat| seat.usage.cpu_millis).sum();
        // Work that no request asked for would not be shared by another instance.
        let is_in_use = self.in_flight > 0 || now - self.last_finish < CPU_SAMPLE_INTERVAL;
        self.floor.wanted_by_cpu = if is_in_use { wanted_for(used, target, live) } else { 0 };
        self.shed_surplus(live, now);
    }

    /// Overlapping requests are spread over all instances, so a surplus would never become idle.
    fn shed_surplus(&mut self, live: u32, now: Instant) {
        let slots = if self.serial { 1 } else { self.policy.requests_per_instance };
        let rest_suffice = self.in_flight + self.waiting() <= live.saturating_sub(1).saturating_mul(slots);
        if live <= self.floor().max(1) || !rest_suffice {
            self.floor.last_needed = now;
        } else if now - self.floor.last_needed.max(self.last_start)
            >= self.policy.idle_timeout.max(MIN_SURPLUS)
        {
            let serving = self.seats.iter().filter(|(_, seat)| seat.phase == Phase::Serving);
            if let Some((&id, _)) = serving.min_by_key(|(_, seat)| seat.in_flight) {
                self.retire(id);
            }
        }
    }

    /// When to start an instance that no request waits for, if one is lacking.
    pub(super) fn next_floor_start(&self) -> Option<Instant> {
        if self.floor() == 0 || self.live() >= self.floor() {
            return None;
        }
        let starting = self.seats.values().filter(|seat| seat.phase == Phase::Starting).count();
        let has_room = self.headroom() > 0 && starting < MAX_STARTING as usize;
        has_room.then_some(self.floor.next_start)
    }

    pub(super) fn is_above_floor(&self) -> bool {
        self.floor() == 0 || self.live() > self.floor()
    }

    /// How many more the policy allows.
    pub(super) fn headroom(&self) -> u32 {
        let Some(rules) = &self.policy.autoscaling else {
            return self.policy.max_instances.saturating_sub(self.seats.len() as u32);
        };
        // One that is slow to stop must not keep its successor waiting.
        let has_left = |seat: &&Seat| seat.phase == Phase::Stopping;
        let staying = self.seats.len() - self.seats.values().filter(has_left).count();
        self.most_instances(rules).saturating_sub(staying as u32)
    }

    /// Keeps code that fails as soon as it runs from being started in a tight loop.
    pub(super) fn note_exit(&mut self, seat: &Seat, now: Instant) {
        let floor = &mut self.floor;
        if self.seats.is_empty() {
            floor.wanted_by_cpu = 0;
        }
        if seat.is_surplus {
            return;
        }
        if seat.phase != Phase::Starting && now - seat.born >= YOUNG {
            floor.restart_delay = Duration::ZERO;
        } else if now >= floor.next_start {
            floor.restart_delay = (floor.restart_delay * 2).clamp(FIRST_RESTART, LAST_RESTART);
            floor.next_start = now + floor.restart_delay;
        }
    }

    fn floor(&self) -> u32 {
        if let Some(autoscaled) = &self.autoscaled {
            return autoscaled.desired;
        }
        let by_cpu = if self.policy.cpu_target_millis.is_some() { self.floor.wanted_by_cpu } else { 0 };
        if self.closed { 0 } else { self.policy.min_instances.max(by_cpu).min(self.policy.max_instances) }
    }

    pub(super) fn live(&self) -> u32 {
        self.seats.values().filter(|seat| seat.is_live()).count() as u32
    }
}

/// How many instances would each use no more than `target`.
fn wanted_for(used: u64, target: u64, live: u32) -> u32 {
    let needed = u32::try_from(used.div_ceil(target.max(1))).unwrap_or(u32::MAX);
    let tolerated = target.saturating_mul(live.into()).saturating_mul(100 + TOLERANCE) / 100;
    // A tiny target must not turn one busy instance into hundreds before the next sample.
    needed.min(if used > tolerated { live.saturating_mul(2).max(live.saturating_add(4)) } else { live })
}
