//! When another instance would shorten the wait, and how many requests one may hold.

use std::time::Duration;

/// A wait that is not worth a new process.
pub const PATIENCE: Duration = Duration::from_millis(2);
/// A handler this quick gains nothing from more instances than there are cores.
const FAST: Duration = Duration::from_millis(1);
/// A silence that a busy machine can cause by itself, and so says nothing about the handler.
const HICCUP: Duration = Duration::from_millis(20);
/// With every core busy, one instance is still added this often while nothing finishes, so that
/// handlers that spin for ever cannot block the rest.
const STUCK: Duration = Duration::from_millis(500);
/// Each stretch of this many times the patience that a request takes allows one more start at a time.
/// A hiccup then costs one instance, and a handler that really waits gets many at once.
const EVIDENCE_PER_START: u32 = 2;
pub const MAX_STARTING: u32 = 32;

/// What is known about a queue that has requests waiting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub waiting: u32,
    /// Instances that take requests, or will again.
    pub serving: u32,
    pub starting: u32,
    /// How many more the policy allows.
    pub headroom: u32,
    /// The requests that an instance can be expected to run at once.
    pub slots_per_instance: u32,
    /// How long a request usually holds its slot.
    pub service_time: Duration,
    pub since_last_finish: Duration,
    pub since_last_start: Duration,
    /// A wait that is not worth a new instance.
    pub patience: Duration,
    pub cores: u32,
    /// Whether the instances already keep every core busy.
    pub saturated: bool,
    pub single_use: bool,
}

impl Demand {
    pub fn instances_to_start(&self) -> u32 {
        let needed = self.waiting.div_ceil(self.slots_per_instance.max(1)).saturating_sub(self.starting);
        let room = MAX_STARTING.saturating_sub(self.starting);
        needed.min(self.worth_starting()).min(room).min(self.headroom)
    }

    pub fn seems_slow(&self) -> bool {
        self.service_time >= FAST || self.since_last_finish >= HICCUP
    }

    /// The better guess at how long a request takes: the measured time, or longer if all are stuck.
    fn pace(&self) -> Duration {
        self.service_time.max(self.since_last_finish)
    }

    fn worth_starting(&self) -> u32 {
        let instances = self.serving + self.starting;
        if self.single_use {
            return u32::MAX;
        }
        if instances == 0 {
            return 1;
        }
        let slots = instances.saturating_mul(self.slots_per_instance.max(1));
        if self.pace().saturating_mul(self.waiting.div_ceil(slots)) <= self.patience {
            return 0;
        }
        if !self.seems_slow() && instances >= self.cores {
            return 0;
        }
        if self.saturated {
            return u32::from(self.since_last_finish.min(self.since_last_start) >= STUCK);
        }
        let at_once = self.pace().div_duration_f32(self.patience * EVIDENCE_PER_START) as u32;
        at_once.max(1).saturating_sub(self.starting)
    }
}

/// How many requests a worker that runs one at a time may be sent. Several per wake-up is much
/// faster, but only safe while the last of them would hardly wait.
pub fn serial_window(service_time: Option<Duration>, limit: u32) -> u32 {
    match service_time {
        Some(time) if time < FAST => (PATIENCE.div_duration_f32(time) as u32).clamp(1, limit.max(1)),
        _ => 1,
    }
}

/// A moving average that follows a real change within a few requests, but not one outlier.
pub fn next_service_time(current: Option<Duration>, sample: Duration) -> Duration {
    current.map_or(sample, |current| (current * 7 + sample.min(current * 4 + FAST)) / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    fn burst() -> Demand {
        let machine = Demand { cores: 2, patience: PATIENCE, ..Demand::default() };
        Demand { waiting: 200, headroom: 500, slots_per_instance: 1, ..machine }
    }

    #[test]
    fn a_cold_function_starts_one_instance_and_learns_from_it() {
        assert_eq!(burst().instances_to_start(), 1);
        assert_eq!(Demand { starting: 1, ..burst() }.instances_to_start(), 0);
    }

    #[test]
    fn a_fast_handler_stops_at_one_instance_per_core() {
        let fast = Demand { service_time: Duration::from_micros(100), ..burst() };
        assert_eq!(Demand { serving: 1, ..fast }.instances_to_start(), 1);
        assert_eq!(Demand { serving: 2, ..fast }.instances_to_start(), 0);
        assert_eq!(Demand { serving: 1, waiting: 3, ..fast }.instances_to_start(), 0);
    }

    #[test]
    fn a_handler_that_waits_gets_many_instances_but_no_more_than_needed_or_allowed() {
        let slow = Demand { serving: 4, since_last_finish: ms(300), ..burst() };
        assert_eq!(slow.instances_to_start(), MAX_STARTING);
        assert_eq!(Demand { waiting: 5, starting: 2, ..slow }.instances_to_start(), 3);
        assert_eq!(Demand { headroom: 1, ..slow }.instances_to_start(), 1);
        assert_eq!(Demand { slots_per_instance: 100, ..slow }.instances_to_start(), 2);
    }

    #[test]
    fn busy_cores_get_another_instance_only_when_nothing_finishes() {
        let busy = Demand { serving: 2, service_time: ms(50), saturated: true, ..burst() };
        assert_eq!(Demand { since_last_start: STUCK, ..busy }.instances_to_start(), 0);
        let stuck = Demand { since_last_start: STUCK, since_last_finish: STUCK, ..busy };
        assert_eq!(stuck.instances_to_start(), 1);
    }

    #[test]
    fn a_serial_worker_gets_several_requests_only_while_it_is_measured_fast() {
        assert_eq!(serial_window(None, 32), 1);
        assert_eq!(serial_window(Some(ms(5)), 32), 1);
        assert_eq!(serial_window(Some(Duration::from_micros(450)), 32), 4);
        assert_eq!(serial_window(Some(Duration::ZERO), 32), 32);
        assert_eq!(serial_window(Some(Duration::ZERO), 1), 1);
    }

    #[test]
    fn one_slow_request_does_not_make_a_handler_slow() {
        let fast = Duration::from_micros(50);
        assert!(next_service_time(Some(fast), ms(60_000)) < FAST);
        assert!((0..8).fold(fast, |time, _| next_service_time(Some(time), ms(100))) > FAST);
    }
}
