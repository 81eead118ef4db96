//! Bodies as Go clients send them, put together field by field.

use axum::body::Body;
use http::Request;
use serde_json::json;
use tower::ServiceExt;

use crate::harness::*;

/// A string, bytes or a message.
fn field(number: u32, parts: &[&[u8]]) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(number, &parts.concat(), &mut encoded);
    encoded
}

fn string(number: u32, text: &str) -> Vec<u8> {
    field(number, &[text.as_bytes()])
}

fn body(kind: &str, fields: &[&[u8]]) -> Vec<u8> {
    [b"k8s\0".to_vec(), field(1, &[&string(1, "v1"), &string(2, kind)]), field(2, fields)].concat()
}

async fn send(api: &Fixture, method: &str, url: &str, body: Vec<u8>) -> Reply {
    let request = Request::builder()
        .method(method)
        .uri(url)
        .header("content-type", "application/vnd.kubernetes.protobuf");
    Reply::read(api.server.router().oneshot(request.body(Body::from(body)).unwrap()).await.unwrap()).await
}

#[tokio::test]
async fn an_update_carries_owners_finalizers_and_records() {
    let api = Fixture::start().await;
    let uid = text(&api.add("a").await["metadata"]["uid"]).to_owned();
    api.create(SECRETS, json!({"name": "s"})).await;
    let (controller, immutable, in_1970) = ([6 << 3, 1], [5 << 3, 1], [1 << 3, 60]);
    let owner = [string(1, "Widget"), string(3, "a"), string(4, &uid), string(5, "example.com/v1")].concat();
    let record = [
        [string(1, "go"), string(2, "Apply"), string(3, "v1"), field(4, &[&in_1970])].concat(),
        [string(6, "FieldsV1"), field(7, &[&string(1, r#"{"f:type":{}}"#)]), string(8, "")].concat(),
    ];
    let unset = [string(2, ""), string(5, ""), string(6, ""), field(8, &[])].concat();
    let metadata = [
        string(1, "s"),
        unset,
        field(13, &[&owner, &controller]),
        string(14, "a.io/f"),
        field(17, &[&record.concat()]),
    ];
    let data = [
        field(2, &[&string(1, "raw"), &field(2, &[&[0, 255]])]),
        field(4, &[&string(1, "plain"), &string(2, "x")]),
    ];
    let secret =
        body("Secret", &[&field(1, &[&metadata.concat()]), &data.concat(), &string(3, ""), &immutable]);

    let stored = send(&api, "PUT", &format!("{SECRETS}/s?fieldValidation=Strict"), secret).await.ok();
    assert_eq!(
        (&stored["data"], &stored["immutable"]),
        (&json!({"raw": "AP8=", "plain": "eA=="}), &json!(true))
    );
    let metadata = &stored["metadata"];
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "a", "uid": uid, "controller": true});
    assert_eq!(
        (&metadata["ownerReferences"], &metadata["finalizers"]),
        (&json!([owner]), &json!(["a.io/f"]))
    );
    assert_eq!(
        metadata["managedFields"][0],
        json!({
            "manager": "go", "operation": "Apply", "apiVersion": "v1", "time": "1970-01-01T00:01:00Z",
            "fieldsType": "FieldsV1", "fieldsV1": {"f:type": {}},
        })
    );
}

#[tokio::test]
async fn delete_options_take_effect() {
    let api = Fixture::start().await;
    api.create(SECRETS, json!({"name": "s"})).await;
    let url = format!("{SECRETS}/s");
    let delete = async |options: &[&[u8]]| send(&api, "DELETE", &url, body("DeleteOptions", options)).await;
    delete(&[&field(2, &[&string(1, "another uid")])]).await.refused(409, "Conflict");
    let tried = delete(&[&string(4, "Orphan"), &string(5, "All")]).await.ok();
    assert_eq!(tried["metadata"]["finalizers"], json!(["orphan"]));
    assert_eq!(delete(&[]).await.ok()["status"], "Success");
}

#[tokio::test]
async fn what_cannot_be_read_is_refused() {
    let api = Fixture::start().await;
    let named = field(1, &[&string(1, "s")]);
    let whole = body("Secret", &[&named]);
    for broken in [b"{}".to_vec(), whole[..whole.len() - 1].to_vec(), body("ConfigMap", &[&named])] {
        send(&api, "POST", SECRETS, broken).await.refused(400, "BadRequest");
    }
    let revisions = "/apis/apps/v1/namespaces/default/controllerrevisions";
    let reply = send(&api, "POST", revisions, body("ControllerRevision", &[&named])).await;
    assert!(text(&reply.refused(415, "UnsupportedMediaType")["message"]).contains("--dry-run=client"));
}
