//! The live state of targets.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use hearth_dispatch::Engine;
use hearth_model::{ObjectRef, Observation};
use serde::Serialize;

#[derive(Serialize)]
pub struct Observed {
    pub name: ObjectRef,
    observation: Observation,
}

pub async fn list(State(engine): State<Arc<dyn Engine>>) -> Json<Vec<Observed>> {
    let mut targets = engine.observe_all();
    targets.sort_by(|a, b| a.0.cmp(&b.0));
    Json(targets.into_iter().map(|(name, observation)| Observed { name, observation }).collect())
}
