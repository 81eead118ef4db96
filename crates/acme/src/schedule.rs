//! When to order. Pure.

use std::time::Duration;

use jiff::Timestamp;

use crate::leaf::Leaf;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
/// No sleep is longer. Timers stand still during a suspend and know nothing of a clock that is set.
pub const LONGEST_SLEEP: Duration = MINUTE;
/// The longest that a CA's limits last.
const LONGEST_PAUSE: Duration = Duration::from_hours(7 * 24);

/// What is in a host's Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holding {
    Nothing,
    /// Somebody else made it, or has changed its certificate.
    Foreign(Option<Leaf>),
    Own {
        leaf: Leaf,
        directory: String,
    },
}

impl Holding {
    pub fn serves(&self, host: &str, now: Timestamp) -> bool {
        matches!(self, Self::Own { leaf, .. } | Self::Foreign(Some(leaf)) if leaf.serves(host, now))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Order,
    Rest(Duration),
    /// The Secret is of no use, and is not ours to replace.
    Blocked,
}

pub fn next_step(holding: &Holding, host: &str, ca: &str, now: Timestamp) -> Step {
    match holding {
        Holding::Foreign(_) if holding.serves(host, now) => Step::Rest(LONGEST_SLEEP),
        Holding::Foreign(_) => Step::Blocked,
        // One from another CA is replaced, or a trial with a staging CA would leave its mark for months.
        Holding::Own { leaf, directory } if directory == ca && leaf.covers(host) && now < leaf.due() => {
            Step::Rest(leaf.due().duration_since(now).unsigned_abs().min(LONGEST_SLEEP))
        }
        Holding::Own { .. } | Holding::Nothing => Step::Order,
    }
}

/// The wait after so many failures in a row. Let's Encrypt allows five failed validations of a host an hour,
/// and pauses one that goes on failing many times a day.
pub fn pause(failures: u32, asked: Option<Duration>) -> Duration {
    let own = match failures {
        ..=1 => Duration::from_secs(5),
        2 => Duration::from_secs(30),
        3 => 5 * MINUTE,
        4 => 15 * MINUTE,
        5..30 => HOUR,
        30.. => 6 * HOUR,
    };
    own.max(asked.unwrap_or_default()).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 24 * 3600;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn leaf(lifetime: i64) -> Leaf {
        Leaf { hosts: vec!["a.example".into()], not_before: at(0), not_after: at(lifetime) }
    }

    fn own(lifetime: i64) -> Holding {
        Holding::Own { leaf: leaf(lifetime), directory: "ca".into() }
    }

    #[test]
    fn renewal_comes_with_a_third_of_any_lifetime_left() {
        for lifetime in [90 * DAY, 6 * DAY, 9] {
            let step = |now| next_step(&own(lifetime), "a.example", "ca", at(now));
            assert_eq!(step(lifetime / 3 * 2 - 1), Step::Rest(Duration::from_secs(1)));
            assert_eq!(step(lifetime / 3 * 2), Step::Order);
        }
    }

    #[test]
    fn a_clock_that_jumps_is_noticed_within_a_minute_and_one_that_is_behind_orders_nothing() {
        let step = |now| next_step(&own(90 * DAY), "a.example", "ca", at(now));
        assert_eq!([step(0), step(-3650 * DAY)], [Step::Rest(MINUTE), Step::Rest(MINUTE)]);
        assert_eq!(step(400 * DAY), Step::Order);
    }

    #[test]
    fn another_host_or_another_ca_needs_a_new_certificate() {
        assert_eq!(next_step(&Holding::Nothing, "a.example", "ca", at(0)), Step::Order);
        assert_eq!(next_step(&own(DAY), "b.example", "ca", at(0)), Step::Order);
        assert_eq!(next_step(&own(DAY), "a.example", "other", at(0)), Step::Order);
    }

    #[test]
    fn a_foreign_secret_is_never_ordered_for() {
        let step = |leaf, now| next_step(&Holding::Foreign(leaf), "a.example", "ca", at(now));
        assert_eq!(step(Some(leaf(DAY)), DAY - 1), Step::Rest(MINUTE));
        assert_eq!([step(Some(leaf(DAY)), DAY + 1), step(None, 0)], [Step::Blocked, Step::Blocked]);
    }

    #[test]
    fn no_hour_has_over_five_tries_and_the_cas_own_word_is_heeded() {
        let pauses: Vec<_> = (1..100).map(|failures| pause(failures, None)).collect();
        assert!(pauses.windows(5).all(|five| five.iter().sum::<Duration>() > HOUR));
        assert_eq!(pause(1, Some(3 * HOUR)), 3 * HOUR);
        assert_eq!(pause(9, Some(MINUTE)), HOUR);
        assert_eq!(pause(u32::MAX, Some(Duration::MAX)), LONGEST_PAUSE);
    }
}
