//! Instances that other gateways have started, or use too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::meter::{Meter, Reading};
use super::{InstanceId, PATIENCE, Phase, Scheduler, Seat};
use crate::terms::{Duty, Terms};

/// How long another gateway's load stands. It tells of each second, but may be late.
const LOAD_LASTS: Duration = Duration::from_secs(2);

/// This queue's own load, for the one that scales.
pub(super) struct Tab {
    meter: Meter,
    /// Since the meter was last told.
    pub arrivals: u32,
    untold: Option<Reading>,
}

impl Tab {
    pub fn measure(&mut self, level: u32, now: Instant) {
        while let Some(reading) = self.meter.next_reading(Duration::ZERO, now) {
            self.untold = Some(reading).filter(|it| !it.is_empty()).or(self.untold);
        }
        self.meter.set_level(level, now);
        self.meter.count_arrivals(std::mem::take(&mut self.arrivals));
    }
}

/// The latest load of each other gateway.
#[derive(Default)]
pub(super) struct Others(Vec<Other>);

struct Other {
    name: Arc<str>,
    reading: Reading,
    busy: Vec<InstanceId>,
}

impl Others {
    pub fn are_active(&self, now: Instant) -> bool {
        self.standing(now).next().is_some()
    }

    /// How many of them have a request at this instance.
    pub fn using(&self, id: InstanceId, now: Instant) -> u32 {
        self.standing(now).filter(|other| other.busy.contains(&id)).count() as u32
    }

    pub fn added_to(&self, mut own: Reading) -> Reading {
        for other in self.standing(own.began + Duration::from_secs(1)) {
            own.concurrency += other.reading.concurrency;
            own.arrivals = own.arrivals.saturating_add(other.reading.arrivals);
        }
        own
    }

    fn standing(&self, now: Instant) -> impl Iterator<Item = &Other> {
        self.0.iter().filter(move |other| now < other.reading.began + LOAD_LASTS)
    }
}

impl Seat {
    fn is_awaited(&self) -> bool {
        self.phase == Phase::Starting && !self.is_inherited
    }
}

impl<W> Scheduler<W> {
    pub fn on(self, terms: Terms, now: Instant) -> Self {
        let tab = Tab { meter: Meter::new(now), arrivals: 0, untold: None };
        Self { terms, tab: (terms.duty == Duty::Use).then(|| tab.into()), ..self }
    }

    /// Makes room for instances that are running already. Beyond the maximum the oldest are stopped, so
    /// that a rolling update keeps its new pod.
    pub fn inherit(&mut self, count: usize, now: Instant) -> Vec<InstanceId> {
        let ids: Vec<_> = (0..count).map(|_| self.reserve(now)).collect();
        self.seats.values_mut().rev().take(count).for_each(|seat| seat.is_inherited = true);
        let rules = self.policy.autoscaling;
        let most = rules.map_or(self.policy.max_instances, |rules| self.most_instances(&rules));
        if self.terms.duty == Duty::Scale {
            let surplus = (self.live().saturating_sub(most) as usize).min(count);
            let running = self.seats.iter().filter(|(_, seat)| seat.is_live() && !seat.is_awaited());
            let oldest: Vec<_> = running.map(|(id, _)| *id).take(surplus).collect();
            oldest.into_iter().for_each(|id| self.dismiss(id));
        }
        let kept = self.live().min(most);
        if let Some((autoscaled, rules)) = self.autoscaled.as_mut().zip(rules).filter(|_| count > 0) {
            autoscaled.inherit(kept, &rules, now);
        }
        ids
    }

    /// Another queue takes over the same instances, so no request needs to be brought to an end.
    pub fn hand_over(&mut self) {
        self.close();
        self.to_wind_down.clear();
    }

    /// The mean concurrency and the arrivals of the last whole second, and the instances that are busy.
    pub fn take_load(&mut self, now: Instant) -> Option<(f64, u32, Vec<InstanceId>)> {
        let (level, tab) = (self.in_flight + self.waiting(), self.tab.as_mut()?);
        tab.measure(level, now);
        let reading = tab.untold.take()?;
        let busy = self.seats.iter().filter(|(_, seat)| seat.in_flight > 0).map(|(id, _)| *id);
        Some((reading.concurrency, reading.arrivals, busy.collect()))
    }

    pub fn add_load(
        &mut self,
        name: Arc<str>,
        concurrency: f64,
        arrivals: u32,
        busy: Vec<InstanceId>,
        now: Instant,
    ) {
        self.measure(now);
        self.others.0.retain(|other| other.name != name && now < other.reading.began + LOAD_LASTS);
        self.others.0.push(Other { name, reading: Reading { began: now, concurrency, arrivals }, busy });
        // The others use all instances in turn, so none is idle.
        self.seats.values_mut().for_each(|seat| seat.last_progress = now);
    }

    /// Where starts are slow, a burst is often over before those that it called for are.
    pub(super) fn give_up_needless_start(&mut self) {
        let is_slow = self.terms.patience > PATIENCE && self.terms.duty == Duty::Scale;
        if !is_slow || self.autoscaled.is_some() || self.idle.is_empty() {
            return;
        }
        if let Some((&id, _)) = self.seats.iter().rfind(|(_, seat)| seat.is_awaited())
            && self.is_above_floor()
        {
            self.dismiss(id);
        }
    }

    pub(super) fn dismiss(&mut self, id: InstanceId) {
        self.seats.entry(id).and_modify(|seat| seat.is_surplus = true);
        self.retire(id);
    }
}
