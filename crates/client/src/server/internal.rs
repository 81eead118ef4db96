//! The operator's listener: invocation by name, archives, live counts and logs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_apiserver::{INVOKE_PATH, stand_ins};
use hearth_model::{Digest, ObjectRef, Observation};
use hearth_telemetry::LogQuery;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderValue, Method, Request, Response, request};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::ConfigExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::credentials::{bearer, token_of};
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
        send: Box<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>,
        token: String,
        /// As opposed to the internal one.
        is_api_listener: bool,
    },
    /// The token is read only if it is needed, since not every user may.
    Forwarded { forward: Box<Forward>, installation: Arc<Installation>, token: OnceCell<String> },
}

fn connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CALL_TIMEOUT));
    connector
}

impl Internal {
    pub(super) fn new(url: &str, token: String) -> Self {
        let client = Client::builder(TokioExecutor::new()).build(connector());
        let send = Box::new(move |request| client.request(request));
        Self {
            way: Way::Direct { send, token, is_api_listener: false },
            url: url.trim_end_matches('/').to_owned(),
        }
    }

    /// kube's own client cannot stream an upload.
    pub(super) fn through_api(url: &str, config: &kube::Config) -> Result<Self> {
        let tls = config.rustls_https_connector_with_connector(connector());
        let client =
            Client::builder(TokioExecutor::new()).build(tls.map_err(|it| Error::connection(url, &it))?);
        let send = Box::new(move |request| client.request(request));
        let way = Way::Direct { send, token: token_of(&config.auth_info)?, is_api_listener: true };
        Ok(Self { way, url: url.to_owned() })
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

    /// No credential reaches the function. The function's own timeouts bound the wait.
    pub async fn invoke(&self, mut request: request::Builder, body: Bytes) -> Result<Response<Incoming>> {
        if let Way::Direct { token, is_api_listener: true, .. } = &self.way {
            let target = request.uri_ref().map(ToString::to_string).unwrap_or_default();
            let target = target.strip_prefix(&self.url).unwrap_or_default();
            request = request.uri(format!("{}{INVOKE_PATH}{target}", self.url));
            if let Some(headers) = request.headers_mut() {
                for (name, stand_in) in stand_ins() {
                    headers.remove(name).and_then(|value| headers.insert(stand_in, value));
                }
                headers.extend(bearer(token).map(|value| (AUTHORIZATION, value)));
            }
        }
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
            Way::Direct { send, .. } => return send(request).await.map_err(|error| lost(&error)),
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
