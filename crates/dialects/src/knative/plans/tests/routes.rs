use hearth_model::Visibility;

use super::*;
use crate::knative::names::{CLUSTER_LOCAL_TAGS, ROLLOUT_DURATION};

/// A Route that gives `percent` to the latest Revision, which is the first.
fn rolling(duration: &str, percent: u32) -> World {
    let mut world = World::default();
    let traffic = json!([{"configurationName": "app", "percent": percent}]);
    world.put(
        "Route",
        "app",
        json!({"metadata": {"annotations": {ROLLOUT_DURATION: duration}}, "spec": {"traffic": traffic}}),
    );
    release(&mut world, 1);
    assert_eq!(advance(&mut world, 0), (vec![percent], None));
    world
}

fn release(world: &mut World, generation: i64) {
    world.revision(generation, "True");
    world.put("Configuration", "app", json!({"metadata": {"generation": generation}}));
}

/// The shares from the oldest Revision to the newest, and when they next change.
fn advance(world: &mut World, now: i64) -> (Vec<u32>, Option<i64>) {
    let plan = route::plan(world.at(now), world.object("Route", "app"));
    let weights = plan.routes[0].destinations.iter().map(|it| it.weight).collect();
    let report = plan.outcome.report(&Default::default(), &world.settings);
    assert_eq!(world.record("Route", &report).ready_at(1).unwrap().is_true(), plan.wake_at.is_none());
    (weights, plan.wake_at.map(Timestamp::as_second))
}

#[test]
fn a_rollout_begins_with_one_percent_and_takes_even_steps() {
    let mut world = rolling("5s", 100);
    release(&mut world, 2);
    assert_eq!(advance(&mut world, 100), (vec![99, 1], Some(102)));
    assert_eq!(advance(&mut world, 101), (vec![99, 1], Some(102)));
    assert_eq!(advance(&mut world, 102), (vec![74, 26], Some(103)));
    assert_eq!(advance(&mut world, 104), (vec![24, 76], Some(105)));
    assert_eq!(advance(&mut world, 105), (vec![100], None));
}

#[test]
fn a_rollout_that_is_overtaken_gives_up_its_traffic_first() {
    let mut world = rolling("100s", 100);
    release(&mut world, 2);
    advance(&mut world, 0);
    assert_eq!(advance(&mut world, 10).0, [90, 10]);
    release(&mut world, 3);
    assert_eq!(advance(&mut world, 10).0, [90, 9, 1]);
    assert_eq!(advance(&mut world, 30).0, [80, 20]);
}

#[test]
fn a_revision_that_has_failed_gives_up_its_traffic_at_once() {
    let mut world = rolling("100s", 100);
    world.revision(1, "False");
    release(&mut world, 2);
    assert_eq!(advance(&mut world, 0), (vec![100], None));
}

#[test]
fn a_share_of_one_percent_or_no_duration_moves_at_once() {
    for (duration, percent) in [("100s", 1), ("0s", 100), ("", 100)] {
        let mut world = rolling(duration, percent);
        release(&mut world, 2);
        assert_eq!(advance(&mut world, 0), (vec![percent], None));
    }
}

#[test]
fn a_hidden_tag_that_has_left_the_spec_stays_hidden_while_it_is_in_force() {
    let mut world = World::default();
    world.revision(1, "True");
    for (hidden, traffic) in [
        ("t", json!({"tag": "t", "revisionName": "app-00001", "percent": 100})),
        ("", json!({"revisionName": "absent", "percent": 100})),
    ] {
        let metadata = json!({"annotations": {CLUSTER_LOCAL_TAGS: hidden}});
        world.put("Route", "app", json!({"metadata": metadata, "spec": {"traffic": [traffic]}}));
        let plan = route::plan(world.at(0), world.object("Route", "app"));
        let public = plan.routes.iter().filter(|it| it.visibility == Visibility::Public);
        assert_eq!(Vec::from_iter(public.filter_map(|it| it.host.as_deref())), ["app.ns.localhost"]);
        assert_eq!(plan.routes.len(), 7);
        let report = plan.outcome.report(&Default::default(), &world.settings);
        world.record("Route", &report);
    }
}

#[test]
fn a_tag_that_makes_no_valid_host_fails_the_route_and_leaves_its_other_hosts_serving() {
    let mut world = World::default();
    world.revision(1, "True");
    world.put(
        "Route",
        "app",
        json!({"spec": {"traffic": [{"tag": "t".repeat(63), "revisionName": "app-00001", "percent": 100}]}}),
    );
    let plan = route::plan(world.at(0), world.object("Route", "app"));
    assert_eq!(Vec::from_iter(plan.routes.iter().map(|it| it.destinations.len())), [1; 4]);
    let report = plan.outcome.report(&Default::default(), &world.settings);
    assert_eq!(world.record("Route", &report).ready_at(1).unwrap().reason, "InvalidHost");
}
