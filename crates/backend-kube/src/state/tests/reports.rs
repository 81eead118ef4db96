use std::time::UNIX_EPOCH;

use hearth_model::{Measures, Observation};
use hearth_wire::gateway::Report;

use super::*;

/// Returns the requests that have arrived and ended, as the controller then has them.
fn report(scene: &mut Scene, gateway: &str, began: SystemTime, requests: u64) -> (u64, u64) {
    let mut measures = Box::new(Measures::new(began));
    (0..requests).for_each(|_| measures.latency.record(Duration::ZERO));
    let observation = Observation { requests, ..Observation::default() };
    let report = Report {
        target: function(),
        observation,
        fleet: None,
        incidents: Vec::new(),
        measures: Some(measures),
    };
    scene.update(|state| state.hear_report(&gateway.into(), report));
    let (state, name) = (&scene.state, function());
    (state.observe(&name).unwrap().requests, state.measures(&name).unwrap().latency.count())
}

#[test]
fn totals_neither_fall_when_gateways_restart_or_go_nor_leap_when_the_controller_is_new() {
    let mut scene = Scene::new();
    scene.update(|state| state.publish(target("python:1", "a", false).0));
    let later = SystemTime::now() + LONG;
    assert_eq!(report(&mut scene, "gateway", UNIX_EPOCH, 100), (100, 0));
    assert_eq!(report(&mut scene, "gateway", UNIX_EPOCH, 103), (103, 3));
    assert_eq!(report(&mut scene, "gateway", later, 2), (105, 5));
    for gone in 1..40 {
        assert_eq!(report(&mut scene, &format!("gone-{gone}"), later, 1), (105 + gone, 5 + gone));
    }
}

#[test]
fn a_target_is_stirred_while_it_has_pods_and_once_after() {
    let mut scene = Scene::new();
    let (target, version) = target("python:1", "a", false);
    scene.update(|state| state.publish(target));
    assert_eq!(scene.update(State::take_stirred), []);
    let deployment = scene.state.versions[&version].own.clone();
    scene.ready_pod(&deployment, "a", serving(version));
    assert_eq!(scene.update(State::take_stirred), [function()]);
    scene.state.residents.clear();
    assert_eq!(scene.update(State::take_stirred), [function()]);
    assert_eq!(scene.update(State::take_stirred), []);
}
