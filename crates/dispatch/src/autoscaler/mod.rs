//! Decides how many instances a measured demand calls for, by averages over a long and a short window.
//! Pure: the caller measures, passes the time in, and carries the decision out.

mod activity;
mod history;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use activity::Activity;
use hearth_model::Autoscaling;
use history::{Peak, Samples};

/// How often to decide. A request that finds no instance calls for a decision at once.
pub const TICK: Duration = Duration::from_secs(2);

const MIN_TARGET: f64 = 0.01;

/// What a workload has now.
#[derive(Clone, Copy, Debug)]
pub struct Fleet {
    pub ready: u32,
    /// False once no route leads to it.
    pub is_routed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub instances: u32,
    pub is_panicking: bool,
    /// False from when it is found idle, which is before its last instance goes.
    pub is_active: bool,
    /// Whether the instances have too little to spare for requests to go straight to them.
    pub needs_queue: bool,
}

/// The average demand over each window.
#[derive(Clone, Copy)]
struct Load {
    stable: f64,
    burst: f64,
}

#[derive(Clone, Copy)]
struct Panic {
    renewed: Instant,
    instances: u32,
}

/// For one workload. Its rules are passed in each time, since they may change while it runs.
pub struct Autoscaler {
    samples: Samples,
    panic: Option<Panic>,
    recent: Peak,
    has_reached_initial: bool,
    activity: Activity,
}

impl Autoscaler {
    /// Instances that are there already are kept for a window, as nothing is known of their demand.
    pub fn new(ready: u32, now: Instant) -> Self {
        Self {
            samples: Samples::new(now),
            panic: (ready > 1).then_some(Panic { renewed: now, instances: ready }),
            recent: Peak::default(),
            has_reached_initial: ready > 0,
            activity: Activity::new(ready, now),
        }
    }

    /// Adds to the demand of this second. A second without demand needs a 0.
    pub fn record(&mut self, rules: &Autoscaling, demand: f64, now: Instant) {
        self.samples.add(demand, rules.stable_window, now);
    }

    /// `None` if nothing was recorded within the stable window.
    pub fn decide(&mut self, rules: &Autoscaling, fleet: Fleet, now: Instant) -> Option<Decision> {
        let average = |window| self.samples.average(window, rules.aggregation, now);
        let burst = average(rules.stable_window.mul_f64(rules.panic_window_share)).unwrap_or_default();
        let load = Load { stable: average(rules.stable_window)?, burst };
        Some(self.decide_for(load, rules, fleet, now))
    }

    fn decide_for(&mut self, load: Load, rules: &Autoscaling, fleet: Fleet, now: Instant) -> Decision {
        let mut instances = self.called_for(load, rules, fleet, now);
        if fleet.is_routed {
            instances = self.recent.including(instances, rules.scale_down_delay, now);
        }
        self.has_reached_initial |= fleet.ready >= rules.initial_instances;
        if fleet.is_routed {
            let initial = if self.has_reached_initial { 0 } else { rules.initial_instances };
            instances = instances.max(rules.min_instances).max(initial);
        }
        instances = instances.min(rules.max_instances.unwrap_or(u32::MAX));

        let spare = f64::from(fleet.ready) * rules.capacity - load.burst;
        let is_tight = rules.burst_capacity.is_none_or(|wanted| wanted > 0.0 && spare < wanted);
        let retention = if fleet.is_routed { rules.retention } else { Duration::ZERO };
        let needs_queue = is_tight || instances == 0 || fleet.ready == 0;
        self.activity.observe(instances, fleet.ready, needs_queue, now);
        if instances == 0 && self.activity.keeps_last_instance(rules, retention, now) {
            instances = 1;
        }
        Decision {
            instances,
            is_panicking: self.panic.is_some(),
            is_active: !self.activity.is_idle(),
            needs_queue,
        }
    }

    /// By the demand alone. During a panic the answer never falls.
    fn called_for(&mut self, load: Load, rules: &Autoscaling, fleet: Fleet, now: Instant) -> u32 {
        let target = (rules.capacity * rules.utilization).max(MIN_TARGET);
        let ready = f64::from(fleet.ready.max(1));
        let floor = if fleet.is_routed { (ready / rules.max_down_rate).floor() } else { 0.0 };
        let paced = |needed: f64| {
            let instances = needed.max(floor).min((ready * rules.max_up_rate).ceil()) as u32;
            if needed > 0.0 { instances.max(rules.activation_instances) } else { instances }
        };
        let (stable, burst) = ((load.stable / target).ceil(), (load.burst / target).ceil());
        if burst / ready >= rules.panic_threshold {
            self.panic.get_or_insert(Panic { renewed: now, instances: 0 }).renewed = now;
        }
        self.panic.take_if(|panic| now.duration_since(panic.renewed) > rules.stable_window);
        let Some(panic) = &mut self.panic else { return paced(stable) };
        panic.instances = panic.instances.max(paced(stable)).max(paced(burst));
        panic.instances
    }
}
