//! A server in a folder of its own, with one custom kind: `Widget`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use futures::StreamExt;
use hearth_apiserver::{ApiServer, FieldIssue, Kind, OpenError, Verdict};
use http::{Request, Response};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::{Value, json};
use tempfile::TempDir;
use tower::ServiceExt;

pub const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
pub const SECRETS: &str = "/api/v1/namespaces/default/secrets";
pub const NAMESPACES: &str = "/api/v1/namespaces";
pub const MERGE: &str = "application/merge-patch+json";

pub struct Fixture {
    pub server: ApiServer,
    pub folder: TempDir,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub async fn read(response: Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        Self {
            code: head.status.as_u16(),
            body: serde_json::from_slice(&body).unwrap(),
            warnings: head.headers.get_all("warning").iter().map(|it| it.to_str().unwrap().into()).collect(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn refused(self, code: u16, reason: &str) -> Value {
        assert_eq!((self.code, self.body["reason"].as_str()), (code, Some(reason)), "{self:?}");
        assert_eq!([&self.body["kind"], &self.body["status"]], ["Status", "Failure"]);
        assert_eq!(self.body["code"], code);
        self.body
    }
}

impl Fixture {
    pub async fn start() -> Self {
        Self::in_folder(TempDir::new().unwrap()).await
    }

    pub async fn in_folder(folder: TempDir) -> Self {
        Self { server: open(&database(&folder)).await.unwrap(), folder }
    }

    pub fn stop(self) -> TempDir {
        self.folder
    }

    pub fn client(&self) -> Client {
        Client::new(self.server.router(), "default")
    }

    pub async fn respond(&self, method: &str, url: &str, media_type: &str, body: String) -> Response<Body> {
        let request = Request::builder().method(method).uri(url).header("content-type", media_type);
        soon(self.server.router().oneshot(request.body(Body::from(body)).unwrap())).await.unwrap()
    }

    pub async fn send_as(&self, method: &str, url: &str, media_type: &str, body: String) -> Reply {
        Reply::read(self.respond(method, url, media_type, body).await).await
    }

    pub async fn send(&self, method: &str, url: &str, body: Value) -> Reply {
        let media_type = if method == "PATCH" { MERGE } else { "application/json" };
        self.send_as(method, url, media_type, if body.is_null() { String::new() } else { body.to_string() })
            .await
    }

    pub async fn get(&self, url: &str) -> Reply {
        self.send("GET", url, Value::Null).await
    }

    pub async fn delete(&self, url: &str) -> Reply {
        self.send("DELETE", url, Value::Null).await
    }

    pub async fn create(&self, collection: &str, metadata: Value) -> Value {
        self.send("POST", collection, json!({"metadata": metadata})).await.ok()
    }

    pub async fn add(&self, name: &str) -> Value {
        self.create(WIDGETS, json!({"name": name})).await
    }

    pub async fn patch(&self, name: &str, patch: Value) -> Value {
        self.send("PATCH", &widget(name), patch).await.ok()
    }

    pub async fn names(&self, url: &str) -> Vec<String> {
        names(&self.get(url).await.ok())
    }

    pub async fn watch(&self, collection: &str, query: &str) -> Watch {
        let response =
            self.respond("GET", &format!("{collection}?watch=true&{query}"), "", String::new()).await;
        assert_eq!(response.status(), 200);
        Watch { body: response.into_body().into_data_stream(), unread: Vec::new() }
    }
}

pub struct Watch {
    body: BodyDataStream,
    unread: Vec<u8>,
}

impl Watch {
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Some(serde_json::from_slice(self.unread.drain(..=end).as_slice()).unwrap());
            }
            self.unread.extend(soon(self.body.next()).await?.unwrap());
        }
    }

    /// The next event's object, once its type and name, such as `ADDED a`, are as expected.
    pub async fn expect(&mut self, expected: &str) -> Value {
        let mut event = self.next().await.expect(expected);
        assert_eq!(format!("{} {}", text(&event["type"]), name(&event["object"])).trim(), expected);
        event["object"].take()
    }
}

pub fn database(folder: &TempDir) -> PathBuf {
    folder.path().join("objects.db")
}

pub async fn open(database: &Path) -> Result<ApiServer, OpenError> {
    let kind = Kind {
        short_names: vec!["wd".into()],
        categories: vec!["all".into()],
        admit: Some(Arc::new(admit_widget)),
        ..Kind::custom("example.com", "v1", "Widget", "widgets")
    };
    let database = database.to_owned();
    tokio::task::spawn_blocking(move || ApiServer::open(&database, key(), vec![kind], None)).await.unwrap()
}

/// Always the same.
pub fn key() -> hearth_apiserver::SecretsKey {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("key");
    std::fs::write(&file, [b'k'; 32]).unwrap();
    hearth_apiserver::SecretsKey::for_store(&database(&folder), hearth_apiserver::KeyFile::Given(&file))
        .unwrap()
}

fn admit_widget(widget: &mut Value, old: Option<&Value>) -> Verdict {
    let mut verdict = Verdict::default();
    let spec = &mut widget["spec"];
    assert!(spec["panic"].is_null(), "the test asked for a panic");
    if spec["size"].is_null() {
        spec["size"] = 1.into();
    }
    if old.is_some_and(|old| old["spec"]["shape"] != spec["shape"]) {
        verdict.errors.push(FieldIssue::new("spec.shape", "is immutable"));
    }
    if !spec["legacy"].is_null() {
        verdict.warnings.push(FieldIssue::new("spec.legacy", "has no effect"));
    }
    if spec.as_object_mut().unwrap().remove("szie").is_some() {
        verdict.unknown_fields.push(FieldIssue::new("spec.szie", "did you mean size?"));
    }
    verdict
}

pub fn widgets(client: Client) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Widget"));
    Api::default_namespaced_with(client, &resource)
}

pub fn widget(name: &str) -> String {
    format!("{WIDGETS}/{name}")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn names(list: &Value) -> Vec<String> {
    list["items"].as_array().unwrap().iter().map(|item| name(item).into()).collect()
}

pub fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap()
}

/// Turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), future).await.expect("waited too long")
}
