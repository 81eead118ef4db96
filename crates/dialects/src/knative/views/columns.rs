//! The columns of upstream's CRDs.

use hearth_model::KindInfo;
use serde_json::Value;

use crate::columns::{Column, READY_PATH, REASON_PATH, at, column, copied};
use crate::status::READY;

const URL: Column = copied!("URL", ".status.url");

const LATEST: &[Column] = &[
    copied!("LatestCreated", ".status.latestCreatedRevisionName"),
    copied!("LatestReady", ".status.latestReadyRevisionName"),
];

const READINESS: &[Column] = &[
    column("Ready", READY_PATH, |it| of_ready(it, "/status")),
    column("Reason", REASON_PATH, |it| of_ready(it, "/reason")),
];

const PARENTAGE: &[Column] = &[
    column("Config Name", r".metadata.labels.serving\.knative\.dev/configuration", |it| {
        at(it, "/metadata/labels/serving.knative.dev~1configuration")
    }),
    column("Generation", r".metadata.labels.serving\.knative\.dev/configurationGeneration", |it| {
        at(it, "/metadata/labels/serving.knative.dev~1configurationGeneration")
    }),
];

const REPLICAS: &[Column] = &[
    copied!("Actual Replicas", ".status.actualReplicas"),
    copied!("Desired Replicas", ".status.desiredReplicas"),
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
