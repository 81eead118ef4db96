//! The web console: a page, and an API for it that does what the commands do, by the same calls.

mod api;
mod caller;
mod guard;
mod login;
mod page;
mod refusal;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::Redirect;
use axum::routing::{get, post};

use caller::Caller;
pub use caller::Source;
pub use login::{CODE_LIFETIME, Login};

/// Serves `/console` and all below it. It connects to `source` only once someone has logged in.
pub fn router(source: Source, login: Arc<Login>) -> Router {
    let api = api::routes()
        .with_state(Arc::new(Caller::new(source)))
        .route("/logout", post(guard::log_out))
        .route_layer(from_fn_with_state(login.clone(), guard::require_session))
        .route("/login", post(guard::log_in))
        .route_layer(from_fn(guard::require_own_origin))
        .with_state(login);
    Router::new()
        .route("/console", get(Redirect::temporary("/console/")))
        .route("/console/", get(page::file))
        .route("/console/{*path}", get(page::file))
        .nest("/console/api", api)
        .route_layer(map_response(guard::protect))
}
