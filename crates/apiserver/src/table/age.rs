//! How long ago something was, as Kubernetes writes it: two or three digits' worth.

use jiff::Timestamp;
use serde_json::Value;

type Unit = (i64, char);

const SECOND: Unit = (1, 's');
const MINUTE: Unit = (60, 'm');
const HOUR: Unit = (60 * MINUTE.0, 'h');
const DAY: Unit = (24 * HOUR.0, 'd');
const YEAR: Unit = (365 * DAY.0, 'y');

/// Below each bound: the unit, and that of the remainder if it is shown.
const SCALES: [(i64, Unit, Option<Unit>); 8] = [
    (2 * MINUTE.0, SECOND, None),
    (10 * MINUTE.0, MINUTE, Some(SECOND)),
    (3 * HOUR.0, MINUTE, None),
    (8 * HOUR.0, HOUR, Some(MINUTE)),
    (2 * DAY.0, HOUR, None),
    (8 * DAY.0, DAY, Some(HOUR)),
    (2 * YEAR.0, DAY, None),
    (8 * YEAR.0, YEAR, Some(DAY)),
];

pub fn age(time: &Value, now: Timestamp) -> String {
    let Some(time) = time.as_str().and_then(|time| time.parse::<Timestamp>().ok()) else {
        return "<unknown>".to_owned();
    };
    let seconds = (now.as_second() - time.as_second()).max(0);
    let scale = SCALES.into_iter().find(|(bound, ..)| seconds < *bound);
    let (_, (size, letter), finer) = scale.unwrap_or((0, YEAR, None));
    match finer.map(|(finer, letter)| (seconds % size / finer, letter)) {
        Some((rest @ 1.., finer)) => format!("{}{letter}{rest}{finer}", seconds / size),
        _ => format!("{}{letter}", seconds / size),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_gets_coarser_as_it_grows() {
        let after = |seconds| age(&"1970-01-01T00:00:00Z".into(), Timestamp::from_second(seconds).unwrap());
        let ages = [-5, 119, 120, 125, 601, 10_900, 100_000, 180_000, 900_000, 300_000_000].map(after);
        assert_eq!(ages, ["0s", "119s", "2m", "2m5s", "10m", "3h1m", "27h", "2d2h", "10d", "9y"]);
        assert_eq!(age(&Value::Null, Timestamp::UNIX_EPOCH), "<unknown>");
    }
}
