use hearth_model::{Autoscaling, Demand, FleetState};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn policy(rules: Autoscaling) -> Policy {
    Policy { autoscaling: Some(rules), requests_per_instance: u32::MAX, ..POLICY }
}

fn usual() -> Autoscaling {
    Autoscaling::default()
}

fn at_zero() -> Autoscaling {
    Autoscaling { initial_instances: 0, ..usual() }
}

impl Rig {
    /// Instances start and stop within a tenth of a second. Returns how many there are in the end.
    pub(super) fn run(&mut self, seconds: u32) -> usize {
        for _ in 0..seconds * 10 {
            self.settle();
            self.finish_starts(false);
            std::mem::take(&mut self.stopping).into_iter().for_each(|id| self.scheduler.exited(id, self.now));
            self.advance(SECOND / 10);
        }
        self.scheduler.seats.len()
    }

    fn fleet(&mut self) -> FleetState {
        self.scheduler.fleet_news().unwrap()
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.scheduler.next_wake(self.now).is_none()
    }
}

#[test]
fn the_initial_instances_start_unasked_and_go_after_a_window() {
    let mut rig = Rig::new(policy(Autoscaling { initial_instances: 3, ..usual() }));
    rig.settle();
    assert_eq!(rig.fleet(), FleetState { desired: 3, is_active: true, ..FleetState::default() });
    rig.finish_starts(false);
    assert!(rig.fleet().has_started);
    assert_eq!([rig.run(55), rig.run(12)], [1, 0]);
    assert_eq!(rig.fleet(), FleetState { has_started: true, ..FleetState::default() });
    assert!(rig.is_at_rest());
}

#[test]
fn a_request_at_zero_starts_one_instance_at_once_or_the_activation_scale() {
    for (activation_instances, capacity) in [(1, 1.0), (4, 100.0)] {
        let mut rig = Rig::new(policy(Autoscaling { activation_instances, capacity, ..at_zero() }));
        assert_eq!(rig.run(500), 0);
        rig.arrive();
        assert_eq!(rig.starting.len(), activation_instances as usize);
        rig.finish_starts(false);
        rig.finish_requests();
        assert_eq!([rig.run(55), rig.run(20)], [activation_instances as usize, 0]);
    }
}

#[test]
fn requests_in_progress_are_divided_by_the_target_up_to_the_maximum() {
    for (max_instances, expected) in [(None, 5), (Some(3), 3)] {
        let mut rig = Rig::new(policy(Autoscaling { capacity: 10.0, max_instances, ..at_zero() }));
        (0..30).for_each(|_| _ = rig.arrive());
        assert_eq!(rig.run(3), expected);
    }
}

#[test]
fn a_minimum_must_be_there_to_have_started_and_costs_no_wake_up_until_a_request_comes() {
    let mut rig = Rig::new(policy(Autoscaling { min_instances: 2, capacity: 1.0, ..usual() }));
    rig.settle();
    for has_started in [false, true] {
        rig.scheduler.started(rig.starting.remove(0), false, rig.now);
        rig.settle();
        assert_eq!(rig.fleet().has_started, has_started);
    }
    assert_eq!(rig.run(3), 2);
    assert!(rig.is_at_rest());
    rig.advance(SECOND * 86_400);
    assert!(rig.scheduler.try_take(rig.now).is_none());
    (0..7).for_each(|_| _ = rig.arrive());
    assert_eq!(rig.granted.len(), 7);
    assert_eq!(rig.run(9), 10);
    rig.finish_requests();
    assert_eq!(rig.run(200), 2);
    assert!(rig.is_at_rest());
}

#[test]
fn a_rate_of_requests_counts_however_short_they_are() {
    let rules =
        Autoscaling { demand: Demand::RequestsPerSecond, capacity: 10.0, utilization: 1.0, ..usual() };
    let mut rig = Rig::new(policy(rules));
    for _ in 0..20 {
        (0..35).for_each(|_| _ = rig.arrive());
        rig.finish_requests();
        rig.run(1);
    }
    assert_eq!(rig.fleet().desired, 4);
}

#[test]
fn waiting_requests_get_instances_before_the_next_decision_and_scale_down_keeps_the_busy_one() {
    let rules = Autoscaling { capacity: 1.0, utilization: 1.0, ..at_zero() };
    let mut rig = Rig::new(Policy { requests_per_instance: 1, ..policy(rules) });
    (0..6).for_each(|_| _ = rig.arrive());
    assert_eq!((rig.run(1), rig.granted.len()), (6, 6));
    let (_, open) = rig.granted.remove(2);
    rig.finish_requests();
    assert_eq!(rig.run(200), 1);
    assert!(rig.scheduler.seats.contains_key(&open.instance) && rig.winding_down.is_empty());
}

#[test]
fn with_no_route_left_the_instances_go_as_soon_as_their_requests_have_ended() {
    let routed = policy(Autoscaling { min_instances: 2, ..usual() });
    let mut rig = Rig::new(routed);
    rig.run(1);
    rig.arrive();
    rig.scheduler.set_policy(Policy { is_routed: false, ..routed }, rig.now);
    assert_eq!(rig.run(5), 1);
    rig.finish_requests();
    assert_eq!(rig.run(3), 0);
    assert!(rig.is_at_rest());
    rig.scheduler.set_policy(routed, rig.now);
    assert_eq!(rig.run(1), 2);
}

#[test]
fn a_start_that_fails_is_tried_again_only_while_a_route_leads_here() {
    for (is_routed, expected) in [(true, 30), (false, 1)] {
        let mut rig = Rig::new(Policy { is_routed, ..policy(usual()) });
        let mut tries = 0;
        for _ in 0..30 {
            rig.advance(SECOND * 61);
            while let Some(id) = rig.starting.pop() {
                rig.scheduler.start_failed(id, Reason::InstanceExited.into(), rig.now);
                tries += 1;
            }
        }
        assert_eq!((tries, rig.fleet().failure), (expected, Some(Reason::InstanceExited.into())));
    }
}

#[test]
fn an_unready_instance_gets_no_request_and_is_not_replaced() {
    let mut rig = Rig::new(policy(usual()));
    rig.run(1);
    rig.scheduler.set_ready(1, false, rig.now);
    rig.arrive();
    assert_eq!((rig.run(20), rig.granted.len(), rig.fleet().ready), (1, 0, 0));
    rig.scheduler.set_ready(1, true, rig.now);
    rig.settle();
    assert_eq!(rig.granted.len(), 1);
}

#[test]
fn use_of_cpu_or_memory_adds_instances_only_while_requests_come() {
    for (demand, expected) in [(Demand::CpuMillis, 3), (Demand::MemoryBytes, 8)] {
        let rules =
            Autoscaling { demand, capacity: 100.0, utilization: 1.0, scales_to_zero: false, ..usual() };
        let mut rig = Rig::new(policy(rules));
        let run = |rig: &mut Rig| {
            for _ in 0..200 {
                // The work is shared, but each instance needs more memory than its target.
                let usage = Usage { memory_bytes: 150, ..cpu(300 / rig.scheduler.live().max(1) as u64) };
                (0..=rig.scheduler.next_id).for_each(|id| rig.scheduler.observe_usage(id, usage, rig.now));
                rig.run(2);
            }
            rig.run(1)
        };
        assert_eq!(run(&mut rig), 1);
        rig.arrive();
        assert_eq!(run(&mut rig), expected);
        rig.finish_requests();
        assert_eq!(run(&mut rig), 1);
    }
}
