//! The live counts of all targets, in Prometheus's text format.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use hearth_dispatch::Engine;
use hearth_model::{ObjectRef, Observation};

struct Metric {
    name: &'static str,
    help: &'static str,
    value: fn(&Observation) -> u64,
}

const METRICS: [Metric; 5] = [
    Metric { name: "hearth_requests_total", help: "Requests that have arrived.", value: |it| it.requests },
    Metric { name: "hearth_cold_starts_total", help: "Instances started.", value: |it| it.cold_starts },
    Metric { name: "hearth_instances", help: "Instances of any version.", value: |it| it.instances.into() },
    Metric {
        name: "hearth_requests_in_flight",
        help: "Requests that instances are serving.",
        value: |it| it.in_flight.into(),
    },
    Metric {
        name: "hearth_requests_waiting",
        help: "Requests that wait for an instance.",
        value: |it| it.waiting.into(),
    },
];

pub async fn scrape(State(engine): State<Arc<dyn Engine>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text(&engine.observe_all()))
}

fn text(targets: &[(ObjectRef, Observation)]) -> String {
    let mut text = String::new();
    for Metric { name, help, value } in METRICS {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        // Kubernetes' names have no character that would need an escape.
        text.extend(targets.iter().map(|(ObjectRef { resource, namespace, name: own }, observation)| {
            let labels = format!(r#"resource="{resource}",namespace="{namespace}",name="{own}""#);
            format!("{name}{{{labels}}} {}\n", value(observation))
        }));
    }
    text
}
