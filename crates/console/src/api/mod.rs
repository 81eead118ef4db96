//! What the page calls. It changes with the page, and is no interface for scripts.

mod charts;
mod invoke;
mod logs;
mod releases;
mod workloads;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use hearth_client::Progress;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::caller::Caller;

type Calls = State<Arc<Caller>>;

pub fn routes() -> Router<Arc<Caller>> {
    let workload = Router::new()
        .route("/", get(workloads::describe))
        .route("/manifest", get(workloads::manifest))
        .route("/logs", get(logs::of_workload))
        .route("/build-log", get(logs::of_build))
        .route("/history", get(releases::history))
        .route("/rollback", post(releases::rollback))
        .route("/traffic", post(releases::traffic))
        .route("/invoke", post(invoke::invoke));
    Router::new()
        .route("/about", get(workloads::about))
        .route("/workloads", get(workloads::list))
        .route("/overview", get(charts::overview))
        .route("/series", post(charts::series))
        .nest("/workloads/{dialect}/{namespace}/{name}", workload)
}

#[derive(Deserialize)]
struct Workload {
    dialect: String,
    namespace: String,
    name: String,
}

impl Workload {
    /// As commands tell namesakes apart.
    fn qualified_name(&self) -> String {
        format!("{}/{}", self.dialect, self.name)
    }
}

/// Keeps what a command would warn of.
#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Progress for Warnings {
    fn step(&self, _: &str) {}

    fn note(&self, _: &str) {}

    fn warn(&self, text: &str) {
        self.0.lock().push(text.to_owned());
    }
}
