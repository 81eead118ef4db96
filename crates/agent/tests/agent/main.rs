//! A whole agent, against a scripted hub over real TLS.

#![allow(clippy::unwrap_used, clippy::panic)]

mod stage;

use std::fs;
use std::os::unix::fs::symlink;

use hearth_model::{Check, ContainerState, Digest, Probe, Program, Reason};
use hearth_wire::Line;
use hearth_wire::agent::{Assignment, FromAgent, RequestLogRecipe, State, ToAgent};
use hearth_wire::claim::Answer;
use hearth_wire::pod::{DRAIN_PATH, METRICS_PATH, Post, READY_PATH};
use hearth_wire::tls::Stream;

use stage::{CODE, Server, Stage, assignment, get, identity, specialization};

async fn spare() -> (Server, Stage) {
    let server = Server::start(0).await;
    let mut stage = Stage::new(Post::Server { port: server.port }).await;
    stage.state(|state| *state == State::Spare(None)).await;
    (server, stage)
}

async fn proxied(change: impl FnOnce(&mut Assignment)) -> (Server, Stage) {
    let (server, mut stage) = (Server::start(0).await, Stage::new(Post::Proxy).await);
    let mut assignment = assignment(server.port, None);
    change(&mut assignment);
    stage.assign(assignment).await;
    stage.serving(true).await;
    (server, stage)
}

async fn claimed(stage: &mut Stage) -> Digest {
    stage.hear(|it| if let FromAgent::Claimed { version, .. } = it { Some(version) } else { None }).await
}

async fn last_answer(mut line: Line<Stream>) -> Answer {
    loop {
        match line.receive().await.unwrap() {
            Answer::Delay(_) => {}
            answer => return answer,
        }
    }
}

fn kubelet_says(is_ready: bool, restarts: u32) -> ToAgent {
    ToAgent::Containers(vec![ContainerState { name: "main".into(), is_ready, restarts }])
}

#[tokio::test]
async fn only_a_gateway_s_first_claim_wins_and_it_outlasts_the_gateway_and_the_line() {
    let (server, mut stage) = spare().await;
    assert!(stage.claim(&identity(), "stranger's").await.receive::<Answer>().await.is_err());
    let first = stage.claim(&stage.identity, "one").await;
    assert_eq!(claimed(&mut stage).await, Digest::of(b"one"));
    assert!(matches!(last_answer(stage.claim(&stage.identity, "one").await).await, Answer::Taken));
    drop(first);

    let mut stage = stage.with_new_line().await;
    assert_eq!(claimed(&mut stage).await, Digest::of(b"one"));
    stage.assign(Assignment { version: Digest::of(b"trial"), ..assignment(server.port, None) }).await;
    stage.assign(assignment(server.port, Some(specialization()))).await;
    stage.send_download(CODE).await;
    stage.serving(true).await;
    let read = |path| fs::read_to_string(stage.path(path)).unwrap();
    let files = ["userfunc/user", "secrets/shop/db/password", "etc/podinfo/name"].map(read);
    assert_eq!(files, ["the code", "hush", "pool-1-abcde"]);
    assert_eq!(stage.request("/a").await.unwrap(), "/a");
    assert_eq!(get(stage.contact.data, "/a", "no key".into()).await, "draining");

    let mut restarted = Stage::within(stage.root.clone(), Post::Server { port: server.port }).await;
    assert_eq!(restarted.state(|_| true).await, State::Draining);
}

#[tokio::test]
async fn a_refused_claim_leaves_the_pod_spare_and_other_content_than_was_named_is_not_loaded() {
    let (server, mut stage) = spare().await;
    let refused = stage.claim(&stage.identity, "old").await;
    claimed(&mut stage).await;
    stage.line.send(&ToAgent::Refused("it is out of date".into())).await.unwrap();
    assert!(matches!(last_answer(refused).await, Answer::Failed(it) if it.detail.contains("out of date")));

    let claim = stage.claim(&stage.identity, "one").await;
    claimed(&mut stage).await;
    stage.assign(assignment(server.port, Some(specialization()))).await;
    stage.send_download(b"other code").await;
    assert!(matches!(last_answer(claim).await, Answer::Failed(it) if it.detail.contains("does not match")));
    assert_eq!(fs::read_dir(stage.path("userfunc")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_link_in_a_volume_is_not_followed() {
    let (server, mut stage) = spare().await;
    fs::create_dir(stage.path("elsewhere")).unwrap();
    symlink(stage.path("elsewhere"), stage.path("secrets/shop")).unwrap();
    symlink(stage.path("elsewhere/code"), stage.path("userfunc/user")).unwrap();
    stage.assign(assignment(server.port, Some(specialization()))).await;
    let failed = stage.state(|state| matches!(state, State::Failed { .. })).await;
    assert!(format!("{failed:?}").contains("cannot write /secrets/shop/db/password"));

    fs::remove_file(stage.path("secrets/shop")).unwrap();
    stage.send_download(CODE).await;
    stage.serving(true).await;
    assert_eq!(fs::read_dir(stage.path("elsewhere")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_specialized_server_that_restarts_is_specialized_again() {
    let (server, mut stage) = spare().await;
    stage.assign(assignment(server.port, Some(specialization()))).await;
    stage.send_download(CODE).await;
    stage.serving(true).await;
    let _server = Server::start(server.end().await).await;
    // Any news makes the agent look, and it looks at most ten times a second.
    let failure = loop {
        stage.line.send(&kubelet_says(true, 1)).await.unwrap();
        let failed = stage.state(|state| matches!(state, State::Failed { .. }));
        if let Ok(State::Failed { failure, .. }) =
            tokio::time::timeout(std::time::Duration::from_millis(50), failed).await
        {
            break failure;
        }
    };
    assert!(failure.reason == Reason::InstanceExited && failure.detail.contains("lost its function"));
    stage.serving(true).await;
    assert_eq!(stage.request("/a").await.unwrap(), "/a");
}

#[tokio::test]
async fn a_request_that_finds_the_container_gone_is_handed_back_until_that_returns() {
    let (server, mut stage) = proxied(|_| {}).await;
    let port = server.end().await;
    assert_eq!(stage.request("/a").await.unwrap(), "full");
    stage.serving(false).await;
    assert_eq!(get(stage.kubelet, READY_PATH, String::new()).await, "not ready\n");
    let _server = Server::start(port).await;
    stage.serving(true).await;
    assert_eq!(stage.request("/a").await.unwrap(), "/a");
}

#[tokio::test]
async fn a_container_with_an_exec_probe_is_ready_by_the_kubelet_s_word() {
    let (server, mut stage) = (Server::start(0).await, Stage::new(Post::Proxy).await);
    let mut assignment = assignment(server.port, None);
    let Program::Pod(pod) = &mut assignment.workload.program else { panic!() };
    let check = Check::Exec { command: vec!["true".into()] };
    pod.serving.probes.readiness = Some(Probe { check, ..Probe::open_port(0) });
    stage.assign(assignment).await;
    let state = stage.state(|it| matches!(it, State::Loading { delay: Some(_), .. } | State::Serving { .. }));
    assert!(format!("{:?}", state.await).contains("exec probe"));
    for is_ready in [true, false] {
        stage.line.send(&kubelet_says(is_ready, 0)).await.unwrap();
        stage.serving(is_ready).await;
    }
}

#[tokio::test]
async fn a_full_pod_refuses_at_once_and_a_drain_finishes_what_it_has() {
    let recipe = RequestLogRecipe { identity: String::new(), includes_probes: false };
    let (mut server, mut stage) = proxied(|it| it.request_log = Some(recipe)).await;
    assert_eq!(stage.request("/a").await.unwrap(), "/a");
    let lines = stage.hear(|it| if let FromAgent::Log(lines) = it { Some(lines) } else { None }).await;
    assert_eq!((&*lines[0].instance, lines[0].text.as_str()), ("abcde", "/a 200 OK"));

    let held = stage.request("/hold");
    let release = server.held.recv().await.unwrap();
    assert_eq!(stage.request("/b").await.unwrap(), "full");

    let hook = tokio::spawn(get(stage.kubelet, DRAIN_PATH, String::new()));
    stage.stop.cancel();
    stage.state(|state| *state == State::Draining).await;
    assert_eq!(stage.request("/b").await.unwrap(), "draining");
    let metrics = get(stage.kubelet, METRICS_PATH, String::new()).await;
    for line in ["requests_total{code=\"200\"} 1\n", "in_flight 1\n", "seconds_count 1\n"] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
    assert!(!hook.is_finished());
    drop(release);
    assert_eq!(held.await.unwrap(), "/hold");
    hook.await.unwrap();
    stage.agent.await.unwrap();
}

#[tokio::test]
async fn a_single_use_pod_leaves_after_its_request() {
    let (_server, mut stage) = proxied(|it| it.target.policy.single_use = true).await;
    assert_eq!(stage.request("/a").await.unwrap(), "/a");
    stage.state(|state| *state == State::Draining).await;
    assert_eq!(stage.request("/b").await.unwrap(), "elsewhere");
}
