//! How often each caller may do something, by the generic cell rate algorithm: all that is kept of a
//! caller is the time at which its allowance is whole again.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// With `WAYS`, room for 131,072 callers in about 2 MiB.
const SETS: usize = 16 << 10;
const WAYS: usize = 8;

#[derive(Clone, Copy, Hash)]
pub struct Pace {
    pub interval: Duration,
    pub burst: u32,
}

/// A table of a fixed size. A newcomer to a full set replaces the caller who is closest to a whole
/// allowance, so a crowd neither shuts others out nor frees those who have used the most.
pub struct Allowances {
    sets: OnceLock<Box<[Mutex<[Slot; WAYS]>]>>,
    /// Its key is secret, so nobody can choose whose set to share.
    hasher: RandomState,
    began: Instant,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    caller: u64,
    /// In nanoseconds since `began`.
    whole_at: u64,
}

impl Default for Allowances {
    fn default() -> Self {
        Self { sets: OnceLock::new(), hasher: RandomState::new(), began: Instant::now() }
    }
}

impl Allowances {
    /// Takes one turn, or says how long it is until there is one.
    pub fn take(&self, caller: impl Hash, pace: Pace) -> Result<(), Duration> {
        let (caller, now) = (self.hasher.hash_one(caller), nanos(self.began.elapsed()));
        let sets = self.sets.get_or_init(|| (0..SETS).map(|_| Mutex::default()).collect());
        take_from(&mut sets[caller as usize % SETS].lock(), caller, pace, now)
    }

    /// What [`Self::take`] would say.
    pub fn peek(&self, caller: impl Hash, pace: Pace) -> Result<(), Duration> {
        let Some(sets) = self.sets.get() else { return Ok(()) };
        let (caller, now) = (self.hasher.hash_one(caller), nanos(self.began.elapsed()));
        let mut copy = *sets[caller as usize % SETS].lock();
        take_from(&mut copy, caller, pace, now)
    }
}

fn take_from(set: &mut [Slot; WAYS], caller: u64, pace: Pace, now: u64) -> Result<(), Duration> {
    let Some(slot) = set.iter_mut().min_by_key(|slot| (slot.caller != caller, slot.whole_at)) else {
        return Ok(());
    };
    let interval = nanos(pace.interval);
    let whole_at = if slot.caller == caller { slot.whole_at.max(now) } else { now }.saturating_add(interval);
    match (whole_at - now).saturating_sub(interval.saturating_mul(pace.burst.into())) {
        0 => *slot = Slot { caller, whole_at },
        too_early => return Err(Duration::from_nanos(too_early)),
    }
    Ok(())
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACE: Pace = Pace { interval: Duration::from_nanos(100), burst: 3 };

    #[test]
    fn a_burst_passes_and_then_one_for_each_interval_however_many_are_refused() {
        let mut set = Default::default();
        let mut passed = |now| (0..10).filter(|_| take_from(&mut set, 1, PACE, now).is_ok()).count();
        assert_eq!([0, 99, 100, 350, 100_000].map(&mut passed), [3, 0, 1, 2, 3]);
        assert_eq!(take_from(&mut set, 1, PACE, 100_030), Err(Duration::from_nanos(70)));
    }

    #[test]
    fn a_crowd_is_let_in_and_does_not_free_a_caller_who_has_used_all() {
        let mut set = Default::default();
        (0..3).for_each(|_| take_from(&mut set, 1, PACE, 0).unwrap());
        (2..1000).for_each(|caller| take_from(&mut set, caller, PACE, 0).unwrap());
        assert!(take_from(&mut set, 1, PACE, 0).is_err());
    }

    #[test]
    fn a_look_takes_nothing() {
        let (allowances, pace) =
            (Allowances::default(), Pace { interval: Duration::from_secs(3600), burst: 1 });
        allowances.take("other", pace).unwrap();
        assert_eq!([allowances.peek("a", pace), allowances.take("a", pace)], [Ok(()), Ok(())]);
        assert!(allowances.peek("a", pace).is_err());
    }
}
