//! This queue's side of a machine that has too few places: what it claims, and what it gives up.

use std::time::{Duration, Instant};

use super::{InstanceId, Phase, Scheduler, Seat};
use crate::capacity::plan::{Claim, Need, Standing};

const EVICTION_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Room {
    /// For as long as it would start an instance if it had a place.
    pub claim: Option<Claim>,
    pub is_owing: bool,
    /// While it owes one, the instance that gets no further requests, and so comes to fall idle.
    pub shunned: Option<InstanceId>,
}

/// The machine's places, during one search for a step.
pub(super) struct Places<'a> {
    pub take: &'a mut dyn FnMut() -> bool,
    pub has_refused: bool,
}

impl Seat {
    fn is_idle(&self) -> bool {
        self.in_flight == 0 && matches!(self.phase, Phase::Serving | Phase::Unready)
    }
}

impl<W> Scheduler<W> {
    pub fn claim(&self) -> Option<Claim> {
        self.room.claim
    }

    /// Whether requests wait for the machine's sake, rather than for the policy's.
    pub fn lacks_room(&self) -> bool {
        self.room.claim.is_some_and(|claim| claim.need != Need::Ahead)
    }

    /// `None` if it has nothing, wants nothing and owes nothing.
    pub fn standing(&self) -> Option<Standing> {
        let count = |is: fn(&Seat) -> bool| self.seats.values().filter(|seat| is(seat)).count() as u32;
        (self.has_instances() || self.room.claim.is_some() || self.room.is_owing).then(|| Standing {
            held: self.held(),
            starting: count(|seat| seat.phase == Phase::Starting),
            leaving: count(|seat| seat.is_evicted),
            claim: self.room.claim,
            idle_since: self.longest_idle().map(|(since, _)| since),
            serving_since: self.seats.values().find(|seat| seat.is_ready()).map(|seat| seat.born),
            is_at_minimum: self.live() <= self.minimum(),
            is_owing: self.room.is_owing,
        })
    }

    pub fn evict_idle(&mut self, now: Instant) {
        self.longest_idle().into_iter().for_each(|(_, id)| self.evict(id, now));
    }

    pub fn set_owing(&mut self, is_owing: bool) {
        let serving = || self.seats.iter().filter(|(_, seat)| seat.phase == Phase::Serving);
        // An only instance may hold a request that never ends, and must then go on taking others.
        let may_shun = is_owing && (self.serial || serving().count() > 1);
        let least_busy = serving().min_by_key(|(id, seat)| (Some(**id) != self.room.shunned, seat.in_flight));
        self.room.shunned = least_busy.filter(|_| may_shun).map(|(id, _)| *id);
        self.room.is_owing = is_owing;
    }

    pub fn is_evicted(&self, id: InstanceId) -> bool {
        self.seats.get(&id).is_some_and(|seat| seat.is_evicted)
    }

    /// From SIGTERM to SIGKILL. Requests wait for the place of one that is evicted.
    pub fn stop_grace(&self, id: InstanceId) -> Duration {
        let grace = self.policy.stop_grace;
        if self.is_evicted(id) { grace.min(EVICTION_GRACE) } else { grace }
    }

    /// Takes a place for one more instance, or else claims one.
    pub(super) fn find_room(&mut self, places: &mut Places, now: Instant) -> bool {
        if places.has_refused {
            return false;
        }
        if (places.take)() {
            self.room.claim = None;
            return true;
        }
        let need = match !self.waiting.is_empty() || self.awaits_first_start() {
            true if self.held() == 0 => Need::First,
            true => Need::More,
            false => Need::Ahead,
        };
        self.room.claim = self.room.claim.filter(|it| it.need == need).or(Some(Claim { need, since: now }));
        places.has_refused = true;
        false
    }

    /// For an instance that has just ended a request.
    pub(super) fn pay_if_owing(&mut self, id: InstanceId, now: Instant) {
        if self.room.is_owing && self.seats.get(&id).is_some_and(Seat::is_idle) {
            self.evict(id, now);
        }
    }

    fn evict(&mut self, id: InstanceId, now: Instant) {
        self.seats.entry(id).and_modify(|seat| seat.is_evicted = true);
        self.dismiss(id);
        self.set_owing(false);
        self.floor.rest_after_eviction(now);
    }

    fn held(&self) -> u32 {
        self.seats.values().filter(|seat| seat.phase != Phase::Stopping).count() as u32
    }

    fn longest_idle(&self) -> Option<(Instant, InstanceId)> {
        self.seats.iter().filter(|(_, seat)| seat.is_idle()).map(|(id, seat)| (seat.last_progress, *id)).min()
    }

    fn minimum(&self) -> u32 {
        match &self.policy.autoscaling {
            Some(rules) if self.awaits_first_start() => rules.min_instances.max(rules.initial_instances),
            Some(rules) if self.policy.is_routed => rules.min_instances,
            Some(_) => 0,
            None => self.policy.min_instances,
        }
    }
}
