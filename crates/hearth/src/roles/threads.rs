//! How the threads that pass a cluster's requests on are scheduled.
//!
//! A thread that wakes interrupts whatever has the core, which is quickest for one request. Under load it
//! means a switch for each, so a busy thread waits for its turn instead, and then finds many at once.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::runtime::Builder;

const WINDOW: Duration = Duration::from_millis(50);
/// The shares of a window at which a thread begins to count as busy, and at which it no longer does.
const BUSY: f64 = 0.2;
const CALM: f64 = 0.12;

thread_local!(static PACE: Cell<Pace> = Cell::new(Pace::new(Instant::now(), false)));

pub fn batch_when_busy(builder: &mut Builder) -> &mut Builder {
    builder.on_thread_unpark(|| PACE.set(Pace { woke: Instant::now(), ..PACE.get() })).on_thread_park(|| {
        let before = PACE.replace(PACE.get().asleep(Instant::now()));
        if before.is_busy != PACE.get().is_busy {
            // Where it is forbidden, only some speed is lost.
            _ = hearth_sandbox::set_batch_scheduling(!before.is_busy);
        }
    })
}

#[derive(Clone, Copy)]
struct Pace {
    window_began: Instant,
    woke: Instant,
    awake: Duration,
    is_busy: bool,
}

impl Pace {
    fn new(now: Instant, is_busy: bool) -> Self {
        Self { window_began: now, woke: now, awake: Duration::ZERO, is_busy }
    }

    fn asleep(self, now: Instant) -> Self {
        let (awake, window) = (self.awake + (now - self.woke), now - self.window_began);
        if window < WINDOW {
            return Self { awake, woke: now, ..self };
        }
        Self::new(now, awake.div_duration_f64(window) >= if self.is_busy { CALM } else { BUSY })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_busy_by_its_share_of_the_time_and_calm_after_one_long_sleep() {
        let (mut now, micros) = (Instant::now(), Duration::from_micros);
        let mut pace = Pace::new(now, false);
        for (asleep, awake, times, is_busy) in
            [(850, 150, 200, false), (700, 300, 200, true), (850, 150, 200, true), (900_000, 300, 1, false)]
        {
            for _ in 0..times {
                pace.woke = now + micros(asleep);
                now = pace.woke + micros(awake);
                pace = pace.asleep(now);
            }
            assert_eq!(pace.is_busy, is_busy, "{asleep} {awake}");
        }
    }
}
