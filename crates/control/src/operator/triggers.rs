//! Fires triggers, and tends their records of failed messages.

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use hearth_model::ObjectRef;
use hearth_triggers::{CommandError, Fired, Recorded, Replayed, Triggers};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Refusal;

const MAX_EVENT_BYTES: usize = 16 << 20;

type Name = Result<Path<ObjectRef>, PathRejection>;
type Position = Result<Query<After>, QueryRejection>;
type Answer<T> = Result<Json<T>, Refusal>;

#[derive(Deserialize)]
struct After {
    #[serde(default)]
    after: i64,
}

pub fn routes(triggers: Triggers) -> Router {
    let path = |last: &str| format!("/hearth/v1/triggers/{{resource}}/{{namespace}}/{{name}}/{last}");
    Router::new()
        .route(&path("fire"), post(fire).layer(DefaultBodyLimit::max(MAX_EVENT_BYTES)))
        .route(&path("failures"), get(failures).delete(discard))
        .route(&path("replay"), post(replay))
        .with_state(triggers)
}

async fn fire(
    State(triggers): State<Triggers>,
    name: Name,
    body: Result<Bytes, BytesRejection>,
) -> Answer<Vec<Fired>> {
    let body = body.map_err(|why| Refusal::new(why.status(), why))?;
    Ok(Json(triggers.fire(&name.map_err(Refusal::bad_request)?.0, body).await?))
}

async fn failures(State(triggers): State<Triggers>, name: Name, position: Position) -> Answer<Vec<Recorded>> {
    let (name, position) = (name.map_err(Refusal::bad_request)?, position.map_err(Refusal::bad_request)?);
    Ok(Json(triggers.failures(&name, position.after).await?))
}

async fn discard(State(triggers): State<Triggers>, name: Name) -> Answer<Value> {
    Ok(Json(json!({"discarded": triggers.discard(&name.map_err(Refusal::bad_request)?.0).await?})))
}

async fn replay(State(triggers): State<Triggers>, name: Name, position: Position) -> Answer<Replayed> {
    let (name, position) = (name.map_err(Refusal::bad_request)?, position.map_err(Refusal::bad_request)?);
    Ok(Json(triggers.replay(&name, position.after).await?))
}

impl From<CommandError> for Refusal {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::NotRunning(_) => Self::new(StatusCode::NOT_FOUND, error),
            CommandError::Record(_) => Self::internal(error),
        }
    }
}
