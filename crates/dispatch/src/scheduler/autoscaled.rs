//! The instances of a policy that has `autoscaling`: feeds the autoscaler, and follows its decisions.

use std::time::{Duration, Instant};

use hearth_model::{Autoscaling, Demand, FleetState};

use super::meter::{Meter, Reading};
use super::{Scheduler, Seat};
use crate::autoscaler::{Autoscaler, Fleet, TICK};
use crate::terms::Duty;

/// A second that had a request counts as this much at least, so that no average rounds it away.
const SOME_DEMAND: f64 = 0.01;
/// An instance that was started for waiting requests stays until their wait has been measured.
const HOLD: Duration = TICK.saturating_mul(2);
/// More instances need not lower the memory of each, so that demand is bounded even with no maximum.
const MOST_PER_CORE_BY_MEMORY: u32 = 4;

pub(super) struct Autoscaled {
    scaler: Autoscaler,
    meter: Meter,
    /// Since the meter was last told.
    arrivals: u32,
    /// Of the newest sample. Decisions are made as of then, so that no window holds a part of a second.
    sampled: Instant,
    last_request: Option<Instant>,
    /// `None` while only a request could change the answer, so that an idle workload costs nothing.
    pub next_decision: Option<Instant>,
    pub desired: u32,
    held_until: Instant,
    is_active: bool,
    has_started: bool,
    /// Whether the fleet's state may differ from what was last reported.
    has_news: bool,
}

impl Autoscaled {
    pub fn new(now: Instant) -> Self {
        Self {
            scaler: Autoscaler::new(0, now),
            meter: Meter::new(now),
            arrivals: 0,
            sampled: now,
            last_request: None,
            next_decision: Some(now),
            desired: 0,
            held_until: now,
            is_active: false,
            has_started: false,
            has_news: false,
        }
    }

    pub fn decide_at_once(&mut self, now: Instant) {
        self.next_decision = Some(now);
    }

    /// For an instance that waiting requests have called for, ahead of any decision.
    pub fn hold(&mut self, instances: u32, now: Instant) {
        self.desired = self.desired.max(instances);
        self.held_until = now + HOLD;
        self.has_news = true;
    }

    /// For instances that others have started. Nothing is known of the demand that called for them.
    pub fn inherit(&mut self, instances: u32, rules: &Autoscaling, now: Instant) {
        if self.is_asleep() {
            (self.scaler, self.meter) = (Autoscaler::new(instances, now), Meter::new(now));
            self.add_sample(rules, 0.0, now);
            self.is_active = true;
        }
        self.hold(instances, now);
        self.decide_at_once(now);
    }

    fn is_asleep(&self) -> bool {
        self.desired == 0
    }

    /// CPU and memory count only then: what no request asked for would not be shared by another instance.
    fn is_in_use(&self, rules: &Autoscaling, now: Instant) -> bool {
        !self.is_asleep() && self.last_request.is_some_and(|last| now - last < rules.stable_window)
    }

    fn add_sample(&mut self, rules: &Autoscaling, demand: f64, time: Instant) {
        self.sampled = self.sampled.max(time);
        self.scaler.record(rules, demand, self.sampled);
    }

    fn record(&mut self, reading: Reading, rules: &Autoscaling, usage: impl Fn(fn(&Seat) -> u64) -> f64) {
        if !reading.is_empty() {
            self.last_request = Some(reading.began);
        }
        let is_in_use = self.is_in_use(rules, reading.began);
        let demand = match rules.demand {
            Demand::Concurrency => reading.concurrency,
            Demand::RequestsPerSecond => reading.arrivals.into(),
            Demand::CpuMillis if is_in_use => usage(|seat| seat.usage.cpu_millis),
            Demand::MemoryBytes if is_in_use => usage(|seat| seat.usage.memory_bytes),
            Demand::CpuMillis | Demand::MemoryBytes => 0.0,
        };
        let least = if reading.is_empty() { 0.0 } else { SOME_DEMAND };
        self.add_sample(rules, demand.max(least), reading.began);
    }
}

impl<W> Scheduler<W> {
    /// The state of the fleet, if it may have changed since the last call.
    pub fn fleet_news(&mut self) -> Option<FleetState> {
        let autoscaled = self.autoscaled.as_mut().filter(|it| it.has_news)?;
        autoscaled.has_news = false;
        let Autoscaled { desired, is_active, has_started, .. } = **autoscaled;
        let failure = self.backoff.as_ref().map(|backoff| backoff.failure.clone());
        let ready = self.ready();
        let desired = if self.terms.duty == Duty::Scale { desired } else { desired.max(ready) };
        Some(FleetState { ready, desired, is_active, has_started, failure, delay: None })
    }

    /// Whether a deployment waits for its initial instances.
    pub(super) fn awaits_first_start(&self) -> bool {
        self.autoscaled.as_ref().is_some_and(|it| !it.has_started)
    }

    pub(super) fn count_arrival(&mut self) {
        self.autoscaled.iter_mut().for_each(|it| it.arrivals += 1);
        self.tab.iter_mut().for_each(|it| it.arrivals += 1);
    }

    /// Call it whenever the number of requests may have changed.
    pub(super) fn measure(&mut self, now: Instant) {
        let level = self.in_flight + self.waiting();
        self.tab.iter_mut().for_each(|it| it.measure(level, now));
        let (Some(autoscaled), Some(rules)) = (&mut self.autoscaled, &self.policy.autoscaling) else {
            return;
        };
        if autoscaled.is_asleep() && autoscaled.next_decision.is_none() {
            // The silence is left out of the averages, or it would dilute a burst that follows it.
            autoscaled.meter = Meter::new(now);
        }
        let usage = |of: fn(&Seat) -> u64| self.seats.values().filter(|it| it.is_live()).map(of).sum::<u64>();
        while let Some(reading) = autoscaled.meter.next_reading(rules.stable_window, now) {
            autoscaled.record(self.others.added_to(reading), rules, |of| usage(of) as f64);
        }
        autoscaled.meter.set_level(level, now);
        autoscaled.meter.count_arrivals(std::mem::take(&mut autoscaled.arrivals));
        if level > 0 && autoscaled.is_asleep() {
            autoscaled.decide_at_once(now);
        } else if level > 0 || self.others.are_active(now) {
            autoscaled.next_decision.get_or_insert(now + TICK);
        }
    }

    pub(super) fn decide_if_due(&mut self, now: Instant) {
        let is_due = self.autoscaled.as_ref().and_then(|it| it.next_decision).is_some_and(|due| due <= now);
        if let Some(rules) = self.policy.autoscaling.as_ref().filter(|_| is_due) {
            let desired = self.decide(*rules, now);
            if desired == 0 || self.terms.duty == Duty::Scale {
                self.keep_only(desired, now);
            }
        }
    }

    fn decide(&mut self, mut rules: Autoscaling, now: Instant) -> u32 {
        let (ready, is_busy) = (self.ready(), self.in_flight + self.waiting() > 0);
        let is_busy = is_busy || self.others.are_active(now);
        let most = self.most_instances(&rules);
        let Some(it) = &mut self.autoscaled else { return 0 };
        // Traffic moves here once it has started, and must not all land on the first of its minimum.
        it.has_started |= rules.initial_instances == 0
            || ready >= rules.initial_instances.max(rules.min_instances).min(most);
        if it.has_started {
            rules.initial_instances = 0;
        }
        // Even with no route it is started once, which is the only way to learn whether it works.
        let is_routed = self.policy.is_routed || !(it.has_started || self.backoff.is_some());
        if it.is_asleep() {
            it.add_sample(&rules, if is_busy { SOME_DEMAND } else { 0.0 }, now);
        }
        // Every request goes through this queue, so nothing has to be rerouted before the last one goes.
        (rules.burst_capacity, rules.zero_grace) = (None, Duration::ZERO);
        let Some(decision) = it.scaler.decide(&rules, Fleet { ready, is_routed }, it.sampled) else {
            it.next_decision = Some(now + TICK);
            return it.desired;
        };
        let is_held = now < it.held_until || !self.waiting.is_empty();
        it.desired = decision.instances.max(if is_held { it.desired } else { is_busy.into() }).min(most);
        if !is_routed && !is_busy {
            (it.desired, it.scaler) = (0, Autoscaler::new(0, now));
        }
        it.is_active = decision.is_active && it.desired > 0;
        let fewest = if is_routed { rules.min_instances.max((!rules.scales_to_zero).into()) } else { 0 };
        let has_settled = it.desired <= fewest && (it.is_asleep() || !decision.is_panicking);
        let is_at_rest = has_settled && !is_busy && it.meter.is_quiet() && !it.is_in_use(&rules, now);
        it.next_decision = (!is_at_rest).then(|| now + TICK);
        it.has_news = true;
        it.desired
    }

    /// Those that serve nobody go first.
    fn keep_only(&mut self, count: u32, now: Instant) {
        let mut live: Vec<_> = self.seats.iter_mut().filter(|(_, seat)| seat.is_live()).collect();
        live.sort_by_key(|(id, seat)| {
            (seat.in_flight + self.others.using(**id, now), seat.is_ready(), seat.last_progress)
        });
        live.truncate(live.len().saturating_sub(count as usize));
        live.iter_mut().for_each(|(_, seat)| seat.is_surplus = true);
        let surplus: Vec<_> = live.into_iter().map(|(id, _)| *id).collect();
        surplus.into_iter().for_each(|id| self.retire(id));
    }

    pub(super) fn most_instances(&self, rules: &Autoscaling) -> u32 {
        let by_memory = self.cores.saturating_mul(MOST_PER_CORE_BY_MEMORY).max(rules.min_instances);
        let most = rules.max_instances.or((rules.demand == Demand::MemoryBytes).then_some(by_memory));
        most.unwrap_or(u32::MAX).min(self.policy.max_instances)
    }

    fn ready(&self) -> u32 {
        self.seats.values().filter(|seat| seat.is_ready()).count() as u32
    }

    /// An instance has come, gone, or changed its readiness.
    pub(super) fn note_fleet_change(&mut self, now: Instant) {
        let Some(autoscaled) = &mut self.autoscaled else { return };
        autoscaled.has_news = true;
        if !autoscaled.has_started {
            autoscaled.decide_at_once(now);
        }
    }
}
