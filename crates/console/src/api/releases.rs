//! A change goes on when its tab is closed, since half of one would help nobody.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use hearth_client::History;
use serde::{Deserialize, Serialize};

use super::{Calls, Warnings, Workload};
use crate::refusal::Refusal;

const READY_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
pub struct Rollback {
    to: String,
}

#[derive(Deserialize)]
pub struct Split {
    /// Percent by version.
    shares: Vec<(String, u32)>,
}

#[derive(Serialize)]
pub struct Changed {
    history: History,
    warnings: Vec<String>,
}

pub async fn history(State(caller): Calls, Path(it): Path<Workload>) -> Result<Json<History>, Refusal> {
    caller
        .call(async move |server| hearth_client::history(server, &it.namespace, &it.qualified_name()).await)
        .await
        .map(Json)
}

pub async fn rollback(
    State(caller): Calls,
    Path(it): Path<Workload>,
    Json(Rollback { to }): Json<Rollback>,
) -> Result<Json<Changed>, Refusal> {
    let change = caller.start(async move |server| {
        let (name, warnings) = (it.qualified_name(), Warnings::default());
        let history =
            hearth_client::rollback(server, &it.namespace, &name, Some(&to), READY_TIMEOUT, &warnings)
                .await?;
        Ok(Json(Changed { history, warnings: warnings.0.into_inner() }))
    });
    change?.await
}

pub async fn traffic(
    State(caller): Calls,
    Path(it): Path<Workload>,
    Json(Split { shares }): Json<Split>,
) -> Result<Json<Changed>, Refusal> {
    let change = caller.start(async move |server| {
        let (name, warnings) = (it.qualified_name(), Warnings::default());
        let history =
            hearth_client::traffic(server, &it.namespace, &name, &shares, READY_TIMEOUT, &warnings).await?;
        Ok(Json(Changed { history, warnings: warnings.0.into_inner() }))
    });
    change?.await
}
