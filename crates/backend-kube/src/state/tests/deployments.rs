use hearth_model::Observation;
use hearth_wire::gateway::{Obstacle, Report};

use super::*;
use crate::seen::{End, SeenContainer};

fn published(scene: &mut Scene, code: &str) -> (Digest, DeploymentName) {
    let (target, version) = target("python:1", code, false);
    scene.update(|state| state.publish(target));
    (version, scene.state.versions[&version].own.clone())
}

fn want(scene: &mut Scene, version: Digest, replicas: u32, remove: &[&FakeAgent]) {
    let remove = remove.iter().map(|agent| agent.pod.clone()).collect();
    scene.gateway_says(FromGateway::Want { version, replicas, remove, is_minimum: false });
}

#[test]
fn a_version_has_no_deployment_until_it_needs_a_pod() {
    let mut scene = Scene::new();
    let (version, _) = published(&mut scene, "a");
    assert_eq!(scene.pass(LONG), [""; 0]);
    want(&mut scene, version, 2, &[]);
    assert_eq!(scene.writes(), ["apply 2"]);
}

#[test]
fn it_shrinks_only_once_kubernetes_would_pick_the_chosen_pod() {
    let mut scene = Scene::new();
    let (version, name) = published(&mut scene, "a");
    want(&mut scene, version, 2, &[]);
    scene.writes();
    let idle = scene.ready_pod(&name, "idle", serving(version));
    scene.show(&name, "busy", false);
    let _busy = scene.agent(&name, "busy", serving(version));
    want(&mut scene, version, 1, &[&idle]);
    assert_eq!(scene.writes(), ["rank idle"]);
    scene.show(&name, "busy", true);
    assert_eq!(scene.writes(), ["scale 1"]);
}

#[test]
fn a_replaced_version_stays_until_its_requests_have_ended() {
    let mut scene = Scene::new();
    let (old, name) = published(&mut scene, "a");
    want(&mut scene, old, 1, &[]);
    let agent = scene.ready_pod(&name, "a", serving(old));
    scene.writes();
    let seen = SeenDeployment { has_shrunk: true, ..scene.state.deployments[&name].seen.clone().unwrap() };
    scene.update(|state| state.see_deployment(&name, seen));
    published(&mut scene, "b");
    assert_eq!(scene.pass(LONG), [""; 0]);
    want(&mut scene, old, 0, &[&agent]);
    // Deleted before its Deployment, the pod would be replaced.
    assert_eq!(scene.pass(LONG), ["delete", "delete a"]);
}

#[test]
fn a_restart_touches_nothing_that_runs_and_collects_the_rest_later() {
    let mut scene = Scene::closed();
    let (version, name) = published(&mut scene, "a");
    let stray = DeploymentName::new(&name.namespace, "stray", version);
    let stamps = Stamps { agent: "of an older release".into(), ..scene.state.stamps.clone() };
    for name in [&name, &stray] {
        let seen = SeenDeployment { replicas: 1, stamps: stamps.clone(), ..Default::default() };
        scene.update(|state| state.see_deployment(name, seen));
    }
    scene.show(&name, "a", true);
    assert_eq!(scene.pass(LONG), [""; 0]);
    scene.update(State::open);
    assert_eq!(scene.pass(LONG), ["delete"]);
    assert!(!scene.told().iter().any(|it| matches!(it, ToGateway::PodGone(..) | ToGateway::PodLeaving(_))));

    // The new agent comes with the next wake.
    let seen = SeenDeployment { stamps, ..Default::default() };
    scene.update(|state| state.see_deployment(&name, seen));
    want(&mut scene, version, 1, &[]);
    assert_eq!(scene.writes(), ["apply 1"]);
}

#[test]
fn an_obstacle_is_told_and_cleared() {
    let mut scene = Scene::new();
    let (version, name) = published(&mut scene, "a");
    want(&mut scene, version, 1, &[]);
    scene.writes();
    let unschedulable = Some("no room".to_owned());
    let seen = SeenPod { deployment: name.name.to_string(), unschedulable, ..SeenPod::default() };
    scene.update(|state| state.see_pod(&pod_of(&name, "a"), seen));
    let Some(ToGateway::Obstacle { obstacle: Some(Obstacle::Delay(words)), .. }) = scene.told().pop() else {
        panic!()
    };
    assert!(words.contains("no room") && scene.state.troubles().borrow()[&function()].detail == words);
    scene.show(&name, "a", false);
    assert!(matches!(scene.told()[..], [ToGateway::Obstacle { obstacle: None, .. }]));
    assert!(scene.state.troubles().borrow().is_empty());
}

#[test]
fn an_agent_needs_its_deployment_s_ticket_and_its_pod_s_address() {
    let mut scene = Scene::new();
    let (_, name) = published(&mut scene, "a");
    let other = DeploymentName::new(&name.namespace, "other", Digest::of(b""));
    let addresses = vec![[10, 0, 0, 2].into()];
    let seen = SeenPod { deployment: name.name.to_string(), addresses, ..SeenPod::default() };
    scene.update(|state| state.see_pod(&pod_of(&name, "known"), seen));
    let mut join = |badge| {
        scene.update(|state| state.agent_joined(&badge, contact(), Stage::Starting, Outbox::new(9).0))
    };
    assert!(join(Badge { ticket: badge(&other, "a").ticket, ..badge(&name, "a") }).is_err());
    assert!(join(Badge { pod: pod_of(&name, "a"), ..badge(&other, "a") }).is_err());
    assert_eq!(join(badge(&name, "known")), Err("its address is not its pod's"));
    assert_eq!(join(badge(&name, "unseen")), Ok(()));

    let elsewhere = Contact { data: SocketAddr::new(contact().data.ip(), 80), ..contact() };
    let joined = scene
        .update(|state| state.agent_joined(&badge(&name, "b"), elsewhere, Stage::Starting, Outbox::new(9).0));
    assert_eq!(joined, Err("its ports are not an agent's"));
}

#[test]
fn the_agent_of_a_deleted_pod_is_not_taken_for_a_new_one() {
    let mut scene = Scene::new();
    let (version, name) = published(&mut scene, "a");
    let agent = scene.ready_pod(&name, "a", serving(version));
    scene.update(|state| state.see_pod_deleted(agent.pod));
    assert_eq!(scene.state.check_badge(&badge(&name, "a")), Err("its pod has been deleted"));
}

#[test]
fn what_is_deleted_comes_back_even_if_it_goes_while_it_is_written() {
    let mut scene = Scene::new();
    let (version, name) = published(&mut scene, "a");
    want(&mut scene, version, 1, &[]);
    scene.writes();
    scene.update(|state| state.unequip(&name));
    for is_deleted_meanwhile in [true, false] {
        let Some((subject, Write::Equip { .. })) = scene.update(State::next_write) else { panic!() };
        if is_deleted_meanwhile {
            scene.update(|state| state.unequip(&name));
        }
        scene.update(|state| state.end_write(subject, Outcome::Equipped));
    }
    assert_eq!(scene.update(State::next_write), None);
    scene.update(|state| state.forget_deployment(&name, None));
    assert_eq!(scene.pass(LONG), ["apply 1"]);
}

#[test]
fn an_end_is_one_incident_whether_the_kubelet_or_a_gateway_tells_of_it() {
    let mut scene = Scene::new();
    let (version, name) = published(&mut scene, "a");
    let agent = scene.ready_pod(&name, "a", serving(version));
    let end = End { exit_code: 137, reason: "OOMKilled".into(), container_id: "1".into(), ..End::default() };
    let containers = vec![SeenContainer { end: Some(end), ..SeenContainer::default() }];
    let seen = SeenPod { deployment: name.name.to_string(), containers, ..SeenPod::default() };
    scene.update(|state| state.see_pod(&agent.pod, seen));
    let [(_, killed)] = &scene.update(State::take_incident_news)[..] else { panic!() };
    assert_eq!((killed.failure.reason, killed.count), (Reason::OutOfMemory, 1));

    let incidents = vec![killed.clone()];
    let report = Report {
        target: function(),
        observation: Observation::default(),
        fleet: None,
        incidents,
        measures: None,
    };
    for news in [vec![(function(), killed.clone())], Vec::new()] {
        scene.gateway_says(FromGateway::Report(report.clone().into()));
        assert_eq!(scene.update(State::take_incident_news), news);
    }
}
