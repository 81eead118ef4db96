//! The live state and the logs of targets.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::stream;
use hearth_dispatch::Engine;
use hearth_model::{ObjectRef, Observation};
use hearth_telemetry::{LogLine, Logs};
use serde::{Deserialize, Serialize};

use super::Refusal;

#[derive(Serialize)]
pub struct Observed {
    name: ObjectRef,
    observation: Observation,
}

pub async fn list(State(engine): State<Arc<dyn Engine>>) -> Json<Vec<Observed>> {
    let mut targets = engine.observe_all();
    targets.sort_by(|a, b| a.0.cmp(&b.0));
    Json(targets.into_iter().map(|(name, observation)| Observed { name, observation }).collect())
}

#[derive(Deserialize)]
pub struct LogOptions {
    #[serde(default)]
    follow: bool,
    tail: Option<usize>,
}

pub async fn logs(
    State((engine, logs)): State<(Arc<dyn Engine>, Logs)>,
    name: Result<Path<ObjectRef>, PathRejection>,
    options: Result<Query<LogOptions>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Path(name) = name.map_err(Refusal::bad_request)?;
    let Query(options) = options.map_err(Refusal::bad_request)?;
    // Besides targets, a build has one while it runs.
    let Some(log) = logs.find(&name).or_else(|| engine.observe(&name).map(|_| logs.open(&name))) else {
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("there is no {name} among {}", name.resource),
        ));
    };
    engine.fetch_log(&name).await;
    let mut reader = log.reader(options.tail);
    let body = if options.follow {
        Body::from_stream(stream::unfold(reader, |mut reader| async {
            Some((json_lines(&reader.follow().await?), reader))
        }))
    } else {
        Body::from(json_lines(&reader.take()).map_err(Refusal::internal)?)
    };
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}

fn json_lines(lines: &[LogLine]) -> serde_json::Result<String> {
    lines.iter().map(|line| Ok(serde_json::to_string(line)? + "\n")).collect()
}
