//! Lengths of time, as Go writes them.

use std::time::Duration;

const NANOSECONDS_IN: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];

/// Unlike Go, refuses a negative one.
pub fn parse(text: &str) -> Result<Duration, String> {
    nanoseconds(text.strip_prefix('+').unwrap_or(text)).map(Duration::from_nanos).ok_or_else(|| {
        format!("{text:?} is not a length of time such as 90s or 1h30m; the largest unit is h")
    })
}

fn nanoseconds(mut rest: &str) -> Option<u64> {
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, scale) = NANOSECONDS_IN.iter().find(|(name, _)| *name == unit)?;
        total += number.parse::<f64>().ok()? * scale;
        if tail.is_empty() {
            return (total < i64::MAX as f64).then(|| total.round() as u64);
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up_in_any_order() {
        for (text, milliseconds) in [("0", 0), ("1h30m", 5_400_000), (".5s1m", 60_500), ("+2000µs", 2)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(milliseconds)), "{text}");
        }
        for text in ["", "5", "m", "1d", "1 m", "-1s", "1.2.3s", "1m5", "9999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
