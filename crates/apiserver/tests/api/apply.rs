//! What a comparison with a cluster cannot show: hooks, YAML, limits and the wording of refusals.

use serde_json::{Value, json};

use crate::harness::*;

const APPLY: &str = "application/apply-patch+yaml";

async fn apply(api: &Fixture, query: &str, body: impl ToString) -> Reply {
    api.send_as("PATCH", &widget(&format!("a?{query}")), APPLY, body.to_string()).await
}

fn owners(object: &Value) -> Value {
    let records = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    records.map(|record| (text(&record["manager"]), record["fieldsV1"].clone())).collect()
}

#[tokio::test]
async fn yaml_creates_an_object_and_applying_it_again_changes_nothing() {
    let api = Fixture::start().await;
    let yaml = "# comment\nmetadata:\n  labels: &both {a: b}\n  annotations: *both\nspec:\n  mode: 0644\n";
    let created = apply(&api, "fieldManager=one", yaml).await;
    assert_eq!((created.code, &created.body["spec"]), (201, &json!({"mode": 420, "size": 1})));
    assert_eq!(created.body["metadata"]["annotations"], json!({"a": "b"}));
    let again = apply(&api, "fieldManager=one", yaml).await;
    assert_eq!((again.code, again.body), (200, created.body));
}

#[tokio::test]
async fn an_applier_owns_neither_a_hooks_default_nor_an_unknown_field() {
    let api = Fixture::start().await;
    let body = json!({"metadata": {"lables": {}}, "spec": {"colour": "red", "szie": 2}});
    apply(&api, "fieldManager=one&fieldValidation=Strict", &body).await.refused(400, "BadRequest");
    let reply = apply(&api, "fieldManager=one", &body).await;
    assert_eq!(reply.warnings.len(), 2, "{reply:?}");
    assert_eq!(owners(&reply.ok()), json!({"one": {"f:spec": {"f:colour": {}}}}));
    assert_eq!(apply(&api, "fieldManager=two", json!({"spec": {"size": 3}})).await.ok()["spec"]["size"], 3);
}

#[tokio::test]
async fn a_conflict_names_each_field_and_its_manager() {
    let api = Fixture::start().await;
    apply(&api, "fieldManager=one", json!({"spec": {"a": 1, "b": 1}})).await.ok();
    let before = api.patch("a?fieldManager=two", json!({"spec": {"c": 1}})).await;
    let body = json!({"spec": {"a": 2, "b": 2, "c": 2}});
    let status = apply(&api, "fieldManager=three", &body).await.refused(409, "Conflict");
    assert_eq!(
        status["message"],
        "Apply failed with 3 conflicts: conflicts with \"one\":\n- .spec.a\n- .spec.b\n\
         conflicts with \"two\" using example.com/v1:\n- .spec.c"
    );
    assert_eq!(api.get(&widget("a")).await.ok(), before);
    let forced = apply(&api, "fieldManager=three&force=true", &body).await.ok();
    assert_eq!(owners(&forced), json!({"three": {"f:spec": {"f:a": {}, "f:b": {}, "f:c": {}}}}));
}

#[tokio::test]
async fn bad_applies_are_refused_with_the_cause() {
    let api = Fixture::start().await;
    let bomb = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    for (query, body, code, cause) in [
        ("", "{}", 422, "fieldManager"),
        ("fieldManager=a%0Ab", "{}", 422, "printable"),
        ("fieldManager=m", "spec: [", 400, "not valid YAML"),
        ("fieldManager=m", "a: 1\n---\na: 2", 400, "not valid YAML"),
        ("fieldManager=m", &bomb, 400, "once its aliases are expanded"),
        ("fieldManager=m", "", 400, "cannot read the object"),
        ("fieldManager=m", "[]", 400, "cannot read the object"),
        ("fieldManager=m", "metadata: {managedFields: []}", 400, "managedFields must be nil"),
        ("fieldManager=m", "metadata: {finalizers: [a, a]}", 422, r#"metadata.finalizers[="a"]: Duplicate"#),
        ("fieldManager=m", "metadata: {uid: gone}", 409, "uid mismatch"),
    ] {
        let reply = apply(&api, query, body).await;
        assert!(reply.code == code && text(&reply.body["message"]).contains(cause), "{cause}: {reply:?}");
    }
    api.send("PATCH", &widget("a?force=true"), json!({})).await.refused(422, "Invalid");
    assert!(api.names(WIDGETS).await.is_empty());
}

#[tokio::test]
async fn the_oldest_updaters_are_merged_and_no_field_loses_its_owner() {
    let api = Fixture::start().await;
    api.add("a").await;
    for n in 10..30 {
        api.patch(&format!("a?fieldManager=m{n}"), json!({"spec": {format!("field{n}"): 1}})).await;
    }
    let owners = owners(&api.get(&widget("a")).await.ok());
    assert_eq!(owners.as_object().unwrap().len(), 10);
    assert!(owners["ancient-changes"]["f:spec"]["f:field10"].is_object());
    assert!((10..30).all(|n| owners.to_string().contains(&format!("f:field{n}"))));
}

#[tokio::test]
async fn records_do_not_make_the_deepest_object_too_deep_to_patch_or_list() {
    let api = Fixture::start().await;
    let deep = (0..98).fold(json!(1), |inner, _| json!({"a": inner}));
    apply(&api, "fieldManager=one", json!({"spec": {"deep": deep}})).await.ok();
    api.patch("a", json!({"spec": {"size": 2}})).await;
    assert_eq!(api.names(WIDGETS).await, ["a"]);
}

#[tokio::test]
async fn unreadable_records_are_refused() {
    let api = Fixture::start().await;
    api.add("a").await;
    let patch = json!({"metadata": {"managedFields": [{"manager": "m", "operation": "Steal"}]}});
    let status = api.send("PATCH", &widget("a"), patch).await.refused(400, "BadRequest");
    assert!(text(&status["message"]).contains("metadata.managedFields[0]"), "{status}");
}
