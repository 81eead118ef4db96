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
fn beyond_the_maximum_an_owner_stops_the_oldest() {
    let mut rig = Rig::inheriting(5, Policy { max_instances: 2, ..POLICY }, Duty::Scale);
    assert_eq!(rig.run(1), 2);
    rig.starting = rig.scheduler.inherit(1, rig.now);
    rig.run(1);
    assert_eq!(rig.scheduler.seats.keys().collect::<Vec<_>>(), [&5, &6]);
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

fn three_with_one_slot_each() -> Rig {
    let policy = Policy { requests_per_instance: 1, max_instances: 3, ..autoscaled(1.0) };
    Rig::inheriting(3, policy, Duty::Scale)
}

#[test]
fn closed_loop_clients_give_a_slower_instance_its_share() {
    let (mut rig, mut served) = (three_with_one_slot_each(), [0_u32; 3]);
    // Each client's next move, in ticks, and the slot that it has till then.
    let mut clients = [(0, None), (1, None), (2, None)];
    for round in 0..6000_u64 {
        let (due, held) = clients.iter_mut().min_by_key(|(due, _)| *due).unwrap();
        if let Some(slot) = held.take() {
            rig.scheduler.release(slot, Work::Finished(None), rig.now);
            *due += round * round % 23;
        } else {
            rig.arrive();
            let (_, slot) = rig.granted.pop().unwrap();
            served[slot.instance as usize - 1] += 1;
            *due += if slot.instance == 1 { 6 } else { 12 };
            *held = Some(slot);
        }
    }
    assert!(served.iter().all(|count| count.abs_diff(1000) < 30), "{served:?}");
}

#[test]
fn instances_that_hand_a_request_back_do_not_get_it_again_for_being_behind() {
    let mut rig = three_with_one_slot_each();
    let full = [(); 2].map(|()| rig.scheduler.try_take(rig.now).unwrap());
    for _ in 0..10 {
        rig.arrive();
        rig.finish_requests();
    }
    full.into_iter().for_each(|slot| rig.scheduler.release(slot, Work::Unfinished, rig.now));
    assert_eq!(rig.scheduler.try_take(rig.now).unwrap().instance, 3);
}
