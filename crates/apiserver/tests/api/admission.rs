use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn field_validation_decides_what_an_unknown_field_leads_to() {
    let api = Fixture::start().await;
    let create = async |query: &str| {
        let object =
            json!({"metadata": {"generateName": "a", "lables": {}}, "spec": {"szie": 2, "legacy": 1}});
        api.send("POST", &format!("{WIDGETS}?{query}"), object).await
    };
    let status = create("fieldValidation=Strict").await.refused(400, "BadRequest");
    assert!(
        text(&status["message"]).contains(r#"unknown field "metadata.lables", unknown field "spec.szie""#)
    );

    let warned = create("").await;
    let expected = [
        r#"299 - "unknown field \"metadata.lables\"""#,
        r#"299 - "unknown field \"spec.szie\": did you mean size?""#,
        r#"299 - "spec.legacy: has no effect""#,
    ];
    assert_eq!(warned.warnings, expected);
    assert_eq!(warned.body["spec"], json!({"size": 1, "legacy": 1}));
    assert_eq!(warned.body["metadata"].get("lables"), None);
    assert_eq!(create("fieldValidation=Ignore").await.warnings, expected[2..]);
}

#[tokio::test]
async fn a_hook_sees_the_old_object_and_its_errors_become_causes() {
    let api = Fixture::start().await;
    api.add("a").await;
    let reply = api.send("PATCH", &widget("a"), json!({"spec": {"shape": "round", "szie": 1}})).await;
    assert_eq!(reply.warnings.len(), 1);
    let status = reply.refused(422, "Invalid");
    assert_eq!(status["message"], r#"Widget.example.com "a" is invalid: spec.shape: is immutable"#);
    assert_eq!(status["details"]["causes"][0]["field"], "spec.shape");
}

#[tokio::test]
async fn a_hook_that_panics_fails_one_request() {
    let api = Fixture::start().await;
    api.send("POST", WIDGETS, json!({"spec": {"panic": true}})).await.refused(500, "InternalError");
    assert_eq!(name(&api.add("a").await), "a");
}

#[tokio::test]
async fn a_secret_folds_string_data_takes_strategic_patches_and_can_be_sealed() {
    let api = Fixture::start().await;
    let secrets: Api<Secret> = Api::default_namespaced(api.client());
    let secret = json!({"metadata": {"name": "s"}, "stringData": {"a": "1", "b": "2"}});
    secrets.create(&PostParams::default(), &serde_json::from_value(secret).unwrap()).await.unwrap();

    let patch = Patch::Strategic(json!({"data": {"a": null}, "stringData": {"b": "3"}, "immutable": true}));
    let secret = json!(secrets.patch("s", &PatchParams::default(), &patch).await.unwrap());
    assert_eq!((&secret["data"], secret.get("stringData")), (&json!({"b": "Mw=="}), None));

    let url = format!("{SECRETS}/s");
    api.send("PATCH", &url, json!({"stringData": {"b": "4"}})).await.refused(422, "Invalid");
    api.send(
        "PUT",
        &url,
        json!({"metadata": {"labels": {"a": "b"}}, "stringData": {"b": "3"}, "immutable": true}),
    )
    .await
    .ok();
}

#[tokio::test]
async fn a_controller_revision_can_be_renumbered_but_not_rewritten() {
    let api = Fixture::start().await;
    let revisions: Api<ControllerRevision> = Api::default_namespaced(api.client());
    let revision = json!({"metadata": {"name": "r"}, "revision": 1, "data": {"code": null}});
    revisions.create(&PostParams::default(), &serde_json::from_value(revision).unwrap()).await.unwrap();
    let url = "/apis/apps/v1/namespaces/default/controllerrevisions/r";
    assert_eq!(api.send("PATCH", url, json!({"revision": 2})).await.ok()["data"], json!({"code": null}));
    api.send("PATCH", url, json!({"data": {"code": 1}})).await.refused(422, "Invalid");
}
