//! Tells the operator of what does not arrive, but not so often as to fill the server's log.

use std::time::{Duration, Instant};

const QUIET: Duration = Duration::from_secs(60);

/// One kind of trouble.
#[derive(Default)]
pub struct Losses {
    untold: u64,
    last_told: Option<Instant>,
}

impl Losses {
    /// How many to tell of, if it is time to.
    pub fn add(&mut self, count: u64, now: Instant) -> Option<u64> {
        self.untold += count;
        let is_due = self.untold > 0 && self.last_told.is_none_or(|told| now - told >= QUIET);
        is_due.then(|| {
            self.last_told = Some(now);
            std::mem::take(&mut self.untold)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_told_at_once_and_the_rest_add_up() {
        let (mut losses, start) = (Losses::default(), Instant::now());
        let told = [(0, 0), (3, 1), (4, 2), (5, 60), (0, 61), (0, 200)]
            .map(|(count, second)| losses.add(count, start + Duration::from_secs(second)));
        assert_eq!(told, [None, Some(3), None, None, Some(9), None]);
    }
}
