//! When a probe is tried, and what its tries add up to. Pure.

use std::time::{Duration, Instant};

use hearth_model::{Check, Probe};

/// The pace of a probe with no period while it passes, and while it does not after it once has.
const CALM: Duration = Duration::from_secs(10);
const ALERT: Duration = Duration::from_secs(1);

/// While a container starts, the pause is this share of the time so far, and so is the time lost to it.
const PAUSE_DIVISOR: u32 = 16;
const SHORTEST_PAUSE: Duration = Duration::from_micros(150);
/// A command takes a core from the container that it waits for.
const SHORTEST_PAUSE_OF_COMMANDS: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Startup,
    Readiness,
    Liveness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passing,
    Failing,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    role: Role,
    probe: Probe,
    /// The end of the initial delay.
    begins: Instant,
    next_try: Option<Instant>,
    verdict: Option<Verdict>,
    /// Whether somebody still waits for it to pass for the first time.
    is_awaited: bool,
    /// In a row. One of the two is 0.
    successes: u32,
    failures: u32,
}

impl Schedule {
    pub fn new(role: Role, probe: &Probe, started: Instant) -> Self {
        let (verdict, delay) = match role {
            Role::Startup => (None, probe.initial_delay),
            Role::Readiness => (Some(Verdict::Failing), probe.initial_delay),
            // A try at the very start would fail, and the kubelet's first comes a period later too.
            Role::Liveness => (Some(Verdict::Passing), probe.initial_delay.max(probe.period.unwrap_or(CALM))),
        };
        let begins = started + delay;
        let (probe, is_awaited) = (probe.clone(), role != Role::Liveness);
        Self { role, probe, begins, next_try: Some(begins), verdict, is_awaited, successes: 0, failures: 0 }
    }

    /// `None` once there is nothing more to learn.
    pub fn next_try(&self) -> Option<Instant> {
        self.next_try
    }

    /// Takes in a try that ended at `now`, and gives the verdict if that has changed.
    pub fn record(&mut self, passed: bool, now: Instant) -> Option<Verdict> {
        (self.successes, self.failures) =
            if passed { (self.successes.saturating_add(1), 0) } else { (0, self.failures.saturating_add(1)) };
        let reached = if passed {
            (self.successes >= self.probe.success_threshold).then_some(Verdict::Passing)
        } else {
            self.has_failed_enough(now).then_some(Verdict::Failing)
        };
        let change = reached.filter(|verdict| self.verdict != Some(*verdict));
        self.verdict = reached.or(self.verdict);
        self.is_awaited &= reached != Some(Verdict::Passing);
        self.next_try = self.pause(now).map(|pause| now + pause);
        change
    }

    /// The quick tries of a start do not use up the threshold: that grants a period for each failure.
    fn has_failed_enough(&self, now: Instant) -> bool {
        let threshold = self.probe.failure_threshold.max(1);
        if self.is_awaited {
            let granted = self.probe.period.unwrap_or(CALM).saturating_mul(threshold);
            now.saturating_duration_since(self.begins) >= granted
        } else {
            self.failures >= threshold
        }
    }

    fn pause(&self, now: Instant) -> Option<Duration> {
        if self.role == Role::Startup && self.verdict.is_some() {
            return None;
        }
        let is_well = self.verdict == Some(Verdict::Passing) && self.failures == 0;
        match self.probe.period {
            Some(period) if self.is_awaited && self.successes == 0 => Some(self.quick_pause(now).min(period)),
            Some(period) => Some(period),
            None if self.is_awaited => Some(self.quick_pause(now)),
            None if !is_well => Some(ALERT),
            // A port that has closed is found out by the next request.
            None if self.role == Role::Readiness && matches!(self.probe.check, Check::Tcp { .. }) => None,
            None => Some(CALM),
        }
    }

    fn quick_pause(&self, now: Instant) -> Duration {
        let shortest = match self.probe.check {
            Check::Exec { .. } => SHORTEST_PAUSE_OF_COMMANDS,
            _ => SHORTEST_PAUSE,
        };
        (now.saturating_duration_since(self.begins) / PAUSE_DIVISOR).clamp(shortest, LONGEST_PAUSE)
    }
}
