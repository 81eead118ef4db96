//! A Function's `horizontalPodAutoscaler`, which is a whole autoscaling/v2beta1 object.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::review::remove_nulls;
use crate::shape::Shape::{Any, Count, List, Object, Text};
use crate::shape::{Shape, field, warned_locally};

const METRIC: Shape = Object(&[
    field("type", Text),
    field(
        "resource",
        Object(&[
            field("name", Text),
            field("targetAverageUtilization", Count),
            field("targetAverageValue", Shape::Quantity),
            field("target", Any),
        ]),
    ),
    field("object", Any),
    field("pods", Any),
    field("external", Any),
]);

pub(crate) const AUTOSCALER: Shape = Object(&[
    field("apiVersion", Text),
    field("kind", Text),
    field("metadata", Any),
    field("status", Any),
    field(
        "spec",
        Object(&[
            field(
                "scaleTargetRef",
                Object(&[field("apiVersion", Text), field("kind", Text), field("name", Text)]),
            ),
            field("minReplicas", Count),
            field("maxReplicas", Count),
            field("metrics", List(&METRIC)),
            warned_locally(
                "behavior",
                Any,
                "has no effect: instances are added and removed as the load asks",
            ),
        ]),
    ),
]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Scaling {
    FromZero,
    Replicas(u32),
    Autoscaled { min: u32, max: u32, cpu_millis: Option<u64> },
}

/// As autoscaling/v2 writes it, which is all that today's clusters serve. One in that form stays as it is.
pub(crate) fn modern_metric(metric: &Value) -> Value {
    let mut modern = metric.clone();
    for source in ["resource", "object", "pods", "external"] {
        let old = &metric[source];
        if !old.is_object() || old["target"]["type"].is_string() {
            continue;
        }
        let targets = [
            ("targetAverageUtilization", "Utilization", "averageUtilization"),
            ("targetAverageValue", "AverageValue", "averageValue"),
            ("averageValue", "AverageValue", "averageValue"),
            ("targetValue", "Value", "value"),
        ];
        let target = targets.into_iter().find(|(field, ..)| !old[field].is_null());
        let target = target.map(|(field, kind, name)| json!({"type": kind, name: old[field]}));
        let selector = &old[if source == "external" { "metricSelector" } else { "selector" }];
        modern[source] = match source {
            "resource" => json!({"name": old["name"], "target": target}),
            _ => json!({
                "metric": {"name": old["metricName"], "selector": selector},
                "describedObject": old["target"],
                "target": target,
            }),
        };
    }
    remove_nulls(&mut modern);
    modern
}
