//! The tracks of all targets that have done anything, and the answers that they give. It has no clock of its own.

use std::collections::BTreeMap;

use hearth_model::{Glance, Histogram, ObjectRef, Overview, Series};

use super::track::{COARSE, FINE, Step, Totals, Track};

const OVERVIEW_STEP: u64 = 10;

pub struct History {
    tracks: BTreeMap<ObjectRef, Track>,
    /// When the latest step ended.
    now: u64,
    pruned: u64,
}

impl History {
    pub fn new(now: u64) -> Self {
        Self { tracks: BTreeMap::new(), now: now - now % FINE.step, pruned: now }
    }

    /// Ends a step. `news` has no totals for a target that has gone.
    pub fn advance(&mut self, now: u64, news: Vec<(ObjectRef, Option<Totals>)>) {
        // The machine's clock was set back.
        if now < self.now {
            self.tracks.values_mut().for_each(Track::forget_past);
        }
        self.now = now;
        for (name, totals) in news {
            match totals.filter(|totals| *totals != Totals::default() || self.tracks.contains_key(&name)) {
                Some(totals) => self.tracks.entry(name).or_default().advance(now, totals),
                None => _ = self.tracks.remove(&name),
            }
        }
        if now.abs_diff(self.pruned) >= FINE.span {
            self.pruned = now;
            self.tracks.values_mut().for_each(|track| track.prune(now));
        }
    }

    /// The chosen targets added up, over the whole steps of the last `window` seconds.
    pub fn series(&self, is_chosen: impl Fn(&ObjectRef) -> bool, window: u64) -> Series {
        let scale = if window <= FINE.span { FINE } else { COARSE };
        let times = times(self.now - self.now % scale.step, scale.step, window);
        let mut steps = vec![Step::default(); times.len()];
        for (_, track) in self.tracks.iter().filter(|(name, _)| is_chosen(name)) {
            track.add_to(scale, scale.step, &times, &mut steps);
        }
        let (rate, errors) = rates(&steps, scale.step);
        let latency = merged_latency(&steps);
        Series {
            step: scale.step,
            times,
            rate,
            errors,
            p50: steps.iter().map(|step| millis(&step.latency, 0.5)).collect(),
            p99: steps.iter().map(|step| millis(&step.latency, 0.99)).collect(),
            window_p50: millis(&latency, 0.5),
            window_p99: millis(&latency, 0.99),
            instances: steps.iter().map(|step| step.instances).collect(),
            cold_starts: steps.iter().map(|step| step.cold_starts).collect(),
        }
    }

    pub fn overview(&self) -> Overview {
        let times = times(self.now, OVERVIEW_STEP, FINE.span);
        let glance = |(name, track): (&ObjectRef, &Track)| {
            let mut steps = vec![Step::default(); times.len()];
            track.add_to(FINE, OVERVIEW_STEP, &times, &mut steps);
            let latency = merged_latency(&steps);
            let cold_starts = steps.iter().map(|step| step.cold_starts).sum();
            let (rate, errors) = rates(&steps, OVERVIEW_STEP);
            let (p50, p99) = (millis(&latency, 0.5), millis(&latency, 0.99));
            (p50.is_some() || cold_starts > 0).then(|| Glance {
                name: name.clone(),
                rate,
                errors,
                p50,
                p99,
                cold_starts,
            })
        };
        let start = self.now.saturating_sub(FINE.span);
        let recent = self.tracks.iter().filter(|(_, track)| track.has_changed_since(start));
        Overview { step: OVERVIEW_STEP, targets: recent.filter_map(glance).collect(), times }
    }
}

fn times(last: u64, step: u64, window: u64) -> Vec<u64> {
    (0..window.div_ceil(step)).rev().map(|ago| last.saturating_sub(ago * step)).collect()
}

/// Of requests and of errors.
fn rates(steps: &[Step], length: u64) -> (Vec<f64>, Vec<f64>) {
    let per_second = |count: u64| count as f64 / length as f64;
    steps.iter().map(|step| (per_second(step.latency.count()), per_second(step.errors))).unzip()
}

fn merged_latency(steps: &[Step]) -> Histogram {
    let mut latency = Histogram::default();
    steps.iter().for_each(|step| latency.add(&step.latency));
    latency
}

fn millis(latency: &Histogram, share: f64) -> Option<f64> {
    latency.quantile(share).map(|duration| duration.as_micros() as f64 / 1e3)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    const START: u64 = 1_800_000_000;

    fn name(name: &str) -> ObjectRef {
        ObjectRef::new("functions", "default", name)
    }

    fn totals(requests: u64, instances: u32) -> Totals {
        let mut latency = Histogram::default();
        (0..requests).for_each(|_| latency.record(Duration::from_millis(1)));
        Totals { began: Some(UNIX_EPOCH), latency, errors: requests / 2, cold_starts: 1, instances }
    }

    /// Each event is the seconds since `START`, a target and its totals.
    fn after<const N: usize>(events: [(u64, &str, Option<Totals>); N], now: u64) -> History {
        let mut history = History::new(START);
        for (time, target, totals) in events {
            history.advance(START + time, vec![(name(target), totals)]);
        }
        history.advance(START + now, Vec::new());
        history
    }

    #[test]
    fn quiet_steps_have_no_requests_and_keep_their_instances() {
        let events =
            [(4, "a", Some(totals(8, 1))), (8, "a", Some(totals(12, 3))), (8, "b", Some(totals(4, 1)))];
        let history = after(events, 10);
        let series = history.series(|it| *it == name("a"), 10);
        assert_eq!(series.times, [2, 4, 6, 8, 10].map(|time| START + time));
        assert_eq!((series.rate, series.errors), (vec![0., 4., 0., 2., 0.], vec![0., 2., 0., 1., 0.]));
        assert_eq!((series.instances, series.cold_starts), (vec![0, 1, 1, 3, 3], vec![0, 1, 0, 0, 0]));
        assert_eq!(series.p50, [None, Some(0.75), None, Some(0.75), None]);
        assert_eq!(history.series(|_| true, 4).instances, [4, 4]);
    }

    #[test]
    fn a_windows_quantiles_weigh_every_request_in_it_alike() {
        let mut slow = totals(0, 1);
        slow.latency.record(Duration::from_secs(15));
        let history = after([(2, "slow", Some(slow)), (8, "quick", Some(totals(4, 1)))], 10);
        let quantiles = |window| {
            let series = history.series(|_| true, window);
            [series.window_p50, series.window_p99].map(|millis| millis.map(f64::round))
        };
        assert_eq!(quantiles(10), [Some(1.), Some(29_000.)]);
        assert_eq!(quantiles(4), [Some(1.), Some(1.)]);
        assert_eq!(quantiles(2), [None, None]);
    }

    #[test]
    fn long_steps_outlast_short_ones_and_show_only_when_whole() {
        let events =
            [(2, "a", Some(totals(30, 1))), (30, "a", Some(totals(90, 2))), (3602, "a", Some(totals(95, 0)))];
        let mut history = after(events, 3604);
        let hour = history.series(|_| true, 3600);
        assert_eq!((hour.times[0], hour.rate[0], hour.rate.iter().sum()), (START + 30, 3., 3.));
        assert_eq!(hour.instances, [2; 120]);
        assert_eq!(history.overview().targets[0].rate.last(), Some(&0.5));
        history.advance(START + 3902, Vec::new());
        assert_eq!(history.overview().targets, []);
    }

    #[test]
    fn nothing_is_inherited_from_a_namesake_or_from_the_future() {
        let requests = |history: History| history.series(|_| true, 300).rate.iter().sum::<f64>() * 2.;
        let busy = || (10, "a", Some(totals(50, 1)));
        let namesake = Totals { began: Some(UNIX_EPOCH + Duration::from_secs(1)), ..totals(3, 1) };
        assert_eq!(requests(after([busy(), (12, "a", None)], 14)), 0.);
        assert_eq!(requests(after([busy(), (12, "a", Some(namesake))], 14)), 3.);
        assert_eq!(requests(after([busy(), (4, "a", Some(totals(52, 1)))], 14)), 2.);
    }
}
