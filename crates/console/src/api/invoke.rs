//! A reply reaches the page inside JSON, so the browser never takes it for a page or a script.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, State};
use hearth_client::{Error, Invocation, Reply};
use serde::Serialize;

use super::{Calls, Warnings, Workload};
use crate::refusal::Refusal;

const MAX_BODY_BYTES: usize = 256 << 10;
/// A stream need never end.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    status: u16,
    status_text: Option<&'static str>,
    /// Why the platform answered in the function's place.
    reason: Option<String>,
    request: Option<String>,
    headers: Vec<(String, String)>,
    /// `None` if it is not text.
    body: Option<String>,
    bytes: usize,
    /// Until the reply's head, with the way to the server and back.
    milliseconds: f64,
    warnings: Vec<String>,
}

pub async fn invoke(
    State(caller): Calls,
    Path(it): Path<Workload>,
    Json(invocation): Json<Invocation>,
) -> Result<Json<Answer>, Refusal> {
    let answer = caller.call(async move |server| {
        let (name, warnings, start) = (it.qualified_name(), Warnings::default(), Instant::now());
        let outcome = hearth_client::invoke(server, &it.namespace, &name, invocation, &warnings).await;
        let milliseconds = start.elapsed().as_secs_f64() * 1000.0;
        let timed = Answer { milliseconds, warnings: warnings.0.into_inner(), ..Answer::default() };
        match outcome {
            Ok(reply) => Ok(read(reply, timed).await),
            Err(Error::Invocation { status, reason, message, detail, request }) => Ok(Answer {
                status: status.as_u16(),
                status_text: status.canonical_reason(),
                reason: Some(reason),
                request,
                body: Some(detail.unwrap_or(message)),
                ..timed
            }),
            Err(error) => Err(error),
        }
    });
    answer.await.map(Json)
}

async fn read(mut reply: Reply, mut answer: Answer) -> Answer {
    let mut body = Vec::new();
    let collect = async {
        while let Some(part) = reply.next().await.map_err(|error| error.to_string())? {
            body.extend_from_slice(&part);
            if body.len() > MAX_BODY_BYTES {
                body.truncate(MAX_BODY_BYTES);
                return Err(format!("only the first {} KiB are shown", MAX_BODY_BYTES >> 10));
            }
        }
        Ok(())
    };
    let endless = |_| Err(format!("only the first {} s are shown", BODY_TIMEOUT.as_secs()));
    answer.warnings.extend(tokio::time::timeout(BODY_TIMEOUT, collect).await.unwrap_or_else(endless).err());
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Answer {
        status: reply.status.as_u16(),
        status_text: reply.status.canonical_reason(),
        request: reply.request_id().map(str::to_owned),
        headers: reply
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), lossy(value.as_bytes())))
            .collect(),
        body: is_text(&body).then(|| lossy(&body)),
        bytes: body.len(),
        ..answer
    }
}

/// It may have been cut within a character.
fn is_text(body: &[u8]) -> bool {
    !body.contains(&0) && !str::from_utf8(body).is_err_and(|error| error.error_len().is_some())
}
