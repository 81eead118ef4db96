use hearth_model::Limits;
use serde_json::{Value, json};

use crate::kubeless::kinds::autoscaler::{Scaling, modern_metric};
use crate::kubernetes::autoscaling::{Metric, share};
use crate::kubernetes::cluster::pod_spec::items;
use crate::kubernetes::containers::Container;
use crate::review::{Review, remove_nulls};
use crate::shape::Shape;

const AUTOSCALER: &str = "spec.horizontalPodAutoscaler";
const REPLICAS: &str = "spec.deployment.spec.replicas";
const MAX_REPLICAS: u32 = 65_535;
const ONE_CORE: u64 = 1000;
/// Kubernetes' target for an autoscaler with no metric.
const DEFAULT_CPU_PERCENT: u64 = 80;

/// With the spec of an autoscaling/v2 autoscaler, less its target, if the Function has one.
pub(super) fn check(
    deployment: &Value,
    spec: &Value,
    main: &Container,
    review: &mut Review,
) -> Option<(Scaling, Option<Value>)> {
    let replicas = count(&deployment["spec"]["replicas"], REPLICAS, review);
    let autoscaler = &spec["horizontalPodAutoscaler"];
    let given = &autoscaler["spec"];
    if [&autoscaler["metadata"], &given["scaleTargetRef"]].iter().all(|it| Shape::Text.is_set(&it["name"])) {
        return check_autoscaler(given, main, review).map(|(scaling, spec)| (scaling, Some(spec)));
    }
    if Shape::Count.is_set(&given["maxReplicas"]) {
        let message =
            "has no effect, as in Kubeless, without both metadata.name and spec.scaleTargetRef.name";
        review.warn(AUTOSCALER, message);
    }
    if replicas == Some(0) {
        review.warn(
            REPLICAS,
            "does not stop the Function, as it would in Kubeless: a request starts an instance",
        );
    }
    Some((replicas.filter(|count| *count > 0).map_or(Scaling::FromZero, Scaling::Replicas), None))
}

fn check_autoscaler(given: &Value, main: &Container, review: &mut Review) -> Option<(Scaling, Value)> {
    let at = |field: &str| format!("{AUTOSCALER}.spec.{field}");
    // Kubeless's CLI writes 0 for a minimum that it was not given.
    let min = count(&given["minReplicas"], &at("minReplicas"), review).unwrap_or_default().max(1);
    let max = count(&given["maxReplicas"], &at("maxReplicas"), review).unwrap_or_default();
    if max < min {
        review.refuse(at("maxReplicas"), format_args!("must be at least minReplicas, which is {min}"));
    }
    let limits = main.resources.over(Limits::default());
    let requested = limits.cpu_request_millis.or(limits.cpu_millis).unwrap_or(ONE_CORE);
    let metrics = Vec::from_iter(items(&given["metrics"]).filter(|it| !it.is_null()).map(modern_metric));
    let mut targets = Vec::from_iter(metrics.is_empty().then(|| share(requested, DEFAULT_CPU_PERCENT)));
    for (index, metric) in metrics.iter().enumerate() {
        let path = at(&format!("metrics[{index}]"));
        let source = metric["type"].as_str().unwrap_or_default().to_lowercase();
        if !metric[source.as_str()]["target"].is_object() {
            let message = "needs a type of Resource, Object, Pods or External, and that field with a target, \
                           such as resource.targetAverageUtilization";
            review.refuse(path, message);
            continue;
        }
        let metric: Metric = review.read(metric.clone(), &path)?;
        metric.check(&path, review);
        targets.extend(metric.cpu_millis(requested));
    }
    let mut spec =
        json!({"minReplicas": min, "maxReplicas": max, "metrics": metrics, "behavior": given["behavior"]});
    remove_nulls(&mut spec);
    // The lowest target asks for the most instances.
    Some((Scaling::Autoscaled { min, max, cpu_millis: targets.into_iter().min() }, spec))
}

pub(super) fn count(value: &Value, field: &str, review: &mut Review) -> Option<u32> {
    let count = value.as_u64()?;
    if count > MAX_REPLICAS.into() {
        review.refuse(field, format_args!("must be at most {MAX_REPLICAS}"));
    }
    Some(count.min(MAX_REPLICAS.into()) as u32)
}
