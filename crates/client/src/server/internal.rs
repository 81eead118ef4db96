//! The operator's listener: invocation by name, archives, live counts and logs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_model::{Digest, ObjectRef, Observation};
use hearth_telemetry::LogQuery;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderValue, Method, Request, Response, request};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::credentials::bearer;
use super::{CALL_TIMEOUT, refusal, within};
use crate::cluster::{Forward, Installation, Part};
use crate::{Error, Result, url};

pub const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);

pub type Body = BoxBody<Bytes, Infallible>;

pub struct Internal {
    way: Way,
    pub url: String,
}

enum Way {
    Direct {
        client: Box<Client<HttpConnector, Body>>,
        token: String,
    },
    /// The token is read only if it is needed, since not every user may.
    Forwarded {
        forward: Box<Forward>,
        installation: Arc<Installation>,
        token: OnceCell<String>,
    },
}

impl Internal {
    pub(super) fn new(url: &str, token: String) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CALL_TIMEOUT));
        let client = Client::builder(TokioExecutor::new()).build(connector);
        Self {
            way: Way::Direct { client: Box::new(client), token },
            url: url.trim_end_matches('/').to_owned(),
        }
    }

    /// A gateway takes the invocations, and the controller the rest.
    pub(super) fn forwarded(forward: Forward, installation: Arc<Installation>) -> Self {
        let url = format!("http://hearth.{}", installation.namespace);
        Self { way: Way::Forwarded { forward: forward.into(), installation, token: OnceCell::new() }, url }
    }

    pub async fn token(&self) -> Result<&str> {
        Ok(match &self.way {
            Way::Direct { token, .. } => token,
            Way::Forwarded { forward, installation, token } => {
                token.get_or_try_init(|| installation.token(&forward.api)).await?
            }
        })
    }

    pub fn request(&self, method: Method, target: &str) -> request::Builder {
        Request::builder().method(method).uri(format!("{}{target}", self.url))
    }

    /// Sends no credential, since the function would see it. The function's own timeouts bound the wait.
    pub async fn invoke(&self, request: request::Builder, body: Bytes) -> Result<Response<Incoming>> {
        self.send(Part::Gateway, request, Full::new(body).boxed()).await
    }

    pub async fn upload(&self, content: Bytes, digest: Digest) -> Result<()> {
        #[derive(Deserialize)]
        struct Stored {
            id: Digest,
        }
        // Content cannot hold its own digest, which makes that a safe boundary.
        let head = format!(
            "--{digest}\r\nContent-Disposition: form-data; name=\"uploadfile\"; filename=\"archive\"\r\n\r\n"
        );
        let parts: [Bytes; 3] = [head.into(), content, format!("\r\n--{digest}--\r\n").into()];
        let request = self
            .request(Method::POST, "/v1/archive")
            .header(CONTENT_TYPE, format!("multipart/form-data; boundary={digest}"))
            .header(CONTENT_LENGTH, parts.iter().map(Bytes::len).sum::<usize>());
        let body = StreamBody::new(futures::stream::iter(parts.map(|part| Ok(Frame::data(part))))).boxed();
        let stored: Stored = within(UPLOAD_TIMEOUT, &self.url, self.json(request, body)).await?;
        if stored.id != digest {
            return Err(Error::Connection {
                url: self.url.clone(),
                cause: "the upload arrived damaged".into(),
            });
        }
        Ok(())
    }

    pub async fn observations(&self) -> Result<BTreeMap<ObjectRef, Observation>> {
        #[derive(Deserialize)]
        struct Target {
            name: ObjectRef,
            observation: Observation,
        }
        let targets: Vec<Target> = self.get("/hearth/v1/targets").await?;
        Ok(targets.into_iter().map(|target| (target.name, target.observation)).collect())
    }

    /// One JSON object per line.
    pub async fn logs(&self, owner: &ObjectRef, query: &LogQuery) -> Result<Response<Incoming>> {
        let path = [&owner.resource, &owner.namespace, &owner.name].map(|part| url::segment(part)).join("/");
        let options = [
            ("tail", query.tail.map(|tail| tail.to_string())),
            ("since", query.since.map(|since| since.to_string())),
            ("grep", query.grep.clone()),
            ("request", query.request.clone()),
            ("file", query.file.clone()),
        ];
        let option =
            |(name, value): (&str, Option<String>)| Some(format!("&{name}={}", url::segment(&value?)));
        let options = String::from_iter(options.into_iter().filter_map(option));
        let target = format!("/hearth/v1/logs/{path}?follow={}{options}", query.follow);
        let request = self.request(Method::GET, &target);
        within(CALL_TIMEOUT, &self.url, self.authorized_reply(request, Body::default())).await
    }

    pub async fn get<T: DeserializeOwned>(&self, target: &str) -> Result<T> {
        within(CALL_TIMEOUT, &self.url, self.json(self.request(Method::GET, target), Body::default())).await
    }

    pub async fn json<T: DeserializeOwned>(&self, request: request::Builder, body: Body) -> Result<T> {
        let reply = self.collect(self.authorized(request, body).await?).await?;
        serde_json::from_slice(&reply).map_err(|error| Error::connection(&self.url, &error))
    }

    pub async fn authorized(&self, request: request::Builder, body: Body) -> Result<Incoming> {
        self.authorized_reply(request, body).await.map(Response::into_body)
    }

    async fn authorized_reply(&self, request: request::Builder, body: Body) -> Result<Response<Incoming>> {
        let request = bearer(self.token().await?)
            .into_iter()
            .fold(request, |it, value| it.header(AUTHORIZATION, value));
        let (head, body) = self.send(Part::Controller, request, body).await?.into_parts();
        if head.status.is_success() {
            Ok(Response::from_parts(head, body))
        } else {
            Err(refusal(head.status, &self.collect(body).await?))
        }
    }

    async fn send(&self, part: Part, request: request::Builder, body: Body) -> Result<Response<Incoming>> {
        let mut request = request.body(body).map_err(|error| {
            Error::input(format!("cannot make a request of that: {error}"), "check the path and the headers")
        })?;
        let lost = |error: &dyn std::error::Error| Error::connection(&self.url, error);
        let forward = match &self.way {
            Way::Direct { client, .. } => return client.request(request).await.map_err(|error| lost(&error)),
            Way::Forwarded { forward, .. } => forward,
        };
        let stream = TokioIo::new(forward.open(part).await?);
        let (mut sender, connection) = http1::handshake(stream).await.map_err(|error| lost(&error))?;
        tokio::spawn(connection);
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
        request.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
        sender.send_request(request).await.map_err(|error| lost(&error))
    }

    pub async fn collect(&self, body: Incoming) -> Result<Bytes> {
        Ok(body.collect().await.map_err(|error| Error::connection(&self.url, &error))?.to_bytes())
    }
}
