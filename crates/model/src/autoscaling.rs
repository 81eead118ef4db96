//! How many instances a measured demand calls for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Autoscaling {
    pub demand: Demand,
    /// How much of the demand one instance can bear.
    pub capacity: f64,
    /// The part of `capacity` to aim for, above 0 and up to 1.
    pub utilization: f64,
    pub aggregation: Aggregation,
    pub min_instances: u32,
    pub max_instances: Option<u32>,
    /// The minimum until that many have been ready once.
    pub initial_instances: u32,
    /// The minimum while there is any demand.
    pub activation_instances: u32,
    /// What the demand is averaged over, and how long a panic lasts.
    pub stable_window: Duration,
    /// The part of `stable_window` in which a burst is looked for.
    pub panic_window_share: f64,
    /// A panic starts when a burst calls for this many times the ready instances.
    pub panic_threshold: f64,
    /// By what factor one decision may multiply the ready instances.
    pub max_up_rate: f64,
    /// By what factor one decision may divide them.
    pub max_down_rate: f64,
    pub scale_down_delay: Duration,
    pub scales_to_zero: bool,
    /// How long the last instance stays after it was found to be idle.
    pub retention: Duration,
    /// How long requests must have gone through a queue before the last instance may go.
    pub zero_grace: Duration,
    /// How long a first instance that is not ready is waited for, once the demand has gone.
    pub wake_timeout: Duration,
    /// The spare capacity below which requests go through a queue. With `None` they always do.
    pub burst_capacity: Option<f64>,
}

/// What is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Demand {
    /// Requests in progress, those that wait included.
    Concurrency,
    RequestsPerSecond,
    /// Thousandths of a core that the instances use.
    CpuMillis,
    MemoryBytes,
}

/// How the seconds of a window make up its average.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregation {
    Linear,
    /// Recent seconds count for more.
    Exponential,
}

impl Default for Autoscaling {
    fn default() -> Self {
        Self {
            demand: Demand::Concurrency,
            capacity: 100.0,
            utilization: 0.7,
            aggregation: Aggregation::Linear,
            min_instances: 0,
            max_instances: None,
            initial_instances: 1,
            activation_instances: 1,
            stable_window: Duration::from_secs(60),
            panic_window_share: 0.1,
            panic_threshold: 2.0,
            max_up_rate: 1000.0,
            max_down_rate: 2.0,
            scale_down_delay: Duration::ZERO,
            scales_to_zero: true,
            retention: Duration::ZERO,
            zero_grace: Duration::from_secs(30),
            wake_timeout: Duration::from_secs(630),
            burst_capacity: Some(211.0),
        }
    }
}
