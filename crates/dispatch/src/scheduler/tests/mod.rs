mod autoscaled;
mod shared;

use std::collections::{HashMap, HashSet};

use hearth_model::{Autoscaling, Reason};

use super::*;

pub(crate) const POLICY: Policy = Policy::PLAIN;

fn cpu(cpu_millis: u64) -> Usage {
    Usage { cpu_millis, ..Usage::default() }
}

/// A scheduler with a clock that the test moves, and a record of its steps.
struct Rig {
    scheduler: Scheduler<u64>,
    now: Instant,
    arrivals: u64,
    granted: Vec<(u64, Slot)>,
    refused: Vec<(u64, Refusal)>,
    starting: Vec<InstanceId>,
    stopping: Vec<InstanceId>,
    winding_down: Vec<InstanceId>,
}

impl Rig {
    fn new(policy: Policy) -> Self {
        let now = Instant::now();
        let (granted, refused, starting, stopping) = Default::default();
        Self {
            scheduler: Scheduler::new(policy, 2, now),
            now,
            arrivals: 0,
            granted,
            refused,
            starting,
            stopping,
            winding_down: Vec::new(),
        }
    }

    /// With `count` instances that each run one request.
    fn busy(policy: Policy, count: usize) -> Self {
        let mut rig = Self::new(policy);
        for _ in 0..count {
            rig.arrive();
            rig.advance(Duration::from_millis(50));
            rig.finish_starts(true);
        }
        assert_eq!(rig.granted.len(), count);
        rig
    }

    fn settle(&mut self) {
        while let Some(step) = self.scheduler.next_step(self.now, &mut || true) {
            match step {
                Step::Grant(request, slot) => self.granted.push((request, slot)),
                Step::Refuse(request, refusal) => self.refused.push((request, refusal)),
                Step::Start(id) => self.starting.push(id),
                Step::WindDown(id) => self.winding_down.push(id),
                Step::Stop(id) => self.stopping.push(id),
            }
        }
    }

    fn arrive(&mut self) -> Place {
        self.arrivals += 1;
        let place = Place { arrived: self.now, serial: self.arrivals };
        if let Err(refusal) = self.scheduler.enqueue(place, self.arrivals) {
            self.refused.push((self.arrivals, refusal));
        }
        self.settle();
        place
    }

    /// Wakes the scheduler only when it has asked to be woken.
    fn advance(&mut self, by: Duration) {
        let end = self.now + by;
        while let Some(wake) = self.scheduler.next_wake(self.now).filter(|wake| *wake <= end) {
            self.now = wake.max(self.now);
            self.settle();
        }
        self.now = end;
    }

    fn finish_starts(&mut self, serial: bool) {
        for id in std::mem::take(&mut self.starting) {
            self.scheduler.started(id, serial, self.now);
        }
        self.settle();
    }

    fn finish_requests(&mut self) {
        for (_, slot) in std::mem::take(&mut self.granted) {
            self.scheduler.release(slot, Work::Finished(None), self.now);
        }
        self.settle();
    }
}

#[test]
fn idle_instances_go_after_the_timeout_except_the_retained_ones() {
    let mut rig = Rig::busy(Policy { retained_instances: 1, ..POLICY }, 3);
    rig.advance(POLICY.idle_timeout * 2);
    assert!(rig.stopping.is_empty(), "a busy instance is never idle");
    rig.finish_requests();
    rig.advance(POLICY.idle_timeout - Duration::from_millis(1));
    assert!(rig.stopping.is_empty());
    rig.advance(POLICY.idle_timeout);
    assert_eq!(rig.stopping.len(), 2);
}

#[test]
fn a_single_use_instance_goes_as_soon_as_its_request_ends() {
    let mut rig = Rig::busy(Policy { single_use: true, requests_per_instance: 5, ..POLICY }, 2);
    rig.finish_requests();
    assert_eq!(rig.stopping.len(), 2);
}

#[test]
fn a_request_goes_to_a_free_instance_before_it_shares_one() {
    let mut rig = Rig::busy(Policy { requests_per_instance: 10, ..POLICY }, 2);
    rig.scheduler.serial = false;
    let (_, freed) = rig.granted.remove(1);
    rig.scheduler.release(freed, Work::Finished(None), rig.now);
    rig.arrive();
    assert_eq!(rig.granted[1].1.instance, freed.instance);
    rig.arrive();
    assert_eq!((rig.granted.len(), rig.starting.len()), (3, 0));
}

#[test]
fn at_the_limit_requests_wait_and_then_time_out() {
    let mut rig = Rig::busy(Policy { max_instances: 1, ..POLICY }, 1);
    (0..=MAX_WAITING).for_each(|_| _ = rig.arrive());
    assert_eq!(rig.refused.pop().map(|(_, refusal)| refusal), Some(Refusal::QueueFull));
    rig.advance(POLICY.queue_timeout + Duration::from_secs(1));
    assert!(rig.starting.is_empty());
    assert_eq!(rig.refused.iter().filter(|(_, refusal)| *refusal == Refusal::TimedOut).count(), MAX_WAITING);
}

#[test]
fn an_abandoned_request_finishes_unless_it_blocks_others() {
    let mut rig = Rig::busy(Policy { max_instances: 1, ..POLICY }, 1);
    rig.scheduler.abandon(&mut rig.granted[0].1, rig.now);
    rig.advance(Duration::from_secs(10));
    assert!(rig.stopping.is_empty());
    rig.arrive();
    assert_eq!(rig.stopping, [rig.granted[0].1.instance]);
}

#[test]
fn a_failed_start_refuses_requests_until_the_backoff_has_passed() {
    let mut rig = Rig::new(POLICY);
    let failure = Failure::from(Reason::SpecializationFailed);
    rig.arrive();
    rig.scheduler.start_failed(rig.starting.remove(0), failure.clone(), rig.now);
    rig.arrive();
    assert_eq!(rig.refused, [1, 2].map(|request| (request, Refusal::CannotStart(failure.clone()))));
    rig.advance(FIRST_BACKOFF);
    rig.arrive();
    assert_eq!(rig.starting.len(), 1);
}

#[test]
fn closing_moves_the_waiting_and_lets_the_running_finish() {
    let mut rig = Rig::busy(Policy { max_instances: 1, ..POLICY }, 1);
    rig.arrive();
    rig.scheduler.close();
    rig.settle();
    assert_eq!((&rig.refused[..], rig.stopping.len()), (&[(2, Refusal::Moved)][..], 0));
    rig.finish_requests();
    assert_eq!(rig.stopping.len(), 1);
}

#[test]
fn a_quick_handler_on_a_busy_machine_stays_at_one_instance_per_core() {
    let mut rig = Rig::new(POLICY);
    (0..200).for_each(|_| _ = rig.arrive());
    while rig.scheduler.waiting() > 0 {
        rig.finish_starts(true);
        rig.advance(Duration::from_millis(8));
        for (_, slot) in std::mem::take(&mut rig.granted) {
            rig.scheduler.release(slot, Work::Finished(Some(Duration::from_micros(30))), rig.now);
        }
    }
    assert_eq!(rig.scheduler.seats.len(), 2);
}

#[test]
fn a_busy_instance_is_wound_down_when_it_is_replaced_but_not_for_being_single_use() {
    let mut rig = Rig::busy(Policy { single_use: true, ..POLICY }, 1);
    assert!(rig.winding_down.is_empty());
    rig.scheduler.close();
    rig.settle();
    assert_eq!((rig.winding_down, rig.stopping), (vec![rig.granted[0].1.instance], vec![]));
}

#[test]
fn a_lower_limit_removes_the_surplus() {
    let mut rig = Rig::busy(POLICY, 3);
    rig.scheduler.set_policy(Policy { max_instances: 1, ..POLICY }, rig.now);
    rig.finish_requests();
    assert_eq!(rig.stopping.len(), 2);
}

#[test]
fn the_minimum_starts_with_no_request_outlasts_the_idle_timeout_and_goes_with_its_version() {
    let mut rig = Rig::new(Policy { min_instances: 2, ..POLICY });
    rig.settle();
    assert_eq!(rig.starting.len(), 2);
    rig.finish_starts(true);
    (0..3).for_each(|_| _ = rig.arrive());
    rig.advance(Duration::from_millis(50));
    rig.finish_starts(true);
    rig.finish_requests();
    rig.advance(POLICY.idle_timeout * 3);
    assert_eq!((rig.scheduler.seats.len(), rig.stopping.len()), (3, 1));
    rig.scheduler.close();
    rig.settle();
    assert_eq!((rig.starting.len(), rig.stopping.len()), (0, 3));
}

#[test]
fn a_lost_instance_of_the_minimum_is_replaced_at_once_unless_it_keeps_dying_young() {
    let mut rig = Rig::new(Policy { min_instances: 1, ..POLICY });
    rig.settle();
    let mut wait_after_exit = |age: u64| {
        rig.finish_starts(true);
        rig.advance(Duration::from_secs(age));
        rig.scheduler.exited(rig.scheduler.next_id, rig.now);
        let wait = rig.scheduler.next_wake(rig.now).unwrap().saturating_duration_since(rig.now);
        rig.advance(wait);
        assert_eq!(rig.starting.len(), 1);
        wait.as_millis()
    };
    assert_eq!([60, 0, 0, 1, 60, 0].map(&mut wait_after_exit), [0, 100, 200, 400, 0, 100]);
}

/// Instances that take many requests at once, and should each use half a core.
fn scaled_by_cpu() -> Rig {
    let limits = Policy { max_instances: 4, requests_per_instance: 100, ..POLICY };
    let mut rig = Rig::new(Policy { cpu_target_millis: Some(500), ..limits });
    rig.arrive();
    rig.finish_starts(false);
    rig
}

/// Shares `millis` among the instances for one interval, and says how many there then are.
fn use_cpu(rig: &mut Rig, millis: u64) -> usize {
    rig.advance(CPU_SAMPLE_INTERVAL);
    for id in rig.scheduler.seats.keys().copied().collect::<Vec<_>>() {
        rig.scheduler.observe_usage(id, cpu(millis / rig.scheduler.seats.len() as u64), rig.now);
    }
    rig.settle();
    rig.finish_starts(false);
    std::mem::take(&mut rig.stopping).into_iter().for_each(|id| rig.scheduler.exited(id, rig.now));
    rig.scheduler.seats.len()
}

#[test]
fn cpu_use_past_the_target_adds_instances_up_to_the_maximum() {
    let mut rig = scaled_by_cpu();
    assert_eq!([540, 600, 1000, 1400, 9000].map(|millis| use_cpu(&mut rig, millis)), [1, 2, 2, 3, 4]);
}

#[test]
fn cpu_use_that_no_request_causes_neither_adds_nor_keeps_an_instance() {
    let mut rig = scaled_by_cpu();
    rig.finish_requests();
    assert_eq!(use_cpu(&mut rig, 1000), 1);
    rig.advance(POLICY.idle_timeout);
    assert_eq!(use_cpu(&mut rig, 1000), 0);
}

#[test]
fn a_surplus_goes_after_the_idle_timeout_even_if_light_requests_keep_every_instance_in_use() {
    let mut rig = scaled_by_cpu();
    assert_eq!(use_cpu(&mut rig, 2000), 4);
    let intervals = POLICY.idle_timeout.div_duration_f64(CPU_SAMPLE_INTERVAL) as usize;
    let counts: Vec<_> = (0..intervals + 10)
        .map(|_| {
            rig.finish_requests();
            (0..8).for_each(|_| _ = rig.arrive());
            use_cpu(&mut rig, 100)
        })
        .collect();
    assert_eq!((counts[intervals - 2], counts[intervals + 9]), (4, 1));
}

fn pick<T>(random: &mut fastrand::Rng, from: &mut Vec<T>) -> Option<T> {
    (!from.is_empty()).then(|| from.swap_remove(random.usize(..from.len())))
}

#[test]
fn under_random_events_limits_hold_and_every_request_ends_once() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (max_instances, requests_per_instance) = (random.u32(1..6), random.u32(1..4));
        let (single_use, min_instances) = (seed % 5 == 0, random.u32(..=max_instances));
        let cpu_target_millis = (seed % 3 == 0).then_some(300);
        let scale = Policy { min_instances, max_instances, cpu_target_millis, ..POLICY };
        let rules = Autoscaling { min_instances, capacity: 1.0, ..Autoscaling::default() };
        let autoscaling = (seed % 4 == 1).then_some(rules);
        let mut rig = Rig::new(Policy { requests_per_instance, single_use, autoscaling, ..scale });
        let (mut places, mut ended) = (Vec::new(), Vec::new());
        for _ in 0..2000 {
            match random.u8(..18) {
                0..=3 => places.push(rig.arrive()),
                4..=7 => pick(&mut random, &mut rig.granted).into_iter().for_each(|(request, slot)| {
                    rig.scheduler.release(
                        slot,
                        if random.bool() { Work::Finished(None) } else { Work::Unfinished },
                        rig.now,
                    );
                    ended.push(request);
                }),
                8 => {
                    ended.extend(pick(&mut random, &mut places).and_then(|place| rig.scheduler.leave(place)))
                }
                9 => rig.finish_starts(seed % 2 == 0),
                10 => pick(&mut random, &mut rig.starting).into_iter().for_each(|id| {
                    rig.scheduler.start_failed(id, Reason::SpecializationFailed.into(), rig.now);
                }),
                11 => pick(&mut random, &mut rig.stopping)
                    .into_iter()
                    .for_each(|id| rig.scheduler.exited(id, rig.now)),
                12 => {
                    rig.granted.iter_mut().take(1).for_each(|(_, slot)| rig.scheduler.abandon(slot, rig.now))
                }
                13 => rig.granted.iter().take(1).for_each(|(_, slot)| rig.scheduler.stalled(slot.instance)),
                14 => (0..=rig.scheduler.next_id).for_each(|id| rig.scheduler.resumed(id, rig.now)),
                15 => rig.scheduler.observe_usage(
                    random.u64(..=rig.scheduler.next_id),
                    cpu(random.u64(..1000)),
                    rig.now,
                ),
                16 => rig.scheduler.set_ready(random.u64(..=rig.scheduler.next_id), random.bool(), rig.now),
                _ => rig.advance(Duration::from_micros(1 << random.u32(..22))),
            }
            rig.settle();
            let mut per_instance = HashMap::<_, u32>::new();
            for (_, slot) in &rig.granted {
                *per_instance.entry(slot.instance).or_default() += 1;
                assert!(
                    slot.abandoned || !rig.stopping.contains(&slot.instance),
                    "seed {seed}: stopped in use"
                );
            }
            assert!(per_instance.values().all(|count| *count <= requests_per_instance), "seed {seed}");
            let stopping = if autoscaling.is_some() { rig.stopping.len() } else { 0 };
            assert!(rig.scheduler.seats.len() - stopping <= max_instances as usize, "seed {seed}");
            assert_eq!(rig.scheduler.in_flight() as usize, rig.granted.len(), "seed {seed}");
        }
        rig.advance(POLICY.queue_timeout * 2);
        ended.extend(rig.granted.iter().map(|(request, _)| request));
        ended.extend(rig.refused.iter().map(|(request, _)| request));
        assert_eq!(ended.len() as u64, rig.arrivals, "seed {seed}");
        assert_eq!(ended.iter().collect::<HashSet<_>>().len(), ended.len(), "seed {seed}");
    }
}
