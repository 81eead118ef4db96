//! Turns the comings and goings of requests into one reading per second.

use std::time::{Duration, Instant};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reading {
    pub began: Instant,
    /// Requests in progress, weighted by time.
    pub concurrency: f64,
    pub arrivals: u32,
}

impl Reading {
    fn empty(began: Instant) -> Self {
        Self { began, concurrency: 0.0, arrivals: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.arrivals == 0 && self.concurrency == 0.0
    }
}

pub(super) struct Meter {
    /// Of the second that has not ended yet.
    current: Reading,
    level: u32,
    counted_until: Instant,
}

impl Meter {
    pub fn new(now: Instant) -> Self {
        Self { current: Reading::empty(now), level: 0, counted_until: now }
    }

    /// Takes the seconds that have ended, one per call. Those more than `memory` ago may be left out.
    pub fn next_reading(&mut self, memory: Duration, now: Instant) -> Option<Reading> {
        let end = self.current.began + SECOND;
        if now < end {
            return None;
        }
        self.count_until(end);
        let skipped = Duration::from_secs((now - end).saturating_sub(memory).as_secs());
        self.counted_until = end + skipped;
        Some(std::mem::replace(&mut self.current, Reading::empty(self.counted_until)))
    }

    /// Only once every second that has ended is taken.
    pub fn set_level(&mut self, level: u32, now: Instant) {
        self.count_until(now);
        self.level = level;
    }

    pub fn count_arrivals(&mut self, count: u32) {
        self.current.arrivals = self.current.arrivals.saturating_add(count);
    }

    pub fn is_quiet(&self) -> bool {
        self.level == 0 && self.current.is_empty()
    }

    fn count_until(&mut self, moment: Instant) {
        let passed = moment.saturating_duration_since(self.counted_until);
        self.current.concurrency += f64::from(self.level) * passed.as_secs_f64();
        self.counted_until += passed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_counts_for_the_part_of_each_second_that_it_lasts() {
        let start = Instant::now();
        let mut meter = Meter::new(start);
        meter.count_arrivals(4);
        meter.set_level(4, start + SECOND / 2);
        let readings = std::iter::from_fn(|| meter.next_reading(SECOND * 60, start + SECOND * 5 / 2));
        assert_eq!(
            readings.map(|it| (it.concurrency, it.arrivals)).collect::<Vec<_>>(),
            [(2.0, 4), (4.0, 0)]
        );
    }

    #[test]
    fn a_long_silence_costs_no_more_than_is_remembered() {
        let start = Instant::now();
        let mut meter = Meter::new(start);
        assert_eq!(std::iter::from_fn(|| meter.next_reading(SECOND * 6, start + SECOND * 86_400)).count(), 7);
    }
}
