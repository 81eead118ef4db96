//! Which of a Function's settings its executor reads.

use serde_json::Value;

use super::check_maximum;
use crate::fission::Function;
use crate::fission::kinds::function::{DEFAULT_CONCURRENCY, ExecutionStrategy, MAX_COUNT};
use crate::review::Review;
use crate::shape::Shape;

pub(super) const EXECUTION: &str = "spec.InvokeStrategy.ExecutionStrategy";

/// `None` for an executor that cannot run, whose fields would only add misleading errors.
pub(super) fn check(function: &Function, spec: &Value, review: &mut Review) -> Option<()> {
    let strategy = &function.invoke_strategy;
    if !["", "execution"].contains(&strategy.strategy_type.as_str()) {
        review.refuse("spec.InvokeStrategy.StrategyType", "must be execution");
    }
    match strategy.execution_strategy.executor_type.as_str() {
        "" | "poolmgr" => check_poolmgr(function, review),
        "newdeploy" | "container" => check_deployment(function, review),
        _ => {
            review
                .refuse(format_args!("{EXECUTION}.ExecutorType"), "must be poolmgr, newdeploy or container");
            return None;
        }
    }
    if function.executor() != "container" && Shape::Any.is_set(&spec["podspec"]) {
        review.warn(
            "spec.podspec",
            "has no effect, as in Fission: only the container executor reads it; use the Environment's",
        );
    }
    Some(())
}

fn check_poolmgr(function: &Function, review: &mut Review) {
    let strategy = &function.invoke_strategy.execution_strategy;
    for (field, is_set) in [
        ("MinScale", strategy.min_scale > 0),
        ("MaxScale", strategy.max_scale > 0),
        ("TargetCPUPercent", strategy.target_cpu_percent > 0),
        ("hpaMetrics", !strategy.hpa_metrics.is_empty()),
    ] {
        if is_set {
            let message = "has no effect with the poolmgr executor; concurrency limits its instances";
            review.warn(format_args!("{EXECUTION}.{field}"), message);
        }
    }
    for (field, is_set) in [
        ("spec.requestsPerPod", function.requests_per_pod > 1),
        ("spec.retainPods", function.retain_pods > 0),
    ] {
        if is_set && function.once_only {
            review.warn(field, "has no effect with onceOnly, where an instance serves one request");
        }
    }
}

fn check_deployment(function: &Function, review: &mut Review) {
    let executor = function.executor();
    let ExecutionStrategy { min_scale, max_scale, target_cpu_percent, hpa_metrics, .. } =
        &function.invoke_strategy.execution_strategy;
    let max_field = format!("{EXECUTION}.MaxScale");
    if *max_scale == 0 {
        review.refuse(&max_field, format_args!("must be 1 or more with the {executor} executor"));
    } else if max_scale < min_scale {
        review.refuse(&max_field, format_args!("must not be less than MinScale, which is {min_scale}"));
    }
    check_maximum(*max_scale, MAX_COUNT, &max_field, review);
    if *target_cpu_percent > 100 {
        review.refuse(format_args!("{EXECUTION}.TargetCPUPercent"), "must be 1 to 100");
    }
    for (index, metric) in hpa_metrics.iter().enumerate() {
        metric.check(&format!("{EXECUTION}.hpaMetrics[{index}]"), review);
    }
    for (field, is_set, instead) in [
        (
            "spec.concurrency",
            ![0, DEFAULT_CONCURRENCY].contains(&function.concurrency),
            "MaxScale limits them",
        ),
        ("spec.retainPods", function.retain_pods > 0, "MinScale keeps them"),
        ("spec.onceOnly", function.once_only, "they are reused"),
    ] {
        if is_set {
            review
                .warn(field, format_args!("has no effect on the {executor} executor's instances: {instead}"));
        }
    }
}
