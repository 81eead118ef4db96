//! Tells a server that could run any function which one to load.

use bytes::Bytes;
use hearth_model::Specialization;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;

use crate::Dialer;
use crate::probe::http::{over_http1, root_cause};

const MAX_SHOWN_BYTES: usize = 2 << 10;

/// Each holds a sentence.
pub enum Unspecialized {
    Refused(String),
    /// The server may be about to end, which would say more.
    Unanswered(String),
}

/// The server must be listening already.
pub async fn specialize(dialer: &dyn Dialer, port: u16, it: &Specialization) -> Result<(), Unspecialized> {
    let failed = |cause: String| Unspecialized::Unanswered(format!("POST {} failed: {cause}", it.path));
    let request = Request::post(&it.path)
        .header(header::HOST, format!("127.0.0.1:{port}"))
        .header(header::CONTENT_TYPE, &it.content_type)
        .header(header::CONTENT_LENGTH, it.body.len())
        .body(Full::new(Bytes::from(it.body.clone())))
        .map_err(|error| failed(error.to_string()))?;
    let stream = dialer.connect(port).await.map_err(|error| failed(error.to_string()))?;
    let judged = over_http1(stream, request, judge).await.map_err(|error| failed(root_cause(&error)))?;
    judged.map_err(|answer| Unspecialized::Refused(format!("POST {} was answered with {answer}", it.path)))
}

async fn judge(reply: Response<Incoming>) -> Result<(), String> {
    let (status, mut body, mut text) = (reply.status(), reply.into_body(), Vec::new());
    if status.as_u16() < 300 {
        return Ok(());
    }
    while text.len() < MAX_SHOWN_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        text.extend(frame.into_data().unwrap_or_default());
    }
    text.truncate(MAX_SHOWN_BYTES);
    let text = String::from_utf8_lossy(&text);
    Err(if text.trim().is_empty() { status.to_string() } else { format!("{status}: {}", text.trim()) })
}
