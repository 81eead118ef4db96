//! The last hour of every target, for charts. It is kept in memory.

mod history;
mod query;
mod track;

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use hearth_dispatch::Engine;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::Refusal;
use history::History;
use query::Question;
use track::{FINE, Totals};

type Shared = Arc<Mutex<History>>;

/// Samples `engine` for as long as the routes exist.
pub fn routes(engine: Arc<dyn Engine>) -> Router {
    let history = Arc::new(Mutex::new(History::new(since_1970().as_secs())));
    tokio::spawn(keep_sampling(engine, Arc::downgrade(&history)));
    Router::new()
        .route("/hearth/v1/series", get(series))
        .route("/hearth/v1/series/targets", get(overview))
        .with_state(history)
}

/// It keeps its own time, so that no request has to wake it.
async fn keep_sampling(engine: Arc<dyn Engine>, history: Weak<Mutex<History>>) {
    loop {
        let now = since_1970();
        let step_end = FINE.end_of(now.as_secs() + 1);
        tokio::time::sleep(Duration::from_secs(step_end).saturating_sub(now)).await;
        let Some(history) = history.upgrade() else { return };
        let news = Vec::from_iter(engine.take_stirred().into_iter().map(|name| {
            let instances = engine.observe(&name).map(|observation| observation.instances);
            let totals = instances.map(|instances| Totals::of(engine.measures(&name).as_deref(), instances));
            (name, totals)
        }));
        history.lock().advance(step_end, news);
    }
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

async fn series(
    State(history): State<Shared>,
    parameters: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Result<Response, Refusal> {
    let question =
        Question::parse(&parameters.map_err(Refusal::bad_request)?).map_err(Refusal::bad_request)?;
    aside(move || Json(history.lock().series(|name| question.includes(name), question.window))).await
}

async fn overview(State(history): State<Shared>) -> Result<Response, Refusal> {
    aside(move || Json(history.lock().overview())).await
}

/// The work grows with the number of functions, so it is kept off the threads that serve requests.
async fn aside<R: IntoResponse>(answer: impl FnOnce() -> R + Send + 'static) -> Result<Response, Refusal> {
    spawn_blocking(|| answer().into_response()).await.map_err(Refusal::internal)
}
