//! The part of the internal listener that needs the operator's token.

mod archives;
mod targets;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use hearth_artifacts::Store;
use hearth_dispatch::Dispatcher;
use hearth_telemetry::Logs;
use serde_json::json;
use subtle::ConstantTimeEq;

/// How the path of every request to [`operator_api`] starts.
pub const OPERATOR_PATHS: &[&str] = &["/v1/archive", "/hearth/v1/"];

/// Archives, live counts and logs, for callers that send `Authorization: Bearer <token>`.
pub fn operator_api(dispatcher: Dispatcher, artifacts: Store, logs: Logs, token: String) -> Router {
    let archives = get(archives::download)
        .post(archives::upload)
        .layer(DefaultBodyLimit::max(archives::MAX_FORM_BYTES))
        .with_state(artifacts);
    Router::new()
        .route("/v1/archive", archives)
        .route("/hearth/v1/targets", get(targets::list).with_state(dispatcher.clone()))
        .route(
            "/hearth/v1/logs/{resource}/{namespace}/{name}",
            get(targets::logs).with_state((dispatcher, logs)),
        )
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not accept that method")
        })
        .route_layer(middleware::from_fn_with_state(Arc::<str>::from(token), authenticate))
}

async fn authenticate(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    if header.is_some_and(|header| presents(header, &token)) {
        return next.run(request).await;
    }
    let advice = "send `Authorization: Bearer <token>`, with the token from the data folder's kubeconfig";
    ([(WWW_AUTHENTICATE, "Bearer")], Refusal::new(StatusCode::UNAUTHORIZED, advice)).into_response()
}

fn presents(header: &str, token: &str) -> bool {
    let (scheme, presented) = header.split_once(' ').unwrap_or_default();
    scheme.eq_ignore_ascii_case("bearer")
        && !token.is_empty()
        && presented.as_bytes().ct_eq(token.as_bytes()).into()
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

#[cfg(test)]
mod tests {
    use super::presents;

    #[test]
    fn only_the_whole_token_is_accepted() {
        assert!(presents("Bearer secret", "secret") && presents("bearer secret", "secret"));
        for header in ["", "secret", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret"] {
            assert!(!presents(header, "secret"), "{header}");
        }
        assert!(!presents("Bearer ", ""));
    }
}
