use super::*;

const SECOND: Duration = Duration::from_secs(1);
const SLOW: Duration = Duration::from_millis(500);

fn autoscaled(capacity: f64) -> Policy {
    let rules = Autoscaling { capacity, utilization: 1.0, initial_instances: 0, ..Autoscaling::default() };
    Policy { autoscaling: Some(rules), requests_per_instance: u32::MAX, ..POLICY }
}

impl Rig {
    fn inheriting(count: usize, policy: Policy, duty: Duty) -> Self {
        let mut rig = Self::new(policy);
        rig.scheduler = rig.scheduler.on(Terms { duty, patience: SLOW }, rig.now);
        rig.starting = rig.scheduler.inherit(count, rig.now);
        rig.settle();
        rig.finish_starts(false);
        rig
    }

    fn run_with_other(&mut self, seconds: u32, concurrency: f64, busy: &[InstanceId]) -> usize {
        for _ in 0..seconds {
            self.scheduler.add_load("other".into(), concurrency, 1, busy.to_vec(), self.now);
            self.run(1);
        }
        self.scheduler.seats.len()
    }
}

#[test]
fn a_new_owner_keeps_what_it_finds_for_a_window() {
    let mut rig = Rig::inheriting(6, autoscaled(10.0), Duty::Scale);
    assert_eq!([rig.run(55), rig.run(30)], [6, 0]);
    assert!(rig.is_at_rest());
}

#[test]
fn a_new_owner_stops_what_is_beyond_the_maximum() {
    assert_eq!(Rig::inheriting(5, Policy { max_instances: 2, ..POLICY }, Duty::Scale).run(1), 2);
}

#[test]
fn the_autoscaler_sees_the_sum_of_all_gateways() {
    let mut rig = Rig::inheriting(1, autoscaled(10.0), Duty::Scale);
    (0..15).for_each(|_| _ = rig.arrive());
    assert_eq!(rig.run_with_other(200, 22.0, &[]), 4);
    rig.finish_requests();
    assert_eq!(rig.run(200), 0);
    assert!(rig.is_at_rest());
}

#[test]
fn an_instance_that_only_another_gateway_keeps_busy_is_the_one_that_stays() {
    for busy in 1..=6 {
        let mut rig = Rig::inheriting(6, autoscaled(10.0), Duty::Scale);
        rig.run_with_other(200, 1.0, &[busy]);
        assert_eq!(rig.scheduler.seats.keys().collect::<Vec<_>>(), [&busy]);
    }
}

#[test]
fn a_guest_tells_of_each_second_that_had_a_request_once() {
    let mut rig = Rig::inheriting(2, Policy { requests_per_instance: u32::MAX, ..POLICY }, Duty::Use);
    rig.advance(SECOND / 2);
    rig.arrive();
    rig.advance(SECOND / 2);
    assert_eq!(rig.scheduler.take_load(rig.now), Some((0.5, 1, vec![1])));
    rig.finish_requests();
    rig.advance(SECOND * 5);
    assert_eq!(rig.scheduler.take_load(rig.now), None);
}

#[test]
fn instances_that_kubernetes_counts_go_only_all_together() {
    let mut rig = Rig::inheriting(3, Policy { max_instances: 1, ..POLICY }, Duty::Wake);
    rig.arrive();
    assert_eq!(rig.run(200), 3);
    rig.finish_requests();
    assert_eq!(rig.run_with_other(200, 1.0, &[]), 3);
    assert_eq!([rig.run(110), rig.run(20)], [3, 0]);
}

#[test]
fn a_slow_start_needs_a_long_wait_and_is_given_up_when_that_ends() {
    let mut rig = Rig::inheriting(1, POLICY, Duty::Scale);
    (0..2).for_each(|_| _ = rig.arrive());
    rig.advance(SLOW);
    assert!(rig.starting.is_empty());
    rig.advance(SLOW);
    assert_eq!(rig.starting, [2]);
    (0..2).for_each(|_| rig.finish_requests());
    assert_eq!(rig.stopping, [2]);
}

#[test]
fn a_hand_over_hurries_no_request() {
    let mut rig = Rig::busy(POLICY, 1);
    rig.scheduler.hand_over();
    rig.settle();
    assert!(rig.winding_down.is_empty() && rig.stopping.is_empty());
}
