use hearth_model::{Aggregation, Demand};

use super::*;

/// A workload whose instances are ready by the tick after they were asked for.
struct Simulation {
    rules: Autoscaling,
    scaler: Autoscaler,
    fleet: Fleet,
    start: Instant,
}

impl Simulation {
    fn new(rules: Autoscaling, ready: u32) -> Self {
        let (start, fleet) = (Instant::now(), Fleet { ready, is_routed: true });
        Self { rules, scaler: Autoscaler::new(ready.min(1), start), fleet, start }
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn given(&mut self, second: u64, stable: f64, burst: f64) -> Decision {
        let now = self.at(second);
        let decision = self.scaler.decide_for(Load { stable, burst }, &self.rules, self.fleet, now);
        self.fleet.ready = decision.instances;
        decision
    }

    /// Each second at which the count changes, with the new count.
    fn run(&mut self, seconds: u64, demand: impl Fn(u64) -> f64) -> Vec<(u64, u32)> {
        let mut changes = Vec::new();
        for second in 0..seconds {
            let now = self.at(second);
            self.scaler.record(&self.rules, demand(second), now);
            if second.is_multiple_of(TICK.as_secs()) {
                let instances = self.scaler.decide(&self.rules, self.fleet, now).unwrap().instances;
                changes.extend((instances != self.fleet.ready).then_some((second, instances)));
                self.fleet.ready = instances;
            }
        }
        changes
    }
}

fn with_target(capacity: f64, utilization: f64) -> Autoscaling {
    Autoscaling { capacity, utilization, ..Autoscaling::default() }
}

#[test]
fn steady_demand_is_divided_by_the_target() {
    let decision = Simulation::new(Autoscaling::default(), 3).given(0, 250.0, 260.0);
    assert_eq!(decision, Decision { instances: 4, is_panicking: false, is_active: true, needs_queue: true });
}

#[test]
fn a_limit_on_concurrency_is_the_capacity() {
    assert_eq!(Simulation::new(with_target(10.0, 0.7), 4).given(0, 20.0, 21.0).instances, 3);
}

#[test]
fn one_request_at_a_concurrency_of_one_is_a_panic_unless_all_capacity_may_be_used() {
    for (utilization, expected) in [(0.7, (2, true)), (1.0, (1, false))] {
        let decision = Simulation::new(with_target(1.0, utilization), 1).given(0, 1.0, 1.0);
        assert_eq!((decision.instances, decision.is_panicking), expected);
    }
}

#[test]
fn a_panic_holds_its_count_for_a_window_after_the_burst() {
    let mut simulation = Simulation::new(with_target(10.0, 1.0), 2);
    assert_eq!(simulation.given(10, 18.0, 95.0).instances, 10);
    for second in (12..=70).step_by(2) {
        assert_eq!(simulation.given(second, 5.0, 5.0).instances, 10, "at {second}");
    }
    assert_eq!(simulation.given(72, 5.0, 5.0).instances, 5);
}

#[test]
fn without_demand_the_count_halves_unless_no_route_is_left() {
    for (is_routed, expected) in [(true, [10, 5, 2, 1, 1, 0]), (false, [1, 0, 0, 0, 0, 0])] {
        // With this much wanted to spare, requests have gone through the queue from the start.
        let mut simulation =
            Simulation::new(Autoscaling { burst_capacity: None, ..Autoscaling::default() }, 20);
        simulation.given(0, 1400.0, 1400.0);
        simulation.fleet.is_routed = is_routed;
        assert_eq!(
            [60, 62, 64, 66, 68, 70].map(|second| simulation.given(second, 0.0, 0.0).instances),
            expected
        );
    }
}

#[test]
fn the_maximum_caps_a_rate_of_requests() {
    let rules =
        Autoscaling { demand: Demand::RequestsPerSecond, max_instances: Some(9), ..with_target(150.0, 0.7) };
    let decision = Simulation::new(rules, 8).given(0, 1000.0, 1100.0);
    assert_eq!((decision.instances, decision.is_panicking), (9, false));
}

#[test]
fn a_delay_holds_back_each_step_down() {
    let rules = Autoscaling { scale_down_delay: Duration::from_secs(30), ..with_target(1.0, 1.0) };
    let mut simulation = Simulation::new(rules, 6);
    simulation.given(0, 6.0, 6.0);
    let counts =
        Vec::from_iter((2..=60).step_by(2).map(|second| simulation.given(second, 2.0, 2.0).instances));
    assert_eq!(counts, [vec![6; 14], vec![3; 15], vec![2]].concat());
}

#[test]
fn the_last_instance_outlasts_the_demand_by_a_window_and_the_grace_or_the_retention() {
    const END: u64 = 200;
    for (activation_instances, retention, expected) in [
        (4, 0, &[(0, 4), (END + 60, 2), (END + 62, 1), (END + 92, 0)][..]),
        (4, 300, &[(0, 4), (END + 60, 2), (END + 62, 1), (END + 364, 0)]),
        (1, 0, &[(0, 1), (END + 62, 0)]),
    ] {
        let rules = Autoscaling {
            activation_instances,
            retention: Duration::from_secs(retention),
            ..Autoscaling::default()
        };
        assert_eq!(Simulation::new(rules, 0).run(600, |second| f64::from(second <= END)), expected);
    }
}

#[test]
fn bounds_hold_without_any_demand() {
    let usual = Autoscaling::default;
    for (rules, expected) in [
        (Autoscaling { min_instances: 2, ..usual() }, &[(0, 2)][..]),
        (Autoscaling { initial_instances: 3, ..usual() }, &[(0, 3), (2, 1), (64, 0)]),
        (Autoscaling { initial_instances: 0, ..usual() }, &[]),
        (Autoscaling { scales_to_zero: false, ..usual() }, &[(0, 1)]),
    ] {
        assert_eq!(Simulation::new(rules, 0).run(200, |_| 0.0), expected);
    }
}

#[test]
fn a_wake_that_never_gets_ready_is_given_up() {
    let mut simulation = Simulation::new(Autoscaling { initial_instances: 0, ..Autoscaling::default() }, 0);
    simulation.given(0, 1.0, 1.0);
    for (second, expected) in [(628, 1), (630, 0), (632, 0)] {
        simulation.fleet.ready = 0;
        assert_eq!(simulation.given(second, 0.0, 0.0).instances, expected);
    }
}

#[test]
fn instances_that_are_found_running_are_kept_for_a_window() {
    let mut simulation = Simulation::new(Autoscaling::default(), 8);
    simulation.scaler = Autoscaler::new(8, simulation.start);
    assert_eq!(simulation.scaler.decide(&simulation.rules, simulation.fleet, simulation.start), None);
    assert_eq!(simulation.run(64, |_| 0.0), [(62, 4)]);
}

#[test]
fn an_average_covers_only_the_seconds_that_its_samples_span() {
    let (start, window) = (Instant::now(), Duration::from_secs(60));
    let at = |second| start + Duration::from_secs(second);
    let mut samples = Samples::new(start);
    for (second, demand) in [(0, 4.0), (0, 2.0), (2, 3.0)] {
        samples.add(demand, window, at(second));
    }
    let linear = |second| samples.average(window, Aggregation::Linear, at(second));
    assert_eq!([2, 59, 60, 62].map(linear), [Some(3.0), Some(3.0), Some(3.0), None]);
    assert_eq!(samples.average(Duration::ZERO, Aggregation::Linear, at(3)), None);
    let weighted = samples.average(window, Aggregation::Exponential, at(2)).unwrap();
    assert!((weighted - (3.0 * 0.2 + 6.0 * 0.2 * 0.8 * 0.8)).abs() < 1e-9, "{weighted}");
}
