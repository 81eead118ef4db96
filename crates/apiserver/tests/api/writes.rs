use futures::future::join_all;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn the_server_owns_identity_and_status_on_create() {
    let api = Fixture::start().await;
    let metadata = json!({"generateName": "w-", "uid": "mine", "generation": 7, "creationTimestamp": null});
    let reply = api.send("POST", WIDGETS, json!({"metadata": metadata, "status": {"ready": true}})).await;
    assert_eq!(reply.code, 201);
    let created = reply.body;
    assert!(name(&created).starts_with("w-") && name(&created).len() == 7);
    assert_eq!(text(&created["metadata"]["uid"]).len(), 36);
    assert!(text(&created["metadata"]["creationTimestamp"]).parse::<jiff::Timestamp>().is_ok());
    assert_eq!((&created["metadata"]["generation"], &created["status"]), (&json!(1), &Value::Null));
    assert_eq!(api.get(&widget(name(&created))).await.ok(), created);
}

#[tokio::test]
async fn only_the_spec_moves_the_generation_and_status_is_written_apart() {
    let api = Fixture::start().await;
    api.add("a").await;
    let (widgets, params) = (widgets(api.client()), PatchParams::default());
    let both = |n: u8| Patch::Merge(json!({"spec": {"size": n}, "status": {"seen": n}}));

    let object = widgets.patch_status("a", &params, &both(2)).await.unwrap();
    assert_eq!(object.data, json!({"spec": {"size": 1}, "status": {"seen": 2}}));
    assert_eq!(
        api.patch("a", json!({"metadata": {"labels": {"x": "y"}}})).await["metadata"]["generation"],
        1
    );

    let object = widgets.patch("a", &params, &both(3)).await.unwrap();
    assert_eq!(object.data, json!({"spec": {"size": 3}, "status": {"seen": 2}}));
    assert_eq!(object.metadata.generation, Some(2));
}

#[tokio::test]
async fn a_write_that_changes_nothing_keeps_the_version_and_sends_no_event() {
    let api = Fixture::start().await;
    let created = api.add("a").await;
    let mut watch = api.watch(WIDGETS, &format!("resourceVersion={}", version(&created))).await;
    assert_eq!(api.send("PUT", &widget("a"), created.clone()).await.ok(), created);
    // The hook puts the default back.
    assert_eq!(api.patch("a", json!({"spec": null, "metadata": {"labels": {}}})).await, created);
    api.add("b").await;
    watch.expect("ADDED b").await;
}

#[tokio::test]
async fn stale_and_unversioned_writes_are_refused() {
    let api = Fixture::start().await;
    let created = api.add("a").await;
    api.patch("a", json!({"spec": {"size": 2}})).await;
    let stale = serde_json::from_value(created.clone()).unwrap();
    let error = widgets(api.client()).replace("a", &PostParams::default(), &stale).await.unwrap_err();
    assert!(matches!(error, kube::Error::Api(status) if status.is_conflict()));
    api.send("PATCH", &widget("a/status"), json!({"metadata": created["metadata"]}))
        .await
        .refused(409, "Conflict");
    api.send("PATCH", &widget("a"), json!({"metadata": {"uid": "other"}})).await.refused(422, "Invalid");
    let status = api.send("PUT", &widget("a"), json!({})).await.refused(422, "Invalid");
    assert_eq!(status["details"]["causes"][0]["field"], "metadata.resourceVersion");
    api.send("POST", WIDGETS, json!({"metadata": {"name": "a"}})).await.refused(409, "AlreadyExists");
}

#[tokio::test]
async fn of_simultaneous_writes_one_put_wins_and_every_patch_lands() {
    let api = Fixture::start().await;
    let (created, url) = (api.add("a").await, widget("a"));
    let put = |size| api.send("PUT", &url, json!({"metadata": created["metadata"], "spec": {"size": size}}));
    assert_eq!(join_all((2..20).map(put)).await.iter().filter(|reply| reply.code == 200).count(), 1);
    join_all((0..100).map(|n| api.patch("a", json!({"metadata": {"labels": {format!("l{n}"): ""}}})))).await;
    assert_eq!(api.get(&url).await.ok()["metadata"]["labels"].as_object().unwrap().len(), 100);
}

#[tokio::test]
async fn a_json_patch_applies_whole_or_not_at_all() {
    let api = Fixture::start().await;
    api.add("a").await;
    let url = widget("a");
    let resize = |from: u8, to: u8| {
        let patch = json!([
            {"op": "add", "path": "/spec/last", "value": to},
            {"op": "test", "path": "/spec/size", "value": from},
            {"op": "replace", "path": "/spec/size", "value": to},
        ]);
        api.send_as("PATCH", &url, "application/json-patch+json", patch.to_string())
    };
    resize(1, 2).await.ok();
    assert_eq!(resize(1, 3).await.refused(422, "Invalid")["details"]["causes"][0]["field"], "patch[1]");
    assert_eq!(api.get(&url).await.ok()["spec"], json!({"size": 2, "last": 2}));
}

#[tokio::test]
async fn a_dry_run_answers_and_stores_nothing() {
    let api = Fixture::start().await;
    api.add("a").await;
    let before = api.get(WIDGETS).await.ok();
    assert_eq!(api.create(&format!("{WIDGETS}?dryRun=All"), json!({"name": "b"})).await["spec"]["size"], 1);
    assert_eq!(api.patch("a?dryRun=All", json!({"spec": {"size": 2}})).await["metadata"]["generation"], 2);
    api.send("DELETE", &widget("a"), json!({"dryRun": ["All"]})).await.ok();
    api.delete(&format!("{WIDGETS}?dryRun=All")).await.ok();
    api.delete(&widget("a?dryRun=true")).await.refused(422, "Invalid");
    assert_eq!(api.get(WIDGETS).await.ok(), before);
}

#[tokio::test]
async fn a_404_names_what_is_missing() {
    let api = Fixture::start().await;
    let status = api.get(&widget("a")).await.refused(404, "NotFound");
    assert_eq!(status["message"], r#"widgets.example.com "a" not found"#);
    assert_eq!(status["details"], json!({"name": "a", "group": "example.com", "kind": "widgets"}));
    for (method, rest) in [("POST", ""), ("PUT", "/a"), ("PATCH", "/a")] {
        let url = format!("{NAMESPACES}/nowhere/secrets{rest}");
        let status =
            api.send(method, &url, json!({"metadata": {"name": "a"}})).await.refused(404, "NotFound");
        assert_eq!(status["message"], r#"namespaces "nowhere" not found"#);
    }
}

#[tokio::test]
async fn malformed_objects_are_refused_with_the_cause() {
    let api = Fixture::start().await;
    let deep = (0..110).fold(json!(1), |inner, _| json!([inner]));
    for (body, code, cause) in [
        (json!("text"), 400, "cannot read the object"),
        (json!({"kind": "Gadget"}), 400, "kind"),
        (json!({"metadata": {"name": "a", "namespace": "other"}}), 400, "metadata.namespace"),
        (json!({"metadata": {"name": "a", "labels": {"n": 1}}}), 400, "metadata.labels.n"),
        (json!({"metadata": {"name": "a", "resourceVersion": "1"}}), 400, "resourceVersion"),
        (json!({"spec": deep}), 400, "levels deep"),
        (json!({}), 422, "name or generateName"),
        (json!({"metadata": {"name": "Not/Valid"}}), 422, "metadata.name"),
        (json!({"metadata": {"name": "a", "labels": {"n": "a b"}}}), 422, "metadata.labels"),
        (json!({"metadata": {"name": "a", "ownerReferences": [{}]}}), 422, "ownerReferences[0].uid"),
    ] {
        let reply = api.send("POST", WIDGETS, body).await;
        assert!(reply.code == code && text(&reply.body["message"]).contains(cause), "{cause}: {reply:?}");
    }
    api.send_as("POST", WIDGETS, "application/json", "{".into()).await.refused(400, "BadRequest");
}

#[tokio::test]
async fn formats_that_are_not_served_name_the_way_round() {
    let api = Fixture::start().await;
    for (method, url, media_type, advice) in [
        ("PATCH", widget("a"), "application/apply-patch+cbor", "application/apply-patch+yaml"),
        ("PATCH", widget("a"), "application/strategic-merge-patch+json", "--type merge"),
        ("POST", SECRETS.into(), "application/cbor", "application/json"),
    ] {
        let status =
            api.send_as(method, &url, media_type, "{}".into()).await.refused(415, "UnsupportedMediaType");
        assert!(text(&status["message"]).contains(advice), "{status}");
    }
    api.delete("/api/v1/secrets").await.refused(405, "MethodNotAllowed");
    api.delete(NAMESPACES).await.refused(405, "MethodNotAllowed");
}

#[tokio::test]
async fn neither_a_body_nor_an_object_passes_three_mebibytes() {
    let api = Fixture::start().await;
    api.add("a").await;
    let grow = |field: &str, mebibytes: usize| json!({"spec": {field: "x".repeat(mebibytes << 20)}});
    let status = api.send("PATCH", &widget("a"), grow("a", 3)).await.refused(413, "RequestEntityTooLarge");
    assert!(text(&status["message"]).starts_with("the request body is larger than the limit of 3 MiB"));
    api.patch("a", grow("a", 2)).await;
    let status = api.send("PATCH", &widget("a"), grow("b", 1)).await.refused(413, "RequestEntityTooLarge");
    assert!(text(&status["message"]).starts_with(r#"Widget "a" is larger"#));
}
