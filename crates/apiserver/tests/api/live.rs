//! Views of live state, with a list in place of running things.

use std::sync::Arc;

use futures::{StreamExt, stream};
use hearth_apiserver::{LiveKind, LiveState, PodLog, PodLogLine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::*;

const PODS: &str = "/api/v1/namespaces/default/pods";

#[derive(Default)]
struct Pods(Mutex<Vec<Value>>);

impl Pods {
    fn set(&self, pods: &[(&str, &str)]) {
        let pod = |(name, tier): &(&str, &str)| {
            let metadata = json!({"name": name, "namespace": "default", "labels": {"tier": tier}});
            json!({"metadata": metadata, "spec": {"containers": [{"name": "main"}]}})
        };
        *self.0.lock() = pods.iter().map(pod).collect();
    }
}

impl LiveState for Pods {
    fn objects(&self, kind: LiveKind) -> Vec<Value> {
        if kind == LiveKind::Pod { self.0.lock().clone() } else { Vec::new() }
    }

    fn log(&self, _: &str, _: &str, _: &str) -> PodLog {
        let line = |day: u8| PodLogLine {
            time: format!("2020-01-0{day}T00:00:00Z").parse().unwrap(),
            text: format!("day {day}"),
        };
        PodLog { past: (1..=3).map(line).collect(), to_come: stream::iter([vec![line(4)]]).boxed() }
    }
}

async fn showing(pods: &[(&str, &str)]) -> (Fixture, Arc<Pods>) {
    let (Fixture { server, folder }, live) = (Fixture::start().await, Arc::new(Pods::default()));
    live.set(pods);
    (Fixture { server: server.showing(live.clone()), folder }, live)
}

#[tokio::test]
async fn a_read_shows_the_present_and_only_a_change_makes_a_new_version() {
    let (api, live) = showing(&[("z", "web"), ("a", "db")]).await;
    let first = api.get(PODS).await.ok();
    assert_eq!(names(&first), ["a", "z"]);
    assert!(version(&first["items"][0]) > version(&first["items"][1]), "the later one is newer");
    assert_eq!(api.get(PODS).await.ok(), first);
    assert_eq!(api.names("/api/v1/pods?labelSelector=tier%3Ddb").await, ["a"]);

    live.set(&[("a", "web")]);
    let changed = api.get(&format!("{PODS}/a")).await.ok();
    assert!(version(&changed) > version(&first));
    assert_eq!(changed["metadata"]["uid"], first["items"][0]["metadata"]["uid"]);
    api.get(&format!("{PODS}/z")).await.refused(404, "NotFound");
}

#[tokio::test]
async fn a_watch_goes_on_from_a_list_with_nobody_else_reading() {
    let (api, live) = showing(&[("a", "web")]).await;
    let listed = version(&api.get(PODS).await.ok());
    live.set(&[("a", "web"), ("b", "web")]);
    let mut watch = api.watch(PODS, &format!("resourceVersion={listed}&labelSelector=tier%3Dweb")).await;
    watch.expect("ADDED b").await;
    live.set(&[("a", "db")]);
    watch.expect("DELETED a").await;
    watch.expect("DELETED b").await;

    for stranger in [1, u32::MAX] {
        let mut watch = api.watch(PODS, &format!("resourceVersion={stranger}")).await;
        assert_eq!(watch.expect("ERROR").await["code"], 410);
    }
}

#[tokio::test]
async fn every_write_is_refused() {
    let (api, _) = showing(&[("a", "web")]).await;
    let pod = format!("{PODS}/a");
    let scale = "/apis/apps/v1/namespaces/default/deployments/a/scale";
    let events = "/api/v1/namespaces/default/events";
    for (method, url) in [
        ("POST", PODS),
        ("PUT", &pod),
        ("DELETE", &pod),
        ("DELETE", PODS),
        ("PATCH", scale),
        ("POST", events),
    ] {
        let refusal = api.send(method, url, json!({})).await.refused(405, "MethodNotAllowed");
        assert!(text(&refusal["message"]).contains("read-only view"), "{refusal}");
    }
}

#[tokio::test]
async fn ways_into_a_pod_are_refused_by_name() {
    let (api, _) = showing(&[("a", "web")]).await;
    for (part, name) in [("exec", "exec"), ("attach", "attach"), ("portforward", "port-forward")] {
        for method in ["GET", "POST"] {
            let refusal = api
                .send(method, &format!("{PODS}/a/{part}"), json!({}))
                .await
                .refused(405, "MethodNotAllowed");
            assert!(text(&refusal["message"]).starts_with(&format!("{name} is not supported")), "{refusal}");
        }
    }
}

#[tokio::test]
async fn an_owner_that_is_not_stored_counts_as_present() {
    let api = Fixture::start().await;
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "elsewhere", "uid": "1"});
    api.create(WIDGETS, json!({"name": "a", "ownerReferences": [owner]})).await;
    api.add("b").await;
    assert_eq!(api.names(WIDGETS).await, ["a", "b"]);
}

#[tokio::test]
async fn a_log_is_cut_as_its_options_say() {
    let (api, _) = showing(&[("a", "web")]).await;
    for (query, expected) in [
        ("container=main", "day 1\nday 2\nday 3\n"),
        ("tailLines=0", ""),
        ("tailLines=1&follow=true", "day 3\nday 4\n"),
        ("sinceTime=2020-01-03T00:00:00Z&timestamps=true", "2020-01-03T00:00:00.000000000Z day 3\n"),
        ("sinceSeconds=60", ""),
        ("limitBytes=8&follow=true", "day 1\nda"),
    ] {
        let response = api.respond("GET", &format!("{PODS}/a/log?{query}"), "", String::new()).await;
        assert_eq!(axum::body::to_bytes(response.into_body(), 1000).await.unwrap(), expected, "{query}");
    }
    for query in ["container=other", "previous=true", "tailLines=-1", "sinceTime=now", "stream=Stderr"] {
        api.get(&format!("{PODS}/a/log?{query}")).await.refused(400, "BadRequest");
    }
    api.get(&format!("{PODS}/b/log")).await.refused(404, "NotFound");
}
