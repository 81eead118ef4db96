use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event};
use serde_json::json;

use crate::harness::*;

const WATCH_LIST: &str = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";

/// Writes more than the history holds, to one widget.
async fn overflow_history(api: &Fixture, name: &str) {
    for filler in ["a", "b", "c", "d"] {
        api.patch(name, json!({"spec": {"filler": filler.repeat(1 << 20)}})).await;
    }
}

#[tokio::test]
async fn without_a_version_a_watch_starts_with_what_exists() {
    for query in ["", "resourceVersion=0"] {
        let api = Fixture::start().await;
        api.add("a").await;
        let mut watch = api.watch(WIDGETS, query).await;
        let changed = api.patch("a", json!({"spec": {"size": 2}})).await;
        api.delete(&widget("a")).await.ok();
        assert_eq!(watch.expect("ADDED a").await["spec"]["size"], 1);
        assert_eq!(watch.expect("MODIFIED a").await, changed);
        assert_eq!(version(&watch.expect("DELETED a").await), version(&changed) + 1);
    }
}

#[tokio::test]
async fn from_a_version_a_watch_sends_only_later_changes_in_its_scope() {
    let api = Fixture::start().await;
    let first = api.add("a").await;
    api.create(NAMESPACES, json!({"name": "other"})).await;
    api.create(&WIDGETS.replace("default", "other"), json!({"name": "elsewhere"})).await;
    api.add("b").await;
    let mut watch = api.watch(WIDGETS, &format!("resourceVersion={}", version(&first))).await;
    watch.expect("ADDED b").await;
    tokio::join!(watch.expect("ADDED c"), api.add("c"));
}

#[tokio::test]
async fn entering_a_selector_is_added_and_leaving_it_is_deleted() {
    let api = Fixture::start().await;
    let mut watch = api.watch(WIDGETS, "labelSelector=on%3Dyes").await;
    api.add("a").await;
    api.patch("a", json!({"metadata": {"labels": {"on": "yes"}}})).await;
    let left = api.patch("a", json!({"metadata": {"labels": {"on": "no"}}})).await;
    api.delete(&widget("a")).await.ok();
    api.create(WIDGETS, json!({"name": "b", "labels": {"on": "yes"}})).await;

    watch.expect("ADDED a").await;
    let last_seen = watch.expect("DELETED a").await;
    assert_eq!((version(&last_seen), text(&last_seen["metadata"]["labels"]["on"])), (version(&left), "yes"));
    watch.expect("ADDED b").await;
}

#[tokio::test]
async fn a_slow_reader_or_an_unusable_version_gets_410_in_the_stream() {
    let api = Fixture::start().await;
    let from_first = format!("resourceVersion={}", version(&api.add("a").await));
    let slow = api.watch(WIDGETS, &from_first).await;
    let mut quiet = api.watch(SECRETS, &from_first).await;
    overflow_history(&api, "a").await;

    let (old, foreign) =
        (api.watch(WIDGETS, &from_first).await, api.watch(WIDGETS, "resourceVersion=999").await);
    for mut watch in [slow, old, foreign] {
        let status = watch.expect("ERROR").await;
        assert_eq!((&status["code"], text(&status["reason"])), (&json!(410), "Expired"));
        assert_eq!(watch.next().await, None);
    }
    api.create(SECRETS, json!({"name": "s"})).await;
    quiet.expect("ADDED s").await;
}

#[tokio::test]
async fn a_watch_ends_at_its_timeout_with_a_bookmark_if_asked() {
    let api = Fixture::start().await;
    let unrelated = api.create(SECRETS, json!({"name": "s"})).await;
    let mut plain = api.watch(WIDGETS, "resourceVersion=1&timeoutSeconds=1").await;
    let mut marked = api.watch(WIDGETS, "resourceVersion=1&timeoutSeconds=1&allowWatchBookmarks=true").await;
    let bookmark = marked.expect("BOOKMARK").await;
    assert_eq!((text(&bookmark["kind"]), version(&bookmark)), ("Widget", version(&unrelated)));
    assert_eq!((marked.next().await, plain.next().await), (None, None));
}

#[tokio::test]
async fn a_watch_list_sends_one_moment_across_pages_and_marks_its_end() {
    let api = Fixture::start().await;
    let large = json!({"metadata": {"name": "a"}, "spec": {"filler": "x".repeat(1 << 20)}});
    api.send("POST", WIDGETS, large).await.ok();
    let last = api.add("b").await;
    let mut watch = api.watch(WIDGETS, WATCH_LIST).await;
    api.delete(&widget("b")).await.ok();

    watch.expect("ADDED a").await;
    watch.expect("ADDED b").await;
    let bookmark = watch.expect("BOOKMARK").await;
    assert_eq!(bookmark["metadata"]["annotations"]["k8s.io/initial-events-end"], "true");
    assert_eq!(version(&bookmark), version(&last));
    watch.expect("DELETED b").await;
    api.get(&format!("{WIDGETS}?watch=true&sendInitialEvents=true")).await.refused(422, "Invalid");
}

#[tokio::test]
async fn kubes_watcher_lists_follows_and_recovers_from_expiry() {
    for config in [watcher::Config::default().page_size(1), watcher::Config::default().streaming_lists()] {
        let api = Fixture::start().await;
        api.add("a").await;
        api.add("b").await;
        let mut steps = pin!(watcher::watcher(widgets(api.client()), config).map(|event| match event {
            Ok(Event::Init) => "init".to_owned(),
            Ok(Event::InitDone) => "done".to_owned(),
            Ok(Event::InitApply(object) | Event::Apply(object)) => object.name_any(),
            Ok(Event::Delete(object)) => format!("-{}", object.name_any()),
            Err(_) => "error".to_owned(),
        }));
        let mut until = async |last: &str| {
            let seen = steps.as_mut().take_while(|step| std::future::ready(step != last));
            soon(seen.filter(|step| std::future::ready(step != "init")).collect::<Vec<_>>()).await
        };
        assert_eq!(until("done").await, ["a", "b"]);
        api.delete(&widget("b")).await.ok();
        assert!(until("-b").await.is_empty());
        overflow_history(&api, "a").await;
        assert_eq!(until("done").await, ["error", "a"]);
    }
}

#[tokio::test]
async fn a_watch_can_carry_metadata_alone() {
    let api = Fixture::start().await;
    api.add("a").await;
    let request = kube::core::Request::new(WIDGETS).watch_metadata(&Default::default(), "0").unwrap();
    let mut events = pin!(api.client().request_events::<serde_json::Value>(request).await.unwrap());
    let event = json!(soon(events.try_next()).await.unwrap());
    assert_eq!((name(&event["object"]), event["object"].get("spec")), ("a", None));
}
