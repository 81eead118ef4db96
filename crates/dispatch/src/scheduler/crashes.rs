//! Slows the starts of a workload whose instances die of every request. They would take the cores and the
//! pool that others need.

use std::time::{Duration, Instant};

/// So many in a row cost no pause.
const TOLERATED: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(10);

/// Those since a request last finished.
#[derive(Default)]
pub(super) struct Crashes {
    count: u32,
    last: Option<Instant>,
}

impl Crashes {
    pub fn add(&mut self, now: Instant) {
        (self.count, self.last) = (self.recent(now).saturating_add(1), Some(now));
    }

    pub fn forgive(&mut self) {
        self.count = 0;
    }

    /// From one start to the next.
    pub fn pause(&self, now: Instant) -> Duration {
        let Some(beyond) = self.recent(now).checked_sub(TOLERATED) else { return Duration::ZERO };
        hearth_model::backoff(beyond.saturating_add(1), FIRST_PAUSE, LONGEST_PAUSE)
    }

    fn recent(&self, now: Instant) -> u32 {
        if self.last.is_some_and(|last| now - last < FORGOTTEN_AFTER) { self.count } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_from_the_tenth_crash_and_ends_with_a_success_or_with_time() {
        let (mut crashes, now) = (Crashes::default(), Instant::now());
        let pauses = [(); 100].map(|()| {
            crashes.add(now);
            crashes.pause(now).as_millis()
        });
        assert_eq!((&pauses[8..12], pauses[99]), (&[0, 10, 20, 40][..], 500));
        assert_eq!(crashes.pause(now + FORGOTTEN_AFTER), Duration::ZERO);
        crashes.forgive();
        assert_eq!(crashes.pause(now), Duration::ZERO);
    }
}
