//! Who gets a place, and whose instance goes to make one. No I/O, and time is passed in.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::{Duration, Instant};

/// What an instance is taken to need until it has started, and so can be measured.
pub const START_BYTES: u64 = 32 << 20;
/// An instance that has been idle for less is only between two requests.
pub const SETTLED: Duration = Duration::from_secs(1);
/// How long the workload with the most instances has to give one up, before others are troubled.
pub const LARGEST_FIRST: Duration = Duration::from_millis(100);
/// Where no workload has more than one instance, they take turns of this length.
pub const TURN: Duration = Duration::from_secs(1);

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It has no instance, and requests or a deployment wait.
    First,
    /// Requests wait for the instances that it has.
    More,
    /// Nothing waits, but a minimum or an autoscaler asks for more.
    Ahead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub need: Need,
    pub since: Instant,
}

/// One workload's part.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// Its instances, but for those that are stopping.
    pub held: u32,
    pub starting: u32,
    /// Evicted, and about to end.
    pub leaving: u32,
    pub claim: Option<Claim>,
    /// Of the instance that has been idle longest.
    pub idle_since: Option<Instant>,
    /// Of the oldest that is in service.
    pub serving_since: Option<Instant>,
    /// Whether one instance fewer would be less than its minimum.
    pub is_at_minimum: bool,
    pub is_owing: bool,
}

/// How near the instances are to the tightest bound on their memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// The bytes that are left before the kernel would kill one.
    pub room: u64,
    /// The part of that which is kept for running instances to grow into, and for first instances.
    pub reserve: u64,
}

impl Memory {
    pub const AMPLE: Self = Self { room: u64::MAX, reserve: 0 };

    pub fn is_short(self) -> bool {
        self.room < self.reserve
    }

    /// How many starts it can bear.
    pub fn starts_for(self, need: Need) -> u32 {
        let usable = if need == Need::First { self.room } else { self.room.saturating_sub(self.reserve) };
        u32::try_from(usable / START_BYTES).unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Supply {
    pub held: u32,
    pub max_instances: u32,
    pub memory: Memory,
}

/// Workloads are named by their index among the standings.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub grant: Vec<usize>,
    pub evict: Vec<usize>,
    /// Each gives up the next instance that falls idle. Those that are not named no longer have to.
    pub owing: Vec<usize>,
    pub drops_spares: bool,
    /// Until the next plan, starts need not ask while fewer places than this are held.
    pub ceiling: u32,
    /// The most urgent claim that goes on waiting.
    pub unmet: Option<Need>,
}

pub fn plan(standings: &[Standing], supply: Supply, now: Instant) -> Plan {
    let mut planner = Planner { standings, now, plan: Plan::default() };
    let mut claims: Vec<_> = planner.holders().filter_map(|(index, it)| Some((index, it.claim?))).collect();
    claims.sort_by_key(|(index, claim)| (claim.need, standings[*index].held, claim.since));

    let total = |count: fn(&Standing) -> u32| standings.iter().map(count).sum::<u32>();
    let (starting, leaving) = (total(|it| it.starting), total(|it| it.leaving));
    let most_for = |need| {
        let by_memory = supply.held.saturating_add(supply.memory.starts_for(need).saturating_sub(starting));
        // With none at all there is nothing to wait for, so one may always try.
        by_memory.max((need == Need::First).into()).min(supply.max_instances)
    };
    let (mut held, mut coming) = (supply.held, leaving);
    for (index, claim) in claims {
        if held < most_for(claim.need) {
            held += 1;
            planner.plan.grant.push(index);
            continue;
        }
        planner.plan.unmet.get_or_insert(claim.need);
        if coming > 0 {
            coming -= 1;
        } else if !planner.make_room(index, claim) {
            // The rest are no more urgent, so they would find nothing either.
            break;
        }
    }
    // One at a time, since only its end shows how much an instance frees.
    if supply.memory.is_short() && leaving == 0 && planner.plan.evict.is_empty() {
        let victim = planner.longest_idle(|it, idle| !it.is_at_minimum && idle >= SETTLED);
        planner.plan.evict.extend(victim);
        planner.plan.drops_spares = victim.is_none();
    }
    let ceiling = if planner.plan.unmet.is_some() { 0 } else { most_for(Need::More) };
    Plan { ceiling, ..planner.plan }
}

struct Planner<'a> {
    standings: &'a [Standing],
    now: Instant,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn holders(&self) -> impl Iterator<Item = (usize, &'a Standing)> + use<'a> {
        self.standings.iter().enumerate()
    }

    /// Returns whether an instance goes at once.
    fn make_room(&mut self, claimant: usize, Claim { need, since }: Claim) -> bool {
        let (own, waited) = (self.standings[claimant].held, self.now - since);
        let is_first = need == Need::First;
        // Even after giving one, it has no fewer than the claimant, so no instance goes back and forth.
        let is_over_share =
            |it: &Standing| need != Need::Ahead && it.held > own + 1 && (is_first || !it.is_at_minimum);
        let over_share = self.holders().filter(|(_, it)| is_over_share(it));
        let largest = over_share.min_by_key(|(_, it)| Reverse(it.held)).map(|(index, _)| index);
        let spares_the_rest = largest.is_some() && waited < LARGEST_FIRST;

        let mut victim =
            self.longest_idle(|it, idle| !it.is_at_minimum && (idle >= SETTLED || is_over_share(it)));
        if is_first && !spares_the_rest {
            victim = victim.or_else(|| self.longest_idle(|it, _| !it.is_at_minimum));
            victim = victim.or_else(|| self.longest_idle(|_, _| true));
        }
        if let Some(victim) = victim {
            self.plan.evict.push(victim);
            return true;
        }
        let has_had_its_turn = |it: &Standing| {
            is_first && waited >= TURN && it.serving_since.is_some_and(|since| self.now - since >= TURN)
        };
        let owes = |(index, it): &(usize, &Standing)| match spares_the_rest {
            true => Some(*index) == largest,
            false => is_over_share(it) || has_had_its_turn(it),
        };
        self.plan.owing = self.holders().filter(owes).map(|(index, _)| index).collect();
        false
    }

    fn longest_idle(&self, may_go: impl Fn(&Standing, Duration) -> bool) -> Option<usize> {
        let idle = self.holders().filter_map(|(index, it)| Some((it.idle_since?, index, it)));
        let candidates = idle
            .filter(|(since, index, it)| may_go(it, self.now - *since) && !self.plan.evict.contains(index));
        candidates.map(|(since, index, _)| (since, index)).min().map(|(_, index)| index)
    }
}
