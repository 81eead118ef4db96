//! The columns of upstream's CRDs.

use hearth_model::KindInfo;
use serde_json::Value;

use crate::columns::{Column, at, column};
use crate::status::READY;

const URL: Column = column("URL", |it| at(it, "/status/url"));

const LATEST: &[Column] = &[
    column("LatestCreated", |it| at(it, "/status/latestCreatedRevisionName")),
    column("LatestReady", |it| at(it, "/status/latestReadyRevisionName")),
];

const READINESS: &[Column] =
    &[column("Ready", |it| of_ready(it, "/status")), column("Reason", |it| of_ready(it, "/reason"))];

const PARENTAGE: &[Column] = &[
    column("Config Name", |it| at(it, "/metadata/labels/serving.knative.dev~1configuration")),
    column("Generation", |it| at(it, "/metadata/labels/serving.knative.dev~1configurationGeneration")),
];

const REPLICAS: &[Column] = &[
    column("Actual Replicas", |it| at(it, "/status/actualReplicas")),
    column("Desired Replicas", |it| at(it, "/status/desiredReplicas")),
];

/// All that follow the name. None is the age.
pub fn columns(kind: &KindInfo) -> Vec<Column> {
    match kind.kind {
        "Service" => [&[URL], LATEST, READINESS].concat(),
        "Configuration" => [LATEST, READINESS].concat(),
        "Revision" => [PARENTAGE, READINESS, REPLICAS].concat(),
        _ => [&[URL], READINESS].concat(),
    }
}

fn of_ready(object: &Value, pointer: &str) -> String {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == READY).map(|ready| at(ready, pointer)).unwrap_or_default()
}
