//! One target's history. A step in which nothing happened takes no room. Times are seconds since 1970.

use std::collections::VecDeque;
use std::time::SystemTime;

use hearth_model::{Histogram, Measures};

pub const FINE: Scale = Scale { step: 2, span: 300 };
pub const COARSE: Scale = Scale { step: 30, span: 3600 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scale {
    pub step: u64,
    pub span: u64,
}

/// What a target has counted so far, and its instances now.
#[derive(Default, PartialEq)]
pub struct Totals {
    pub began: Option<SystemTime>,
    pub latency: Histogram,
    pub errors: u64,
    pub cold_starts: u64,
    pub instances: u32,
}

#[derive(Default)]
pub struct Track {
    latest: Totals,
    fine: Points,
    coarse: Points,
}

/// Oldest first.
#[derive(Default)]
struct Points(VecDeque<Point>);

/// One step in which something happened.
#[derive(Clone)]
struct Point {
    end: u64,
    /// Requests by their bucket, for the few buckets that have any.
    latency: Box<[(u8, u32)]>,
    errors: u32,
    cold_starts: u32,
    /// At its beginning.
    instances: u32,
}

/// One step of an answer, to which any number of tracks are added.
#[derive(Clone, Default)]
pub struct Step {
    pub latency: Histogram,
    pub errors: u64,
    pub cold_starts: u64,
    pub instances: u64,
}

impl Scale {
    /// When the step ends that has the moment before `time`.
    pub fn end_of(self, time: u64) -> u64 {
        time.next_multiple_of(self.step)
    }
}

impl Totals {
    pub fn of(measures: Option<&Measures>, instances: u32) -> Self {
        let Some(measures) = measures else { return Self { instances, ..Self::default() } };
        let (latency, cold_starts) = (measures.latency.clone(), measures.cold_start.count());
        Self { began: Some(measures.began), latency, errors: measures.errors(), cold_starts, instances }
    }
}

impl Track {
    pub fn advance(&mut self, now: u64, totals: Totals) {
        // Another target has taken the name.
        if self.latest.began.is_some_and(|began| totals.began != Some(began)) {
            *self = Self::default();
        }
        if totals == self.latest {
            return;
        }
        let gain = |now: u64, before: u64| narrow(now.saturating_sub(before));
        let point = Point {
            end: now,
            latency: sparse(&totals.latency.since(&self.latest.latency)),
            errors: gain(totals.errors, self.latest.errors),
            cold_starts: gain(totals.cold_starts, self.latest.cold_starts),
            instances: self.latest.instances,
        };
        self.latest = totals;
        self.prune(now);
        self.coarse.add(Point { end: COARSE.end_of(now), ..point.clone() });
        self.fine.add(point);
    }

    pub fn prune(&mut self, now: u64) {
        for (points, Scale { step, span }) in [(&mut self.fine.0, FINE), (&mut self.coarse.0, COARSE)] {
            points.drain(..points.partition_point(|point| point.end + span + step <= now));
            if points.is_empty() {
                points.shrink_to_fit();
            }
        }
    }

    pub fn forget_past(&mut self) {
        (self.fine, self.coarse) = Default::default();
    }

    pub fn has_changed_since(&self, time: u64) -> bool {
        self.fine.0.back().is_some_and(|point| point.end > time)
    }

    /// `steps` end at `times`, which are `length` apart. Both are multiples of the scale's step.
    pub fn add_to(&self, scale: Scale, length: u64, times: &[u64], steps: &mut [Step]) {
        let points = if scale == FINE { &self.fine } else { &self.coarse };
        let mut points = points.0.iter().rev().peekable();
        let mut instances = self.latest.instances;
        if points.peek().is_none() && instances == 0 {
            return;
        }
        for (&end, step) in times.iter().zip(steps).rev() {
            while let Some(later) = points.next_if(|point| point.end > end) {
                instances = later.instances;
            }
            step.instances += u64::from(instances);
            while let Some(point) = points.next_if(|point| point.end + length > end) {
                point.add_latency_to(&mut step.latency);
                step.errors += u64::from(point.errors);
                step.cold_starts += u64::from(point.cold_starts);
                instances = point.instances;
            }
        }
    }
}

impl Points {
    fn add(&mut self, point: Point) {
        let Some(last) = self.0.back_mut().filter(|last| last.end == point.end) else {
            return self.0.push_back(point);
        };
        let mut latency = Histogram::default();
        [&*last, &point].iter().for_each(|part| part.add_latency_to(&mut latency));
        last.latency = sparse(&latency);
        last.errors = last.errors.saturating_add(point.errors);
        last.cold_starts = last.cold_starts.saturating_add(point.cold_starts);
    }
}

impl Point {
    fn add_latency_to(&self, histogram: &mut Histogram) {
        for &(bucket, count) in &self.latency {
            histogram.buckets[usize::from(bucket)] += u64::from(count);
        }
    }
}

fn sparse(histogram: &Histogram) -> Box<[(u8, u32)]> {
    (0..).zip(histogram.buckets.map(narrow)).filter(|(_, count)| *count > 0).collect()
}

fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
