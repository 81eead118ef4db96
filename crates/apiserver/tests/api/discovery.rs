use kube::Discovery;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn kube_discovers_every_kind() {
    let api = Fixture::start().await;
    assert_eq!(api.client().apiserver_version().await.unwrap().major, "1");
    let discovery = Discovery::new(api.client()).run().await.unwrap();
    let mut kinds: Vec<String> =
        discovery.groups().flat_map(|group| group.recommended_resources()).map(|(it, _)| it.kind).collect();
    kinds.sort();
    let expected = "ConfigMap ControllerRevision Deployment Event Namespace PersistentVolumeClaim Pod Secret Service ServiceAccount Widget";
    assert_eq!(kinds.join(" "), expected);

    let resources = &api.get("/apis/example.com/v1").await.ok()["resources"];
    assert_eq!([&resources[0]["shortNames"], &resources[0]["categories"]], [&json!(["wd"]), &json!(["all"])]);
    assert_eq!(resources[1]["name"], "widgets/status");
    api.get("/apis/example.com/v2").await.refused(404, "NotFound");
}

#[tokio::test]
async fn openapi_tells_kubectl_that_the_server_validates() {
    let api = Fixture::start().await;
    let index = api.get("/openapi/v3").await.ok();
    let document = api.get(text(&index["paths"]["apis/example.com/v1"]["serverRelativeURL"])).await.ok();
    let patch = &document["paths"]["/apis/example.com/v1/namespaces/{namespace}/widgets/{name}"]["patch"];
    assert_eq!(patch["x-kubernetes-group-version-kind"]["kind"], "Widget");
    assert_eq!(patch["parameters"][1]["name"], "fieldValidation");

    let v2 = api.respond("GET", "/openapi/v2", "", String::new()).await;
    assert_eq!(v2.headers()["content-type"], "application/octet-stream");
    assert!(axum::body::to_bytes(v2.into_body(), 1).await.unwrap().is_empty());
}

#[tokio::test]
async fn probes_answer() {
    let api = Fixture::start().await;
    for path in ["/healthz", "/livez", "/readyz"] {
        assert_eq!(api.respond("GET", path, "", String::new()).await.status(), 200);
    }
}
