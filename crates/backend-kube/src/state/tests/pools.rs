use hearth_wire::gateway::{PodOffer, Supply, Usage};
use hearth_wire::pod::Post;

use super::*;
use crate::pods::Blueprint;

fn set_pool(scene: &mut Scene, image: &str) -> DeploymentName {
    let blueprint = Blueprint::of_pool(&environment(), template(image), Post::Worker(python()));
    let identity = Digest::of(image.as_bytes());
    scene.update(|state| state.set_pool(&environment(), 2, blueprint, identity));
    DeploymentName::new(&NAMESPACE.into(), "app", signer().version(identity))
}

fn publish(scene: &mut Scene, image: &str, code: &str) -> Digest {
    let (target, version) = target(image, code, true);
    scene.update(|state| state.publish(target));
    version
}

fn spare(scene: &mut Scene, pool: &DeploymentName, suffix: &str) -> FakeAgent {
    scene.ready_pod(pool, suffix, Stage::Spare(None))
}

/// Whether it was granted.
fn claim(scene: &mut Scene, agent: &mut FakeAgent, version: Digest, grant: Token) -> bool {
    scene.agent_says(agent, FromAgent::Claimed { target: function(), version, grant });
    let answers: Vec<_> = std::iter::from_fn(|| agent.inbox.try_recv().ok()).collect();
    matches!(answers.last().unwrap(), ToAgent::Assign(it) if it.version == version)
}

#[test]
fn a_grant_is_good_once_in_a_pod_that_fits_and_for_one_artifact() {
    let mut scene = Scene::new();
    let old_pool = set_pool(&mut scene, "python:1");
    let first = publish(&mut scene, "python:1", "a");
    let (second, new_pool) = (publish(&mut scene, "python:1", "b"), set_pool(&mut scene, "python:2"));
    let grant = |version| signer().grant(&function(), version);
    let [mut a, mut b, mut c] =
        [(&old_pool, "a"), (&old_pool, "b"), (&new_pool, "c")].map(|(pool, it)| spare(&mut scene, pool, it));

    assert!(!claim(&mut scene, &mut b, first, grant(second)));
    assert!(!claim(&mut scene, &mut c, first, grant(first)));
    assert!(claim(&mut scene, &mut a, first, grant(first)));
    assert_eq!([b"a", b"b"].map(|code| scene.state.may_download(&a.pod, Digest::of(code))), [true, false]);
    assert!(!claim(&mut scene, &mut a, second, grant(second)));
}

#[test]
fn what_an_agent_says_it_serves_is_adopted_but_gives_it_no_code() {
    let mut scene = Scene::new();
    let (pool, version) = (set_pool(&mut scene, "python:1"), publish(&mut scene, "python:1", "a"));
    scene.writes();
    let mut agent = scene.ready_pod(&pool, "a", serving(version));
    assert!(matches!(
        scene.told().pop(),
        Some(ToGateway::Pod(PodOffer { usage: Usage::Serving { .. }, .. }))
    ));
    assert!(
        matches!(agent.inbox.try_recv(), Ok(ToAgent::Assign(it)) if it.workload.program.handler().is_none())
    );
    assert!(!scene.state.may_download(&agent.pod, Digest::of(b"a")));
    assert_eq!(scene.pass(LONG), ["detach a"]);
    scene.gateway_says(FromGateway::Release(agent.pod.clone()));
    assert_eq!(scene.writes(), ["delete a"]);
}

#[test]
fn a_claimed_pod_s_second_agent_gets_nothing_of_its_function() {
    let mut scene = Scene::new();
    let (pool, version) = (set_pool(&mut scene, "python:1"), publish(&mut scene, "python:1", "a"));
    let mut first = spare(&mut scene, &pool, "a");
    assert!(claim(&mut scene, &mut first, version, signer().grant(&function(), version)));
    let (second, (outbox, mut inbox)) = (Contact { key: Token::new("new"), ..contact() }, Outbox::new(9));
    scene.update(|state| state.agent_joined(&badge(&pool, "a"), second, Stage::Starting, outbox)).unwrap();
    assert!(inbox.try_recv().is_err() && !scene.state.may_download(&first.pod, Digest::of(b"a")));
    assert!(scene.writes().contains(&"delete a".to_owned()));
}

#[test]
fn a_version_that_loses_its_pool_gives_up_the_pods_from_it() {
    let mut scene = Scene::new();
    let (pool, version) = (set_pool(&mut scene, "python:1"), publish(&mut scene, "python:1", "a"));
    let _agent = scene.ready_pod(&pool, "a", serving(version));
    scene.pass(LONG);
    scene.update(|state| state.remove_pool(&environment()));
    scene.gateway_says(FromGateway::Want { version, replicas: 1, remove: Vec::new(), is_minimum: true });
    assert_eq!(scene.writes(), ["apply 1", "delete a"]);
}

#[test]
fn an_old_pool_stays_while_a_version_needs_it() {
    let mut scene = Scene::new();
    let old = set_pool(&mut scene, "python:1");
    publish(&mut scene, "python:1", "a");
    set_pool(&mut scene, "python:2");
    assert_eq!(scene.pass(LONG), ["apply 2", "apply 2"]);
    let Some(ToGateway::Target(_, Ok(version))) = scene.told().pop() else { panic!() };
    assert!(matches!(version.supply, Supply::Pool { pool, .. } if pool == old.object()));
    publish(&mut scene, "python:2", "a");
    assert_eq!(scene.pass(LONG), ["delete"]);
    assert!(!scene.state.deployments.contains_key(&old));
}

#[test]
fn a_trial_that_loses_its_pod_to_a_claim_takes_another_and_keeps_a_used_function_warm() {
    let mut scene = Scene::new();
    let (pool, old) = (set_pool(&mut scene, "python:1"), publish(&mut scene, "python:1", "a"));
    let [mut a, b] = ["a", "b"].map(|suffix| spare(&mut scene, &pool, suffix));
    let (next, new) = target("python:1", "b", true);
    let (trial, progress) = scene.update(|state| state.begin_trial(&next)).unwrap();
    assert!(claim(&mut scene, &mut a, old, signer().grant(&function(), old)));
    scene.agent_says(&b, FromAgent::State(serving(new)));
    assert_eq!(*progress.borrow(), Progress::Passed);
    scene.told();
    scene.update(|state| state.end_trial(trial, Some(next)));
    let [ToGateway::Pod(offer), ToGateway::Target(..)] = &scene.told()[..] else { panic!() };
    assert!(offer.name == b.pod && matches!(offer.usage, Usage::Serving { .. }));
}

#[test]
fn an_unused_function_stays_at_zero_after_its_trial() {
    let mut scene = Scene::new();
    let pool = set_pool(&mut scene, "python:1");
    scene.writes();
    let (target, version) = target("python:1", "a", true);
    let (trial, _) = scene.update(|state| state.begin_trial(&target)).unwrap();
    let agent = spare(&mut scene, &pool, "a");
    scene.agent_says(&agent, FromAgent::State(serving(version)));
    scene.update(|state| state.end_trial(trial, Some(target)));
    assert_eq!(scene.writes(), ["delete a"]);
}
