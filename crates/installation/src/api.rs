//! The Kubernetes API, as plain JSON.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use http::Request;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use crate::error::{Error, Result};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 200;

/// An API version and a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

pub const CLAIM: Kind = Kind("v1", "PersistentVolumeClaim");
pub const CONFIG_MAP: Kind = Kind("v1", "ConfigMap");
pub const DEFINITION: Kind = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");
pub const LEASE: Kind = Kind("coordination.k8s.io/v1", "Lease");
pub const POD: Kind = Kind("v1", "Pod");
pub const SECRET: Kind = Kind("v1", "Secret");
pub const SERVICE: Kind = Kind("v1", "Service");
pub const SERVICE_MONITOR: Kind = Kind("monitoring.coreos.com/v1", "ServiceMonitor");
pub const WEBHOOKS: [Kind; 2] = [
    Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
];

impl<'a> Kind<'a> {
    /// The namespace is empty for a kind that has none.
    pub fn named(self, namespace: &'a str, name: &'a str) -> Name<'a> {
        Name { kind: self, namespace, name }
    }

    fn path(self, namespace: &str) -> String {
        let Self(version, kind) = self;
        let root = if version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        let ending = if kind.ends_with('s') { "es" } else { "s" };
        format!("/{root}/{version}{scope}/{}{ending}", kind.to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    pub kind: Kind<'a>,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Name<'a> {
    pub fn of(object: &'a Value) -> Self {
        Kind(text(object, "/apiVersion"), text(object, "/kind"))
            .named(text(object, "/metadata/namespace"), text(object, "/metadata/name"))
    }

    fn path(self) -> String {
        format!("{}/{}", self.kind.path(self.namespace), self.name)
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.1, self.namespace, self.name)
    }
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// In `managedFields`.
    manager: &'static str,
}

impl Api {
    pub fn new(client: kube::Client, manager: &'static str) -> Self {
        Self { client, manager }
    }

    pub async fn get(&self, name: Name<'_>) -> Result<Option<Value>> {
        if_present(self.call(format!("read {name}"), Request::get(name.path()), None).await)
    }

    /// With no namespace, those of all. `selector` is `labelSelector` or `fieldSelector`, and its value.
    /// A kind that the cluster lacks has none.
    pub async fn list(&self, kind: Kind<'_>, namespace: &str, selector: (&str, &str)) -> Result<Vec<Value>> {
        let (mut found, mut position) = (Vec::new(), String::new());
        loop {
            let pairs = [selector, ("continue", &position)];
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            let request = Request::get(format!("{}?limit={PAGE_SIZE}&{query}", kind.path(namespace)));
            let page = self.call(format!("list the objects of kind {}", kind.1), request, None).await;
            let page = if_present(page)?.unwrap_or_default();
            for mut item in items(&page, "/items").iter().cloned() {
                (item["apiVersion"], item["kind"]) = (kind.0.into(), kind.1.into());
                found.push(item);
            }
            text(&page, "/metadata/continue").clone_into(&mut position);
            if position.is_empty() {
                return Ok(found);
            }
        }
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.post(object, &format!("fieldManager={}", self.manager)).await
    }

    /// Has the object judged, and stores nothing.
    pub async fn rehearse(&self, object: &Value) -> Result<Value> {
        self.post(object, "dryRun=All").await
    }

    async fn post(&self, object: &Value, query: &str) -> Result<Value> {
        let name = Name::of(object);
        let request = Request::post(format!("{}?{query}", name.kind.path(name.namespace)));
        self.call(format!("create {name}"), request, Some(("application/json", object))).await
    }

    /// Server-side, and takes over the fields that others have set.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        self.patch(object, "").await
    }

    pub async fn rehearse_apply(&self, object: &Value) -> Result<Value> {
        self.patch(object, "&dryRun=All").await
    }

    async fn patch(&self, object: &Value, options: &str) -> Result<Value> {
        let name = Name::of(object);
        let query = format!("fieldManager={}&force=true&fieldValidation=Strict{options}", self.manager);
        let request = Request::patch(format!("{}?{query}", name.path()));
        self.call(format!("apply {name}"), request, Some(("application/apply-patch+yaml", object))).await
    }

    pub async fn merge(&self, name: Name<'_>, patch: &Value) -> Result<Value> {
        let request = Request::patch(format!("{}?fieldManager={}", name.path(), self.manager));
        self.call(format!("change {name}"), request, Some(("application/merge-patch+json", patch))).await
    }

    pub async fn delete(&self, name: Name<'_>) -> Result<()> {
        if_present(self.call(format!("delete {name}"), Request::delete(name.path()), None).await).map(drop)
    }

    pub async fn version(&self) -> Result<Value> {
        self.call("reach the cluster".to_owned(), Request::get("/version"), None).await
    }

    pub async fn last_lines(&self, pod: Name<'_>, count: u32) -> Result<String> {
        let request = Request::get(format!("{}/log?tailLines={count}", pod.path()));
        self.send(&format!("read the log of {pod}"), request, None).await
    }

    async fn call(&self, what: String, request: http::request::Builder, body: Body<'_>) -> Result<Value> {
        let answer = self.send(&what, request, body).await?;
        serde_json::from_str(&answer)
            .map_err(|_| Error::new(format!("cannot {what}: the answer is not JSON")))
    }

    async fn send(&self, what: &str, request: http::request::Builder, body: Body<'_>) -> Result<String> {
        let failure = |cause: &dyn fmt::Display| Error::new(format!("cannot {what}: {cause}"));
        let request = match body {
            Some((media_type, json)) => {
                request.header(CONTENT_TYPE, media_type).body(json.to_string().into())
            }
            None => request.body(Vec::new()),
        };
        let answer = self.client.request_text(request.map_err(|error| failure(&error))?);
        match tokio::time::timeout(CALL_TIMEOUT, answer).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => Err(failure(&status.message).with_code(status.code)),
            Ok(Err(error)) => {
                let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
                Err(failure(&root.unwrap_or(&error)))
            }
            Err(_) => Err(failure(&format!("no answer within {} s", CALL_TIMEOUT.as_secs()))),
        }
    }
}

/// With its media type.
type Body<'a> = Option<(&'static str, &'a Value)>;

fn if_present(outcome: Result<Value>) -> Result<Option<Value>> {
    match outcome {
        Err(error) if error.code == Some(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
