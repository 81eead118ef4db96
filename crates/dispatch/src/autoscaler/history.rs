//! What an autoscaler remembers of the recent past.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use hearth_model::Aggregation;

/// The weight that an exponential average leaves to all that is older than its window.
const NEGLIGIBLE_WEIGHT: f64 = 0.0001;
const MIN_NEWEST_WEIGHT: f64 = 0.2;

/// The demand in each second that has a sample.
pub(super) struct Samples {
    origin: Instant,
    /// By the seconds since `origin`, oldest first.
    buckets: VecDeque<(u64, f64)>,
}

impl Samples {
    pub fn new(origin: Instant) -> Self {
        Self { origin, buckets: VecDeque::new() }
    }

    /// Forgets what is older than `window`. A sample that comes late counts towards the newest second.
    pub fn add(&mut self, demand: f64, window: Duration, now: Instant) {
        let second = now.duration_since(self.origin).as_secs();
        match self.buckets.back_mut() {
            Some((newest, total)) if *newest >= second => *total += demand,
            _ => self.buckets.push_back((second, demand)),
        }
        let expired = self.buckets.partition_point(|(at, _)| at + buckets_in(window) <= second);
        self.buckets.drain(..expired);
    }

    pub fn average(&self, window: Duration, aggregation: Aggregation, now: Instant) -> Option<f64> {
        let (second, count) = (now.duration_since(self.origin).as_secs(), buckets_in(window));
        let by_age = self.buckets.iter().rev().map(|(at, demand)| (second.saturating_sub(*at), *demand));
        let within = by_age.take_while(|(age, _)| *age < count);
        let ((youngest, _), (oldest, _)) = (within.clone().next()?, within.clone().last()?);
        Some(match aggregation {
            // Only the seconds that the samples span count, so that a young series is not diluted.
            Aggregation::Linear => {
                let mean = within.map(|(_, demand)| demand).sum::<f64>() / (oldest - youngest + 1) as f64;
                // An error in the last digit would otherwise be rounded up to a whole instance.
                (mean * 1e6).round() / 1e6
            }
            Aggregation::Exponential => {
                let newest = (1.0 - NEGLIGIBLE_WEIGHT.powf(1.0 / count as f64)).max(MIN_NEWEST_WEIGHT);
                within.map(|(age, demand)| demand * newest * (1.0 - newest).powf(age as f64)).sum()
            }
        })
    }
}

fn buckets_in(window: Duration) -> u64 {
    (window.as_secs_f64().round() as u64).max(1)
}

/// The largest of the answers within a period.
#[derive(Default)]
pub(super) struct Peak {
    /// Oldest first, and each smaller than the one before.
    candidates: VecDeque<(Instant, u32)>,
}

impl Peak {
    pub fn including(&mut self, answer: u32, period: Duration, now: Instant) -> u32 {
        self.candidates.retain(|(at, earlier)| *earlier > answer && now.duration_since(*at) < period);
        self.candidates.push_back((now, answer));
        self.candidates.front().map_or(answer, |(_, peak)| *peak)
    }
}
