use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hearth_model::{ObjectRef, Series};
use serde::Deserialize;

use super::Calls;
use crate::refusal::Refusal;

#[derive(Deserialize)]
pub struct Selection {
    /// With none, all of them.
    targets: Vec<ObjectRef>,
    seconds: u64,
}

pub async fn series(State(caller): Calls, Json(it): Json<Selection>) -> Result<Json<Series>, Refusal> {
    let window = Duration::from_secs(it.seconds);
    caller.call(async move |server| hearth_client::series(server, &it.targets, window).await).await.map(Json)
}

pub async fn overview(State(caller): Calls) -> Result<Response, Refusal> {
    caller.call(async |server| Ok(Json(hearth_client::overview(server).await?).into_response())).await
}
