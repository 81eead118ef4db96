//! All that is counted, for Prometheus.

mod families;
mod reading;
mod text;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use futures::stream;
use tokio::task::spawn_blocking;

use super::Refusal;
use crate::Control;
use reading::Sources;

const CHUNK_BYTES: usize = 64 << 10;

pub fn route(control: &Control) -> MethodRouter {
    get(scrape).with_state(Arc::new(Sources::of(control)))
}

/// The work grows with the number of functions, so it is kept off the threads that serve requests. The text can be
/// a hundred times the size of the counts, so it is made only as fast as it is read.
async fn scrape(State(sources): State<Arc<Sources>>) -> Result<Response, Refusal> {
    let reading = spawn_blocking(move || sources.read()).await.map_err(Refusal::internal)?;
    let chunks = stream::try_unfold(families::pieces(reading), |mut pieces| async {
        let next_chunk = move || {
            let mut chunk = String::new();
            while let Some(piece) = (chunk.len() < CHUNK_BYTES).then(|| pieces.next()).flatten() {
                chunk += &piece;
            }
            (!chunk.is_empty()).then_some((chunk, pieces))
        };
        spawn_blocking(next_chunk).await
    });
    Ok(([(CONTENT_TYPE, text::MEDIA_TYPE)], Body::from_stream(chunks)).into_response())
}
