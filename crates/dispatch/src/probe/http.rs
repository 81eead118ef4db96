//! The HTTP check, and single exchanges on a connection of their own.

use std::error::Error;
use std::pin::pin;

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Subject, USER_AGENT, tls};

/// What a probe's path may hold and a request line may not.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

type Message = Request<Full<Bytes>>;

pub(super) fn describe(port: u16, path: &str) -> String {
    format!("GET {} on port {port}", rooted(path))
}

fn rooted(path: &str) -> String {
    format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), ESCAPED))
}

pub(super) async fn check(
    subject: &Subject,
    port: u16,
    path: &str,
    headers: &[(String, String)],
    uses_tls: bool,
) -> Result<(), String> {
    let failed = |error: &dyn Error| format!("{} failed: {}", describe(port, path), root_cause(error));
    let judge = |status: StatusCode| match status.as_u16() {
        200..400 => Ok(()),
        _ => Err(format!("{} was answered with {status}", describe(port, path))),
    };
    let request = request(port, path, headers).map_err(|error| failed(&error))?;
    let mut stream = subject.connect(port).await?;
    if uses_tls {
        let stream = tls::connect(stream).await.map_err(|error| failed(&error))?;
        return judge(status_over_http1(stream, request).await.map_err(|error| failed(&error))?);
    }
    if subject.h2c_port == Some(port) {
        let request = with_authority(request.clone()).map_err(|error| failed(&error))?;
        match over_h2c(stream, request).await {
            Ok(reply) => return judge(reply.status()),
            // The kubelet speaks HTTP/1.1, so some servers answer their probe only in that.
            Err(_) => stream = subject.connect(port).await?,
        }
    }
    judge(status_over_http1(stream, request).await.map_err(|error| failed(&error))?)
}

/// The probe's own headers replace the usual ones, and an empty one removes it.
fn request(port: u16, path: &str, own: &[(String, String)]) -> Result<Message, http::Error> {
    let mut request = Request::get(rooted(path)).body(Full::default())?;
    let headers = request.headers_mut();
    for (name, value) in own {
        headers.append(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
    }
    for (name, usual) in [(header::USER_AGENT, USER_AGENT), (header::ACCEPT, "*/*")] {
        if headers.entry(&name).or_insert(HeaderValue::from_static(usual)).is_empty() {
            headers.remove(name);
        }
    }
    if headers.get(header::HOST).is_none_or(HeaderValue::is_empty) {
        headers.insert(header::HOST, HeaderValue::try_from(format!("127.0.0.1:{port}"))?);
    }
    Ok(request)
}

fn with_authority(mut request: Message) -> Result<Message, http::Error> {
    let host = request.headers_mut().remove(header::HOST).unwrap_or(HeaderValue::from_static("localhost"));
    let uri = http::uri::Builder::from(request.uri().clone()).scheme("http").authority(host.as_bytes());
    *request.uri_mut() = uri.build()?;
    Ok(request)
}

async fn status_over_http1<S>(stream: S, request: Message) -> hyper::Result<StatusCode>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    over_http1(stream, request, |reply| std::future::ready(reply.status())).await
}

/// The connection lasts until `read` has done with the reply.
pub(crate) async fn over_http1<S, F>(
    stream: S,
    mut request: Message,
    read: impl FnOnce(Response<Incoming>) -> F,
) -> hyper::Result<F::Output>
where
    S: AsyncRead + AsyncWrite + Unpin,
    F: Future,
{
    request.headers_mut().entry(header::CONNECTION).or_insert(HeaderValue::from_static("close"));
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    let mut exchange = pin!(async { Ok(read(sender.send_request(request).await?).await) });
    tokio::select! {
        outcome = &mut exchange => outcome,
        // The reply, or the reason for there being none, has been handed over by then.
        _ = connection => exchange.await,
    }
}

/// The connection ends when the reply, or this future, is dropped.
pub(super) async fn over_h2c<S>(stream: S, request: Message) -> hyper::Result<Response<Incoming>>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (mut sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await
}

pub(crate) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
