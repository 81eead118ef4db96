use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hearth_client::{Declared, Described, Error, Summary};
use hearth_model::ObjectRef;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Calls, Workload};
use crate::refusal::Refusal;

/// A row has room for no more, and there may be thousands of them.
const MAX_LISTED_MESSAGE_BYTES: usize = 300;

/// With the fields of a [`Summary`] that `hearth list` leaves out.
#[derive(Serialize)]
pub struct InFull<T> {
    targets: Vec<ObjectRef>,
    failed: bool,
    #[serde(flatten)]
    rest: T,
}

pub async fn about(State(caller): Calls) -> Json<Value> {
    let context = caller.source.cluster.as_ref().map(|it| it.context());
    Json(json!({"version": env!("CARGO_PKG_VERSION"), "context": context}))
}

pub async fn list(State(caller): Calls) -> Result<Response, Refusal> {
    let own = caller.source.namespace.clone();
    let row = |mut rest: Summary| {
        rest.message.truncate(rest.message.floor_char_boundary(MAX_LISTED_MESSAGE_BYTES));
        InFull { targets: std::mem::take(&mut rest.targets), failed: rest.failed, rest }
    };
    let listing = caller.call(async move |server| {
        let summaries = match hearth_client::list(server, None).await {
            Err(Error::Refused(refusal)) if refusal.status == StatusCode::FORBIDDEN => {
                hearth_client::list(server, Some(&own)).await?
            }
            all => all?,
        };
        // So much JSON is written here, and not on a thread that serves functions.
        Ok(Json(Vec::from_iter(summaries.into_iter().map(row))).into_response())
    });
    listing.await
}

pub async fn describe(
    State(caller): Calls,
    Path(it): Path<Workload>,
) -> Result<Json<InFull<Described>>, Refusal> {
    let described = caller
        .call(async move |server| hearth_client::describe(server, &it.namespace, &it.qualified_name()).await)
        .await?;
    let summary = match &described {
        Described::Function(function) => &function.summary,
        Described::Service(service) => &service.summary,
    };
    Ok(Json(InFull { targets: summary.targets.clone(), failed: summary.failed, rest: described }))
}

pub async fn manifest(
    State(caller): Calls,
    Path(it): Path<Workload>,
) -> Result<Json<Vec<Declared>>, Refusal> {
    caller
        .call(async move |server| hearth_client::declared(server, &it.namespace, &it.qualified_name()).await)
        .await
        .map(Json)
}
