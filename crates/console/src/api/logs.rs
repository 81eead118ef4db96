//! Logs as a stream of JSON, one value per line: a list of the log's lines, or the refusal that ends it.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::stream;
use hearth_client::{BuildLog, LogQuery, Server};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;

use super::{Calls, Workload};
use crate::caller::Caller;
use crate::refusal::Refusal;

/// As many as the page keeps.
const TAIL: usize = 1000;

#[derive(Deserialize)]
pub struct Filter {
    grep: Option<String>,
    request: Option<String>,
}

pub async fn of_workload(
    State(caller): Calls,
    Path(it): Path<Workload>,
    Query(Filter { grep, request }): Query<Filter>,
) -> Result<Response, Refusal> {
    streamed(&caller, async move |server, page| {
        let query = LogQuery { follow: true, tail: Some(TAIL), grep, request, ..LogQuery::default() };
        let mut log = hearth_client::logs(server, &it.namespace, &it.qualified_name(), &query).await?;
        page.send([(); 0]).await;
        while let Some(lines) = log.next().await? {
            page.send(lines).await;
        }
        Ok(())
    })
}

pub async fn of_build(State(caller): Calls, Path(it): Path<Workload>) -> Result<Response, Refusal> {
    streamed(&caller, async move |server, page| {
        match hearth_client::build_log(server, &it.namespace, &it.qualified_name(), true, Some(TAIL)).await? {
            BuildLog::Stored(lines) => {
                page.send(Vec::from_iter(lines.iter().map(|text| json!({ "text": text })))).await;
            }
            BuildLog::Running(mut log) => {
                while let Some(lines) = log.next().await? {
                    page.send(lines).await;
                }
            }
        }
        Ok(())
    })
}

struct Page(mpsc::Sender<String>);

impl Page {
    /// Waits while the browser is behind.
    async fn send(&self, value: impl Serialize) {
        if let Ok(json) = serde_json::to_string(&value) {
            _ = self.0.send(json + "\n").await;
        }
    }
}

fn streamed(
    caller: &Caller,
    read: impl AsyncFnOnce(&Server, &Page) -> hearth_client::Result<()> + Send + 'static,
) -> Result<Response, Refusal> {
    let (sender, mut parts) = mpsc::channel(1);
    let (page, last_word) = (Page(sender.clone()), Page(sender));
    let reading = caller.start(async move |server| {
        tokio::select! {
            outcome = read(server, &page) => outcome,
            () = page.0.closed() => Ok(()),
        }
    })?;
    tokio::spawn(async move {
        if let Err(refusal) = reading.await {
            last_word.send(refusal).await;
        }
    });
    let body = stream::poll_fn(move |context| parts.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>)));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(body)).into_response())
}
