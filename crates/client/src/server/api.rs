//! The Kubernetes API, on plain JSON. kube's typed calls would drop Warning headers.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hearth_model::KindInfo;
use http::header::{AUTHORIZATION, CONTENT_TYPE, WARNING};
use http::{Method, Request, StatusCode};
use serde_json::Value;

use super::credentials::bearer;
use super::outage::is_webhook_away;
use super::{CALL_TIMEOUT, Credentials, Outage, refusal, within};
use crate::cluster::Installation;
use crate::dev::{Mark, without_mark};
use crate::object::{Key, api_version, patched, text};
use crate::{Error, Result, builds, url};

const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// The server's own status writes make conflicts ordinary.
const MAX_CONFLICTS: u32 = 20;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    url: String,
    /// On a cluster. Objects that it does not serve may be another platform's, and so count as absent.
    pub installation: Option<Arc<Installation>>,
    /// For an [`Outage`].
    pub say: fn(&str),
    /// In `hearth dev`, which every write must then obey.
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Store,
    DryRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Configured,
    Unchanged,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
        })
    }
}

pub struct Written {
    pub change: Change,
    pub object: Value,
    pub warnings: Vec<String>,
}

struct Reply {
    body: Value,
    warnings: Vec<String>,
}

impl Api {
    pub(super) fn new(url: &str, credentials: &Credentials) -> Result<Self> {
        let mut config = kube::Config::new(url.parse().map_err(|error| Error::connection(url, &error))?);
        config.root_cert = Some(credentials.authorities.clone());
        config.tls_server_name.clone_from(&credentials.server_name);
        config.headers.extend(bearer(&credentials.token).map(|value| (AUTHORIZATION, value)));
        config.default_retry = false;
        let client = kube::Client::try_from(config).map_err(|error| Error::connection(url, &error))?;
        Ok(Self::with(client, url.to_owned()))
    }

    pub(super) fn with(client: kube::Client, url: String) -> Self {
        Self { client, url, installation: None, say: |_| {}, mark: None }
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// For a path that is no object's.
    pub async fn ask(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        Ok(self.call(method, path, body).await?.body)
    }

    pub fn serves(&self, kind: KindInfo) -> bool {
        self.installation.as_ref().is_none_or(|it| it.serves_kind(kind))
    }

    /// Refuses what the server would never look at.
    pub fn require(&self, kind: KindInfo, namespace: &str) -> Result<()> {
        self.installation.as_ref().map_or(Ok(()), |it| it.require(kind, namespace))
    }

    pub(super) async fn ping(&self) -> Result<()> {
        within(PING_TIMEOUT, &self.url, self.call(Method::GET, "/version", None)).await.map(drop)
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Value>> {
        if key.name.is_empty() || !self.serves(key.kind) {
            return Ok(None);
        }
        self.require(key.kind, &key.namespace)?;
        Ok(found(self.call(Method::GET, &object_path(key), None).await)?.map(|reply| reply.body))
    }

    /// With no namespace, in all of them.
    pub async fn list(&self, kind: KindInfo, namespace: Option<&str>) -> Result<Vec<Value>> {
        self.list_at(kind, namespace.unwrap_or_default(), "").await
    }

    /// With their keys. One who uses no Kubeless function need not be allowed to look for them.
    pub async fn list_all(&self, kinds: &[KindInfo], namespace: Option<&str>) -> Result<Vec<(Key, Value)>> {
        let mut all = Vec::new();
        for kind in kinds {
            let objects = unless_hidden(*kind, self.list(*kind, namespace).await)?;
            all.extend(objects.into_iter().map(|object| (Key::of(*kind, &object), object)));
        }
        Ok(all)
    }

    /// Likewise.
    pub async fn look_for(&self, key: &Key) -> Result<Option<Value>> {
        unless_hidden(key.kind, self.get(key).await)
    }

    pub async fn list_selected(&self, kind: KindInfo, namespace: &str, selector: &str) -> Result<Vec<Value>> {
        self.list_at(kind, namespace, &format!("?labelSelector={}", url::segment(selector))).await
    }

    async fn list_at(&self, kind: KindInfo, namespace: &str, query: &str) -> Result<Vec<Value>> {
        if !self.serves(kind) {
            return Ok(Vec::new());
        }
        self.require(kind, namespace)?;
        let mut list = self.call(Method::GET, &(collection_path(kind, namespace) + query), None).await?.body;
        let mut items =
            list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        items.retain(|item| self.require(kind, text(item, "/metadata/namespace")).is_ok());
        Ok(items)
    }

    /// False if it was not there.
    pub async fn delete(&self, key: &Key) -> Result<bool> {
        self.require(key.kind, &key.namespace)?;
        if let Some(mark) = &self.mark
            && self.get(key).await?.is_some_and(|live| !mark.may_change(&live))
        {
            return Err(Mark::refusal(key));
        }
        Ok(found(self.call(Method::DELETE, &object_path(key), None).await)?.is_some())
    }

    /// `None` if it exists already.
    pub async fn create(&self, key: &Key, object: &Value, mode: Mode) -> Result<Option<Written>> {
        let path = collection_path(key.kind, &key.namespace) + write_query(mode);
        let marked = self.mark.as_ref().map(|mark| mark.applied(key, object.clone(), None));
        match self.call(Method::POST, &path, marked.as_ref().or(Some(object))).await {
            Ok(Reply { body, warnings }) => {
                Ok(Some(Written { change: Change::Created, object: body, warnings }))
            }
            Err(error) if error.has_status(StatusCode::CONFLICT) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Creates or replaces an object with what `desired` makes of the present one, in one write.
    pub async fn put(
        &self,
        key: &Key,
        mode: Mode,
        desired: impl Fn(Option<&Value>) -> Value,
    ) -> Result<Written> {
        for attempt in 0..MAX_CONFLICTS {
            let written = match self.get(key).await? {
                Some(live) => self.replace_as_marked(key, &live, desired(Some(&live)), mode).await?,
                None => self.create(key, &desired(None), mode).await?,
            };
            if let Some(written) = written {
                return Ok(written);
            }
            tokio::time::sleep(Duration::from_millis(2) * attempt).await;
        }
        Err(Error::input(
            format!("{key} keeps changing while it is being written"),
            "stop the other writer first",
        ))
    }

    async fn replace_as_marked(
        &self,
        key: &Key,
        live: &Value,
        object: Value,
        mode: Mode,
    ) -> Result<Option<Written>> {
        match &self.mark {
            None => self.replace(key, live, without_mark(object), mode).await,
            Some(mark) if mark.may_change(live) => {
                self.replace(key, live, mark.applied(key, object, Some(live)), mode).await
            }
            // Another's object may be shared, if it is just what is wanted.
            Some(_) => match self.replace(key, live, object, Mode::DryRun).await? {
                Some(written) if written.change != Change::Unchanged => Err(Mark::refusal(key)),
                unchanged => Ok(unchanged),
            },
        }
    }

    /// `None` if `live` is no longer the present version.
    async fn replace(&self, key: &Key, live: &Value, object: Value, mode: Mode) -> Result<Option<Written>> {
        let version = &live["metadata"]["resourceVersion"];
        let object = patched(object, &serde_json::json!({"metadata": {"resourceVersion": version}}));
        match self.call(Method::PUT, &(object_path(key) + write_query(mode)), Some(&object)).await {
            Ok(Reply { body, warnings }) => {
                let retry = builds::retried(&object, live, &body, self.installation.is_some());
                if let Some(retry) = retry.as_ref().filter(|_| mode == Mode::Store) {
                    let written = self.call(Method::PUT, &(object_path(key) + "/status"), Some(retry)).await;
                    // The controller has then seen a new spec, and builds anyway.
                    written
                        .map(drop)
                        .or_else(|it| if it.has_status(StatusCode::CONFLICT) { Ok(()) } else { Err(it) })?;
                }
                // A dry run keeps the version, so that alone does not tell.
                let change = if is_same(&body, live, &object) && retry.is_none() {
                    Change::Unchanged
                } else {
                    Change::Configured
                };
                Ok(Some(Written { change, object: body, warnings }))
            }
            Err(error)
                if error.has_status(StatusCode::CONFLICT) || error.has_status(StatusCode::NOT_FOUND) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut outage =
            self.installation.as_ref().map(|it| Outage::new("controller", &it.namespace, self.say));
        loop {
            match (self.call_once(method.clone(), path, body).await, &mut outage) {
                (Err(error), Some(outage)) if is_webhook_away(&error) => {
                    outage.pause(Some(error.to_string())).await?
                }
                (outcome, _) => return outcome,
            }
        }
    }

    async fn call_once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, "application/json")
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes().into())
            .map_err(|error| Error::connection(&self.url, &error))?;
        let lost = |error: kube::Error| Error::connection(&self.url, &error);
        let (head, body) = within(CALL_TIMEOUT, &self.url, async {
            let (head, body) = self.client.send(request).await.map_err(lost)?.into_parts();
            Ok((head, body.collect_bytes().await.map_err(lost)?))
        })
        .await?;
        if head.status == StatusCode::UNAUTHORIZED {
            let message = format!("{} does not accept the credentials in the kubeconfig", self.url);
            return Err(Error::input(
                message,
                "they may have expired or been revoked; get new ones, and check that kubectl works with them",
            ));
        }
        if !head.status.is_success() {
            return Err(refusal(head.status, &body));
        }
        Ok(Reply {
            body: serde_json::from_slice(&body).map_err(|error| Error::connection(&self.url, &error))?,
            warnings: head
                .headers
                .get_all(WARNING)
                .iter()
                .map(|value| warning_text(value.as_bytes()))
                .collect(),
        })
    }
}

/// A cluster may store a new version in which only its own bookkeeping differs. A status that was not
/// `sent` is the controller's news, which may come just before the write.
fn is_same(one: &Value, other: &Value, sent: &Value) -> bool {
    let mut bookkeeping = serde_json::json!({"metadata": {"resourceVersion": null, "managedFields": null}});
    if sent["status"].is_null() {
        bookkeeping["status"] = Value::Null;
    }
    patched(one.clone(), &bookkeeping) == patched(other.clone(), &bookkeeping)
}

fn unless_hidden<T: Default>(kind: KindInfo, result: Result<T>) -> Result<T> {
    let is_hidden =
        |error: &Error| [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].iter().any(|it| error.has_status(*it));
    match result {
        Err(error) if kind.group == hearth_dialects::kubeless::GROUP && is_hidden(&error) => Ok(T::default()),
        result => result,
    }
}

fn found(result: Result<Reply>) -> Result<Option<Reply>> {
    match result {
        Err(error) if error.has_status(StatusCode::NOT_FOUND) => Ok(None),
        result => result.map(Some),
    }
}

fn write_query(mode: Mode) -> &'static str {
    match mode {
        Mode::Store => "?fieldManager=hearth&fieldValidation=Strict",
        Mode::DryRun => "?fieldManager=hearth&fieldValidation=Strict&dryRun=All",
    }
}

fn collection_path(kind: KindInfo, namespace: &str) -> String {
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", url::segment(namespace)) };
    format!("/{root}/{}{scope}/{}", api_version(kind), kind.plural)
}

fn object_path(key: &Key) -> String {
    format!("{}/{}", collection_path(key.kind, &key.namespace), url::segment(&key.name))
}

/// The text of `299 - "text"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let Some((_, quoted)) = header.split_once('"') else { return header.into_owned() };
    let mut characters = quoted.chars();
    std::iter::from_fn(|| match characters.next()? {
        '"' => None,
        '\\' => characters.next(),
        other => Some(other),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{FUNCTION, NAMESPACE};

    #[test]
    fn a_name_is_one_segment_of_the_path() {
        let path = object_path(&Key::new(FUNCTION, "a", "b/status?x"));
        assert_eq!(path, "/apis/fission.io/v1/namespaces/a/functions/b%2Fstatus%3Fx");
        assert_eq!(object_path(&Key::new(NAMESPACE, "default", "a")), "/api/v1/namespaces/a");
    }

    #[test]
    fn a_new_status_is_a_change_only_if_it_was_sent() {
        let [before, after] = ["failed", "pending"].map(|it| serde_json::json!({"status": it}));
        assert!(is_same(&after, &before, &serde_json::json!({})));
        assert!(!is_same(&after, &before, &after));
    }

    #[test]
    fn a_warning_loses_its_quoting() {
        assert_eq!(warning_text(br#"299 - "unknown field \"a\"""#), r#"unknown field "a""#);
    }
}
