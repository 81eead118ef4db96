//! When the last instance of a workload may go.

use std::time::{Duration, Instant};

use hearth_model::Autoscaling;

pub(super) struct Activity {
    phase: Phase,
    /// Since when every request has gone through the queue, where it could wait for a new instance.
    queued_since: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Phase {
    Waking {
        since: Instant,
    },
    Active {
        since: Instant,
    },
    /// It still has one instance.
    Idle {
        since: Instant,
    },
    Asleep,
}

impl Activity {
    pub fn new(ready: u32, now: Instant) -> Self {
        Self {
            phase: if ready > 0 { Phase::Active { since: now } } else { Phase::Asleep },
            queued_since: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle { .. } | Phase::Asleep)
    }

    pub fn observe(&mut self, wanted: u32, ready: u32, is_queued: bool, now: Instant) {
        self.queued_since = is_queued.then(|| self.queued_since.unwrap_or(now));
        if wanted > 0 && self.is_idle() {
            self.phase = Phase::Waking { since: now };
        }
        if ready > 0 && matches!(self.phase, Phase::Waking { .. }) {
            self.phase = Phase::Active { since: now };
        }
    }

    /// For when the demand calls for none.
    pub fn keeps_last_instance(&mut self, rules: &Autoscaling, retention: Duration, now: Instant) -> bool {
        if !rules.scales_to_zero {
            return true;
        }
        let has_lasted = |since: Instant, period: Duration| now.duration_since(since) >= period;
        let is_safe = self.queued_since.is_some_and(|since| has_lasted(since, rules.zero_grace));
        self.phase = match self.phase {
            Phase::Waking { since } if has_lasted(since, rules.wake_timeout) => Phase::Asleep,
            Phase::Active { since } if has_lasted(since, rules.stable_window) => Phase::Idle { since: now },
            Phase::Idle { since } if is_safe && has_lasted(since, retention) => Phase::Asleep,
            phase => phase,
        };
        !matches!(self.phase, Phase::Asleep)
    }
}
