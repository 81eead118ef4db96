//! The part of the internal listener that needs the operator's token.

mod access;
mod archive_users;
mod archives;
mod confined;
mod images;
mod logs;
mod metrics;
mod scope;
mod series;
mod targets;
mod triggers;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get};
use axum::{Json, Router};
use serde_json::json;

use crate::Control;
use access::Access;

/// Every request to [`Control::operator_api`] or the console is to one of these, or beneath it.
pub const OPERATOR_PATHS: &[&str] = &["/v1/archive", "/hearth/v1", "/metrics", "/console"];

impl Control {
    /// Archives, images, triggers, live counts and logs, for callers that send `Authorization: Bearer <token>`.
    /// The archives also open to the login that Fission's CLI can send. Call it once: it begins the history for charts.
    pub fn operator_api(&self, token: &str) -> Router {
        let (client, engine, artifacts) = (self.client.clone(), self.engine.clone(), self.artifacts.clone());
        let images =
            self.images.clone().map_or_else(images::absent, |images| images::routes(images, client.clone()));
        let removal = delete(archives::remove).with_state((
            artifacts.clone(),
            client,
            engine.clone(),
            self.scope.clone(),
        ));
        let archives = get(archives::list_or_download)
            .post(archives::upload)
            .layer(DefaultBodyLimit::max(archives::MAX_FORM_BYTES))
            .with_state(artifacts)
            .merge(removal);
        let guarded = |routes: Router, access: Access| {
            let wrong_method = async || {
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not accept that method")
            };
            let guard = middleware::from_fn_with_state(access, access::authenticate);
            routes.method_not_allowed_fallback(wrong_method).route_layer(guard)
        };
        let scraping = Router::new().route("/metrics", metrics::route(self));
        // A cluster's pods can reach the controller. On one machine, running code cannot reach this listener.
        let scraping =
            if self.place().is_cluster() { guarded(scraping, Access::operator(token)) } else { scraping };
        let live = Router::new()
            .route("/hearth/v1/targets", get(targets::list).with_state(engine.clone()))
            .route("/hearth/v1/metrics", metrics::route(self))
            .merge(series::routes(engine.clone()))
            .route(
                "/hearth/v1/logs/{resource}/{namespace}/{name}",
                get(logs::read).with_state((engine, self.logs.clone())),
            );
        guarded(live.merge(images).merge(triggers::routes(self.triggers.clone())), Access::operator(token))
            .merge(guarded(Router::new().route("/v1/archive", archives), Access::storage(token)))
            .merge(scraping)
    }
}

struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    fn bad_request(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    fn internal(cause: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"message": self.message}))).into_response()
    }
}
