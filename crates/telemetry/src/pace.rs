//! How much of the request threads' time one function's output may take.

use std::time::{Duration, Instant};

/// 32 MiB a second.
const BYTE: Duration = Duration::from_nanos(30);
/// So that the lines of a busy function gather in its pipe, and many share one system call.
const READ: Duration = Duration::from_micros(500);
/// What a function that has been quiet may spend at once.
const ALLOWANCE: Duration = Duration::from_millis(100);
const MAX_DEBT: Duration = Duration::from_secs(1);

/// A leaky bucket, which all of a function's instances share.
#[derive(Default)]
pub struct Pace {
    paid_at: Option<Instant>,
}

impl Pace {
    pub fn count_bytes(&mut self, bytes: usize, now: Instant) {
        self.charge(BYTE * u32::try_from(bytes).unwrap_or(u32::MAX), now);
    }

    /// Returns how long to wait before the next.
    pub fn count_read(&mut self, now: Instant) -> Duration {
        self.charge(READ, now).saturating_sub(ALLOWANCE)
    }

    /// Pauses alone keep the debt far below this. Only reads that skip them bring it here.
    pub fn is_overdrawn(&self, now: Instant) -> bool {
        self.paid_at.is_some_and(|paid_at| paid_at > now + MAX_DEBT / 2)
    }

    fn charge(&mut self, cost: Duration, now: Instant) -> Duration {
        let owed = self.paid_at.map(|paid_at| paid_at.saturating_duration_since(now)).unwrap_or_default();
        let debt = (owed + cost).min(MAX_DEBT);
        self.paid_at = Some(now + debt);
        debt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_read_at_once_and_a_flood_at_a_bounded_rate() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        let (mut now, mut bytes, mut at_once) = (start, 0, 0);
        while now < start + Duration::from_secs(10) {
            pace.count_bytes(32 << 10, now);
            bytes += 32 << 10;
            now += pace.count_read(now);
            assert!(!pace.is_overdrawn(now));
            at_once = if now == start { bytes } else { at_once };
        }
        assert!(at_once >= 2 << 20 && (100 << 20..=320 << 20).contains(&bytes), "{at_once}, {bytes}");
        assert_eq!(pace.count_read(now + MAX_DEBT), Duration::ZERO);
        pace.count_bytes(32 << 20, now + MAX_DEBT);
        assert!(pace.is_overdrawn(now + MAX_DEBT));
    }
}
