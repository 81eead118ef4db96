use std::time::Duration;

use hearth_model::{Aggregation, Autoscaling, Demand};

use super::names::HPA;
use super::*;

fn annotated(concurrency: u64, annotations: &[(&str, &str)]) -> Value {
    let mut revision = with_pod(json!({"containerConcurrency": concurrency}));
    for (name, value) in annotations {
        revision["metadata"]["annotations"][format!("autoscaling.knative.dev/{name}")] = (*value).into();
    }
    revision
}

fn scaling(concurrency: u64, annotations: &[(&str, &str)]) -> Scaling {
    let Declared::Revision(revision) = declared(annotated(concurrency, annotations)) else { unreachable!() };
    revision.scaling
}

#[test]
fn every_annotation_is_read_in_both_spellings() {
    let annotations = [
        ("min-scale", "minScale", "2"),
        ("max-scale", "maxScale", "9"),
        ("initial-scale", "initialScale", "3"),
        ("activation-scale", "activationScale", "4"),
        ("metric", "metric", "rps"),
        ("target", "target", "1.5"),
        ("target-utilization-percentage", "targetUtilizationPercentage", "50"),
        ("window", "window", "2m"),
        ("panic-window-percentage", "panicWindowPercentage", "25"),
        ("panic-threshold-percentage", "panicThresholdPercentage", "400"),
        ("scale-down-delay", "scaleDownDelay", "15m"),
        ("scale-to-zero-pod-retention-period", "scaleToZeroPodRetentionPeriod", "1m5s"),
        ("target-burst-capacity", "targetBurstCapacity", "-1"),
        ("metric-aggregation-algorithm", "metricAggregationAlgorithm", "weightedExponential"),
    ];
    let rules = Autoscaling {
        demand: Demand::RequestsPerSecond,
        capacity: 1.5,
        utilization: 0.5,
        aggregation: Aggregation::Exponential,
        min_instances: 2,
        max_instances: Some(9),
        initial_instances: 3,
        activation_instances: 4,
        stable_window: Duration::from_secs(120),
        panic_window_share: 0.25,
        panic_threshold: 4.0,
        scale_down_delay: Duration::from_secs(900),
        retention: Duration::from_secs(65),
        burst_capacity: None,
        ..Autoscaling::default()
    };
    for spelt in [annotations.map(|it| (it.0, it.2)), annotations.map(|it| (it.1, it.2))] {
        assert_eq!(scaling(0, &spelt), Scaling { has_own_window: true, scaler: Scaler::Requests, rules });
        assert_eq!(judge(&mut annotated(0, &spelt), None, &Settings::default()).warnings, []);
    }
    assert_eq!(scaling(0, &[("minScale", "1"), ("min-scale", "2")]).rules.min_instances, 2);
}

#[test]
fn an_instances_capacity_is_its_target_within_its_concurrency() {
    for (concurrency, annotations, expected) in [
        (0, &[][..], 100.0),
        (500, &[], 500.0),
        (10, &[("target", "50")], 10.0),
        (10, &[("target", "5")], 5.0),
        (10, &[("metric", "rps")], 200.0),
    ] {
        assert_eq!(scaling(concurrency, annotations).rules.capacity, expected, "{annotations:?}");
    }
    let usage = Scaler::Usage { metric: "cpu".to_owned(), target: Some(80.0) };
    assert_eq!(scaling(10, &[("class", HPA), ("target", "80")]).scaler, usage);
}

#[test]
fn a_faulty_annotation_is_refused() {
    for (annotations, expected) in [
        (&[("class", "kpa.knative.dev")][..], "invalid value: kpa.knative.dev"),
        (&[("metric", "cpu")], "invalid value: cpu"),
        (&[("target", "0")], "should be at least 0.01"),
        (&[("target", "NaN")], "invalid value: NaN"),
        (&[("minScale", "-1")], "minScale]: expected 0 <= -1 <= 2147483647"),
        (&[("min-scale", "1.5")], "invalid value: 1.5"),
        (&[("min-scale", "3"), ("maxScale", "2")], "maxScale]: max-scale=2 is less than min-scale=3"),
        (&[("activation-scale", "1")], "expected 2 <= 1"),
        (&[("activation-scale", "5"), ("max-scale", "4")], "less than activation-scale=5"),
        (&[("initial-scale", "0")], "expected 1 <= 0"),
        (&[("window", "5s")], "expected 6s <= 5s <= 1h0m0s"),
        (&[("window", "60")], "invalid value: 60"),
        (&[("scale-down-delay", "1500ms")], "whole seconds"),
        (&[("panic-threshold-percentage", "100")], "expected 110 <= 100 <= 1000"),
        (&[("target-burst-capacity", "-2")], "invalid value: -2"),
        (&[("metric-aggregation-algorithm", "mean")], "invalid value: mean"),
    ] {
        assert_refused(annotated(0, annotations), expected);
    }
    let settings =
        Settings { max_scale_limit: Some(5), allow_zero_initial_scale: true, ..Settings::default() };
    let mut unbounded = annotated(0, &[("max-scale", "0"), ("initial-scale", "0")]);
    assert_only(&judge(&mut unbounded, None, &settings).errors, "expected 1 <= 0 <= 5");
}

#[test]
fn an_annotation_without_effect_is_named() {
    for (annotations, expected) in [
        (&[("minscale", "1")][..], "did you mean min-scale?"),
        (&[("minScale", "1"), ("min-scale", "2")], "minScale]: has no effect"),
        (&[("class", HPA), ("scale-down-delay", "1m")], "no effect with the HPA class"),
        (&[("class", "keda.example.com")], "no autoscaler of class"),
    ] {
        assert_only(&judge(&mut annotated(0, annotations), None, &Settings::default()).warnings, expected);
    }
}
