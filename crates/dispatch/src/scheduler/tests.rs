use std::collections::{HashMap, HashSet};

use hearth_model::Reason;

use super::*;

const POLICY: Policy = Policy {
    max_instances: 500,
    requests_per_instance: 1,
    single_use: false,
    retained_instances: 0,
    idle_timeout: Duration::from_secs(120),
    start_timeout: Duration::from_secs(120),
    queue_timeout: Duration::from_secs(60),
    request_timeout: Duration::from_secs(60),
};

/// A scheduler with a clock that the test moves, and a record of its steps.
struct Rig {
    scheduler: Scheduler<u64>,
    now: Instant,
    arrivals: u64,
    granted: Vec<(u64, Slot)>,
    refused: Vec<(u64, Refusal)>,
    starting: Vec<InstanceId>,
    stopping: Vec<InstanceId>,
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
        while let Some(step) = self.scheduler.next_step(self.now) {
            match step {
                Step::Grant(request, slot) => self.granted.push((request, slot)),
                Step::Refuse(request, refusal) => self.refused.push((request, refusal)),
                Step::Start(id) => self.starting.push(id),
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
fn a_lower_limit_removes_the_surplus() {
    let mut rig = Rig::busy(POLICY, 3);
    rig.scheduler.set_policy(Policy { max_instances: 1, ..POLICY });
    rig.finish_requests();
    assert_eq!(rig.stopping.len(), 2);
}

fn pick<T>(random: &mut fastrand::Rng, from: &mut Vec<T>) -> Option<T> {
    (!from.is_empty()).then(|| from.swap_remove(random.usize(..from.len())))
}

#[test]
fn under_random_events_limits_hold_and_every_request_ends_once() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (max_instances, requests_per_instance) = (random.u32(1..6), random.u32(1..4));
        let mut rig =
            Rig::new(Policy { max_instances, requests_per_instance, single_use: seed % 5 == 0, ..POLICY });
        let (mut places, mut ended) = (Vec::new(), Vec::new());
        for _ in 0..2000 {
            match random.u8(..16) {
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
                11 => {
                    pick(&mut random, &mut rig.stopping).into_iter().for_each(|id| rig.scheduler.exited(id))
                }
                12 => {
                    rig.granted.iter_mut().take(1).for_each(|(_, slot)| rig.scheduler.abandon(slot, rig.now))
                }
                13 => rig.granted.iter().take(1).for_each(|(_, slot)| rig.scheduler.stalled(slot.instance)),
                14 => (0..=rig.scheduler.next_id).for_each(|id| rig.scheduler.resumed(id, rig.now)),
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
            assert!(rig.scheduler.seats.len() <= max_instances as usize, "seed {seed}");
            assert_eq!(rig.scheduler.in_flight() as usize, rig.granted.len(), "seed {seed}");
        }
        rig.advance(POLICY.queue_timeout * 2);
        ended.extend(rig.granted.iter().map(|(request, _)| request));
        ended.extend(rig.refused.iter().map(|(request, _)| request));
        assert_eq!(ended.len() as u64, rig.arrivals, "seed {seed}");
        assert_eq!(ended.iter().collect::<HashSet<_>>().len(), ended.len(), "seed {seed}");
    }
}
