//! The machine and the functions of one episode.

use std::time::Duration;

use fastrand::Rng;
use hearth_model::{Autoscaling, Demand, Policy};

use crate::capacity::Bounds;

pub struct Scenario {
    pub bounds: Bounds,
    pub memory_bytes: Option<u64>,
    pub length: Duration,
    /// Nothing fails or takes long, so no function may be kept from an instance for long either.
    pub is_well_behaved: bool,
    pub functions: Vec<Habits>,
}

/// Times are the most that is drawn, and chances are from 0 to 1.
#[derive(Clone, Copy)]
pub struct Habits {
    pub between_requests: Duration,
    pub work: Duration,
    pub start: Duration,
    pub stop: Duration,
    pub is_serial: bool,
    pub computes: bool,
    pub start_fails: f32,
    /// For each request.
    pub mishap: f32,
    pub cancel: f32,
}

impl Scenario {
    pub fn draw(random: &mut Rng) -> Self {
        let is_well_behaved = random.u8(..4) == 0;
        let is_tight = !is_well_behaved && random.u8(..3) == 0;
        Self {
            bounds: Bounds {
                instances: one_of(random, [1, 2, 4, 8, 40]),
                waiting: one_of(random, [8, 60, 500]),
            },
            memory_bytes: is_tight.then(|| random.u64(64..600) << 20),
            length: Duration::from_secs(if is_well_behaved { 14 } else { random.u64(1..10) }),
            is_well_behaved,
            functions: (0..random.usize(2..6)).map(|_| Habits::draw(random, is_well_behaved)).collect(),
        }
    }

    pub fn policy(&self, random: &mut Rng) -> Policy {
        let max_instances = one_of(random, [1, 3, 500]);
        let min_instances = one_of(random, [0, 0, 0, 1, 2]).min(max_instances);
        let rules = Autoscaling {
            demand: one_of(random, [Demand::Concurrency, Demand::RequestsPerSecond]),
            capacity: one_of(random, [1.0, 10.0]),
            min_instances,
            initial_instances: random.u32(..=min_instances.max(1)),
            stable_window: Duration::from_secs(6),
            wake_timeout: Duration::from_secs(20),
            ..Autoscaling::default()
        };
        let autoscaling = (random.u8(..3) == 0).then_some(rules);
        Policy {
            min_instances,
            max_instances,
            requests_per_instance: one_of(random, [1, 1, 4, 50]),
            single_use: autoscaling.is_none() && random.u8(..10) == 0,
            retained_instances: one_of(random, [0, 0, 1]),
            idle_timeout: millis(random, [0, 300, 5000]),
            start_timeout: Duration::from_secs(4),
            queue_timeout: if self.is_well_behaved {
                Duration::from_secs(20)
            } else {
                millis(random, [200, 3000])
            },
            request_timeout: millis(random, [1000, 4000]),
            stop_grace: millis(random, [0, 5000]),
            autoscaling,
            ..Policy::PLAIN
        }
    }
}

impl Habits {
    fn draw(random: &mut Rng, is_well_behaved: bool) -> Self {
        let good = Self {
            between_requests: millis(random, [15, 100, 3000]),
            work: millis(random, [1, 20, 150]),
            start: millis(random, [2, 100]),
            stop: millis(random, [2, 50]),
            is_serial: true,
            computes: random.u8(..4) == 0,
            start_fails: 0.0,
            mishap: 0.0,
            cancel: one_of(random, [0.0, 0.05, 0.5]),
        };
        if is_well_behaved {
            return good;
        }
        if random.u8(..6) == 0 {
            // Its instances hold requests whose callers have long gone beside ones that are still wanted.
            return Self { work: Duration::from_secs(4), is_serial: false, cancel: 0.4, ..good };
        }
        Self {
            work: millis(random, [1, 20, 150, 2000]),
            start: millis(random, [2, 100, 100, 6000]),
            stop: millis(random, [2, 50, 8000]),
            is_serial: random.bool(),
            start_fails: one_of(random, [0.0, 0.0, 0.2, 1.0]),
            mishap: one_of(random, [0.0, 0.02, 0.2, 1.0]),
            ..good
        }
    }
}

pub fn one_of<T: Copy, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    choices[random.usize(..N)]
}

pub fn up_to(random: &mut Rng, most: Duration) -> Duration {
    most.mul_f32(random.f32())
}

fn millis<const N: usize>(random: &mut Rng, choices: [u64; N]) -> Duration {
    Duration::from_millis(one_of(random, choices))
}
