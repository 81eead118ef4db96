use futures::future::join_all;
use kube::api::{DeleteParams, ListParams};
use serde_json::{Value, json};

use crate::harness::*;

const HOLD: [&str; 1] = ["example.com/hold"];

pub fn reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name(owner),
        "uid": owner["metadata"]["uid"],
        "blockOwnerDeletion": true,
    })
}

async fn add_owned(api: &Fixture, name: &str, owners: &[&Value]) -> Value {
    let owners: Vec<Value> = owners.iter().copied().map(reference).collect();
    api.create(WIDGETS, json!({"name": name, "ownerReferences": owners})).await
}

fn release() -> Value {
    json!({"metadata": {"finalizers": null}})
}

#[tokio::test]
async fn a_deletion_checks_preconditions_and_answers_with_the_uid() {
    let api = Fixture::start().await;
    let created = api.add("a").await;
    for preconditions in [json!({"uid": "other"}), json!({"resourceVersion": "1"})] {
        api.send("DELETE", &widget("a"), json!({"preconditions": preconditions}))
            .await
            .refused(409, "Conflict");
    }
    let status = widgets(api.client()).delete("a", &DeleteParams::background()).await.unwrap().unwrap_right();
    assert!(status.is_success());
    assert_eq!(status.details.unwrap().uid, text(&created["metadata"]["uid"]));
    api.delete(&widget("a")).await.refused(404, "NotFound");
}

#[tokio::test]
async fn finalizers_keep_an_object_until_the_last_is_removed() {
    let api = Fixture::start().await;
    api.create(WIDGETS, json!({"name": "a", "finalizers": HOLD})).await;
    let mut watch = api.watch(WIDGETS, "").await;
    let marked = api.delete(&widget("a")).await.ok();
    assert!(marked["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(api.delete(&widget("a")).await.ok(), marked);
    assert_eq!(api.patch("a", json!({"metadata": {"deletionTimestamp": null}})).await, marked);
    api.send("PATCH", &widget("a"), json!({"metadata": {"finalizers": ["a.io/new"]}}))
        .await
        .refused(422, "Invalid");
    api.patch("a", release()).await;
    for event in ["ADDED a", "MODIFIED a", "DELETED a"] {
        watch.expect(event).await;
    }
}

#[tokio::test]
async fn dependants_go_with_their_last_owner() {
    let api = Fixture::start().await;
    let (root, other) = (api.add("root").await, api.add("other").await);
    let child = add_owned(&api, "child", &[&root]).await;
    api.create(SECRETS, json!({"name": "grandchild", "ownerReferences": [reference(&child)]})).await;
    add_owned(&api, "shared", &[&root, &other]).await;

    api.delete(&widget("root")).await.ok();
    assert_eq!(api.names(WIDGETS).await, ["other", "shared"]);
    assert!(api.names(SECRETS).await.is_empty());
    assert_eq!(
        api.get(&widget("shared")).await.ok()["metadata"]["ownerReferences"],
        json!([reference(&other)])
    );
}

#[tokio::test]
async fn an_object_born_without_its_owner_is_collected_unless_that_kind_is_not_served() {
    let api = Fixture::start().await;
    let mut owner = api.add("owner").await;
    api.delete(&widget("owner")).await.ok();
    api.add("owner").await;
    let late = json!({"metadata": {"name": "late", "ownerReferences": [reference(&owner)]}});
    assert!(api.send("POST", WIDGETS, late).await.warnings[0].contains("will be deleted"));
    owner["kind"] = "Foreign".into();
    add_owned(&api, "kept", &[&owner]).await;
    assert_eq!(api.names(WIDGETS).await, ["kept", "owner"]);
}

#[tokio::test]
async fn orphans_stay_and_lose_the_reference() {
    let api = Fixture::start().await;
    add_owned(&api, "child", &[&api.add("root").await]).await;
    widgets(api.client()).delete("root", &DeleteParams::orphan()).await.unwrap();
    assert_eq!(api.names(WIDGETS).await, ["child"]);
    assert_eq!(api.get(&widget("child")).await.ok()["metadata"].get("ownerReferences"), None);
}

#[tokio::test]
async fn a_foreground_deletion_waits_for_the_whole_tree() {
    let api = Fixture::start().await;
    let child = add_owned(&api, "child", &[&api.add("root").await]).await;
    api.create(WIDGETS, json!({"name": "leaf", "ownerReferences": [reference(&child)], "finalizers": HOLD}))
        .await;
    widgets(api.client()).delete("root", &DeleteParams::foreground()).await.unwrap();
    let list = api.get(WIDGETS).await.ok();
    assert_eq!(names(&list), ["child", "leaf", "root"]);

    let mut watch = api.watch(WIDGETS, &format!("resourceVersion={}", version(&list))).await;
    api.patch("leaf", release()).await;
    for event in ["DELETED leaf", "DELETED child", "DELETED root"] {
        watch.expect(event).await;
    }
}

#[tokio::test]
async fn owners_in_a_circle_do_not_wait_for_each_other() {
    let api = Fixture::start().await;
    let b = add_owned(&api, "b", &[&api.add("a").await]).await;
    api.patch("a", json!({"metadata": {"ownerReferences": [reference(&b)]}})).await;
    api.delete(&widget("a?propagationPolicy=Foreground")).await.ok();
    assert!(api.names(WIDGETS).await.is_empty());
}

#[tokio::test]
async fn a_namespace_goes_after_all_its_contents() {
    let api = Fixture::start().await;
    api.create(NAMESPACES, json!({"name": "team"})).await;
    api.create(SECRETS, json!({"name": "elsewhere"})).await;
    let (team, secrets) = (format!("{NAMESPACES}/team"), format!("{NAMESPACES}/team/secrets"));
    join_all((0..300).map(|n| api.create(&secrets, json!({"name": format!("s{n}")})))).await;
    api.create(&secrets, json!({"name": "held", "finalizers": HOLD})).await;
    let mut watch = api.watch(NAMESPACES, "fieldSelector=metadata.name%3Dteam").await;

    assert_eq!(api.delete(&team).await.ok()["status"]["phase"], "Terminating");
    let status =
        api.send("POST", &secrets, json!({"metadata": {"name": "late"}})).await.refused(403, "Forbidden");
    assert_eq!(status["details"]["causes"][0]["reason"], "NamespaceTerminating");
    api.send("PATCH", &format!("{secrets}/held"), release()).await.ok();
    for event in ["ADDED team", "MODIFIED team", "DELETED team"] {
        watch.expect(event).await;
    }
    assert_eq!(api.names("/api/v1/secrets").await, ["elsewhere"]);
}

#[tokio::test]
async fn the_default_namespace_exists_and_stays() {
    let api = Fixture::start().await;
    let url = format!("{NAMESPACES}/default");
    api.delete(&url).await.refused(403, "Forbidden");
    assert_eq!(api.get(&url).await.ok()["status"]["phase"], "Active");
}

#[tokio::test]
async fn a_collection_is_deleted_by_selector() {
    let api = Fixture::start().await;
    api.add("kept").await;
    join_all((0..150).map(|n| api.create(WIDGETS, json!({"name": format!("w{n}"), "labels": {"old": ""}}))))
        .await;
    let selector = ListParams::default().labels("old");
    let deleted = widgets(api.client()).delete_collection(&DeleteParams::default(), &selector).await.unwrap();
    assert_eq!(deleted.unwrap_left().items.len(), 150);
    assert_eq!(api.names(WIDGETS).await, ["kept"]);
}

#[tokio::test]
async fn a_foreground_deletion_reaches_past_a_held_dependant() {
    let api = Fixture::start().await;
    let root = api.add("root").await;
    let held = api
        .create(WIDGETS, json!({"name": "held", "ownerReferences": [reference(&root)], "finalizers": HOLD}))
        .await;
    let mut loose = reference(&held);
    loose["blockOwnerDeletion"] = false.into();
    api.create(WIDGETS, json!({"name": "leaf", "ownerReferences": [loose]})).await;
    api.delete(&widget("root?propagationPolicy=Foreground")).await.ok();
    assert_eq!(api.names(WIDGETS).await, ["held", "root"]);
}
