//! The log of a target or a build, as lines of JSON.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use hearth_dispatch::Engine;
use hearth_model::ObjectRef;
use hearth_telemetry::{Backlog, Filter, KEPT_SINCE_HEADER, LogLine, LogQuery, LogReader, Logs};
use jiff::Timestamp;
// On one machine this is served by the requests' threads, which must not read, search or encode megabytes.
use tokio::task::{JoinError, spawn_blocking};

use super::Refusal;

/// Lets a busy log's lines gather.
const PAUSE: Duration = Duration::from_millis(20);

pub async fn read(
    State((engine, logs)): State<(Arc<dyn Engine>, Logs)>,
    name: Result<Path<ObjectRef>, PathRejection>,
    query: Result<Query<LogQuery>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Path(name) = name.map_err(Refusal::bad_request)?;
    let Query(query) = query.map_err(Refusal::bad_request)?;
    let (follow, tail, now) = (query.follow, query.tail, Timestamp::now());
    let filter = spawn_blocking(move || query.filter(now)).await.map_err(Refusal::internal)?;
    let filter = filter.map_err(Refusal::bad_request)?;
    // Besides targets, a build has one while it runs.
    let Some(log) = logs.find(&name).or_else(|| engine.observe(&name).map(|_| logs.open(&name))) else {
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("there is no {name} among {}", name.resource),
        ));
    };
    engine.fetch_log(&name).await;
    let open = {
        let filter = filter.clone();
        move || {
            let (backlog, reader) = log.read(filter);
            (tail.into_iter().fold(backlog, Backlog::tail), follow.then_some(reader))
        }
    };
    let (backlog, reader) = spawn_blocking(open).await.map_err(Refusal::internal)?;
    let to_come = stream::iter(reader.map(|reader| to_come(reader, filter))).flatten();
    let kept_since = backlog.kept_since().map(|time| [(KEPT_SINCE_HEADER, time.to_string())]);
    let body = Body::from_stream(past(backlog).chain(to_come));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], kept_since, body).into_response())
}

fn past(backlog: Backlog) -> impl Stream<Item = Result<Vec<u8>, JoinError>> {
    stream::try_unfold(backlog, |mut backlog| {
        spawn_blocking(move || backlog.next().map(|lines| (json_lines(lines.iter()), backlog)))
    })
}

fn to_come(reader: LogReader, filter: Filter) -> impl Stream<Item = Result<Vec<u8>, JoinError>> {
    stream::try_unfold((reader, Arc::new(filter)), |(mut reader, filter)| async move {
        tokio::time::sleep(PAUSE).await;
        if reader.wait().await.is_none() {
            return Ok(None);
        }
        spawn_blocking(move || {
            let lines = json_lines(reader.take().iter().filter(|line| filter.selects(line)));
            Some((lines, (reader, filter)))
        })
        .await
    })
}

fn json_lines<'a>(lines: impl Iterator<Item = &'a LogLine>) -> Vec<u8> {
    let mut bytes = Vec::new();
    lines.for_each(|line| line.write_json(&mut bytes));
    bytes
}
