use std::sync::LazyLock;

use super::Need::{Ahead, First, More};
use super::*;

static NOW: LazyLock<Instant> = LazyLock::new(|| Instant::now() + Duration::from_secs(3600));

fn ago(millis: u64) -> Instant {
    *NOW - Duration::from_millis(millis)
}

fn busy(held: u32) -> Standing {
    Standing { held, serving_since: (held > 0).then(|| ago(60_000)), ..Standing::default() }
}

fn idle(held: u32, millis: u64) -> Standing {
    Standing { idle_since: Some(ago(millis)), ..busy(held) }
}

fn claiming(held: u32, need: Need, millis: u64) -> Standing {
    Standing { claim: Some(Claim { need, since: ago(millis) }), ..busy(held) }
}

fn with(free: u32, memory: Memory, standings: &[Standing]) -> Plan {
    let held = standings.iter().map(|it| it.held + it.leaving).sum();
    plan(standings, Supply { held, max_instances: held + free, memory }, *NOW)
}

fn full(standings: &[Standing]) -> Plan {
    with(0, Memory::AMPLE, standings)
}

fn memory(starts: u64) -> Memory {
    Memory { room: starts * START_BYTES, reserve: 2 * START_BYTES }
}

#[test]
fn with_room_nothing_happens_and_starts_need_not_ask() {
    assert_eq!(with(5, Memory::AMPLE, &[idle(3, 9000)]), Plan { ceiling: 8, ..Plan::default() });
}

#[test]
fn a_free_place_goes_to_who_has_none_and_then_to_who_has_fewest() {
    let claims =
        [claiming(1, Ahead, 900), claiming(5, More, 800), claiming(2, More, 5), claiming(0, First, 1)];
    let plan = with(3, Memory::AMPLE, &claims);
    assert_eq!((plan.grant, plan.unmet, plan.ceiling), (vec![3, 2, 1], Some(Ahead), 0));
}

#[test]
fn the_longest_idle_goes_and_only_one_for_each_claim() {
    let (newer, older, claim) = (idle(1, 2000), idle(1, 5000), claiming(0, First, 0));
    assert_eq!(full(&[newer, older, busy(4), claim]).evict, [1]);
    assert_eq!(full(&[newer, older, claim, claim]).evict, [1, 0]);
    assert!(full(&[newer, Standing { leaving: 1, ..busy(0) }, claim]).evict.is_empty());
}

#[test]
fn a_minimum_gives_way_last_and_only_to_a_first_instance() {
    let kept = Standing { is_at_minimum: true, ..idle(1, 9000) };
    assert_eq!(full(&[kept, idle(1, 10), claiming(0, First, 0)]).evict, [1]);
    assert_eq!(full(&[kept, claiming(0, First, 0)]).evict, [0]);
    assert!(full(&[kept, claiming(1, More, 5000)]).evict.is_empty());
}

#[test]
fn an_instance_between_two_requests_goes_only_if_its_workload_has_more_than_its_share() {
    assert!(full(&[idle(3, 10), claiming(2, More, 5000)]).evict.is_empty());
    assert_eq!(full(&[idle(4, 10), claiming(2, More, 0)]).evict, [0]);
    assert!(full(&[idle(4, 10), claiming(0, Ahead, 5000)]).evict.is_empty());
}

#[test]
fn the_largest_is_asked_first_and_then_all_that_have_more_than_their_share() {
    let owing = |waited| full(&[busy(2), busy(4), busy(9), claiming(1, More, waited)]).owing;
    assert_eq!((owing(0), owing(100)), (vec![2], vec![1, 2]));
    let plan = |waited| full(&[idle(1, 10), busy(7), claiming(0, First, waited)]);
    assert_eq!((plan(0).evict, plan(0).owing, plan(100).evict), (vec![], vec![1], vec![0]));
}

#[test]
fn workloads_with_one_instance_each_take_turns() {
    let fresh = Standing { serving_since: Some(ago(10)), ..busy(1) };
    let owing = |waited| full(&[busy(1), fresh, claiming(0, First, waited)]).owing;
    assert_eq!((owing(999), owing(1000)), (vec![], vec![0]));
}

#[test]
fn memory_bounds_the_starts_that_need_not_ask() {
    assert_eq!(with(99, memory(7), &[Standing { starting: 2, ..busy(10) }]).ceiling, 13);
}

#[test]
fn short_of_memory_idle_instances_go_one_by_one_and_then_spares() {
    let outcome = |standings: &[Standing]| {
        let plan = with(99, memory(1), standings);
        (plan.evict, plan.drops_spares)
    };
    assert_eq!(outcome(&[idle(1, 2000), idle(1, 3000)]), (vec![1], false));
    assert_eq!(outcome(&[idle(1, 2000), Standing { leaving: 1, ..busy(0) }]), (vec![], false));
    assert_eq!(outcome(&[busy(3), idle(1, 10)]), (vec![], true));
}

#[test]
fn only_a_first_instance_may_use_the_reserve() {
    assert_eq!(with(99, memory(2), &[claiming(1, More, 50), claiming(0, First, 0)]).grant, [1]);
    assert!(with(99, memory(0), &[busy(1), claiming(0, First, 0)]).grant.is_empty());
    assert_eq!(with(99, memory(0), &[claiming(0, First, 0), claiming(0, First, 5)]).grant, [1]);
}
