use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The upper bounds of all buckets but the last. A warm request falls among the first, and a cold pod among the last.
const BOUNDS_MICROS: [u64; 20] = [
    50,
    100,
    250,
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    30_000_000,
    60_000_000,
    300_000_000,
];

/// Durations, in buckets that are the same everywhere, so that any two can be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Histogram {
    /// Each counts only those above the bound before it.
    pub buckets: [u64; BOUNDS_MICROS.len() + 1],
    pub sum_micros: u64,
}

impl Histogram {
    pub fn bounds() -> impl Iterator<Item = Duration> {
        BOUNDS_MICROS.into_iter().map(Duration::from_micros)
    }

    pub fn record(&mut self, duration: Duration) {
        let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
        self.buckets[BOUNDS_MICROS.partition_point(|bound| *bound < micros)] += 1;
        self.sum_micros = self.sum_micros.saturating_add(micros);
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(own, more)| *own += more);
        self.sum_micros = self.sum_micros.saturating_add(other.sum_micros);
    }

    /// What has been recorded since it was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            buckets: std::array::from_fn(|index| self.buckets[index].saturating_sub(earlier.buckets[index])),
            sum_micros: self.sum_micros.saturating_sub(earlier.sum_micros),
        }
    }

    /// The duration that `share` of them stayed within. It is estimated as Prometheus does, so that the two agree.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let rank = share.clamp(0.0, 1.0) * self.count() as f64;
        let (mut lower, mut below) = (Duration::ZERO, 0.0);
        for (upper, count) in Self::bounds().zip(self.buckets.map(|count| count as f64)) {
            if count > 0.0 && below + count >= rank {
                return Some(lower + (upper - lower).mul_f64((rank - below) / count));
            }
            (lower, below) = (upper, below + count);
        }
        (self.count() > 0).then_some(lower)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(micros: &[u64]) -> Histogram {
        let mut histogram = Histogram::default();
        micros.iter().for_each(|it| histogram.record(Duration::from_micros(*it)));
        histogram
    }

    #[test]
    fn a_bound_belongs_to_its_own_bucket() {
        let histogram = of(&[0, 50, 51, u64::MAX]);
        assert_eq!((&histogram.buckets[..3], histogram.buckets.last()), (&[2, 1, 0][..], Some(&1)));
    }

    #[test]
    fn quantiles_are_interpolated_and_end_at_the_last_bound() {
        let histogram = of(&[600, 700, 20_000, 400_000_000]);
        assert_eq!(histogram.quantile(0.25), Some(Duration::from_micros(750)));
        assert_eq!(histogram.quantile(0.75), Some(Duration::from_millis(25)));
        assert_eq!(histogram.quantile(0.99), Some(Duration::from_secs(300)));
        assert_eq!(of(&[]).quantile(0.5), None);
    }
}
