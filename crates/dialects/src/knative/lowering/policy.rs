//! How a Revision's instances are shared, added and removed, and how long anything may take.

use std::time::Duration;

use hearth_model::{Autoscaling, Demand, Limits, Policy, RequestLimits};

use super::Runnable;
use crate::knative::{Revision, Scaler, Settings};

/// Stands for a `containerConcurrency` of 0.
const UNLIMITED_REQUESTS: u32 = 1_000_000;
/// For a Revision that names no maximum, and no minimum above this.
const MAX_INSTANCES: u32 = 500;
/// Kubernetes' own, for an autoscaler with no target.
const DEFAULT_CPU_PERCENT: f64 = 80.0;
const MIB: f64 = (1 << 20) as f64;

pub(super) fn of(runnable: &Runnable, has_started: bool, settings: &Settings) -> Policy {
    let Runnable { revision, is_routed, .. } = runnable;
    let spec = &revision.spec;
    let seconds = |count: u64| Duration::from_secs(count.min(i32::MAX as u64));
    let limit = |count: Option<u64>| count.filter(|count| *count > 0).map(seconds);
    let total = seconds(spec.timeout_seconds);
    let mut rules = autoscaling(revision, settings);
    if has_started {
        rules.initial_instances = 0;
    }
    let concurrency = u32::try_from(spec.container_concurrency).ok().filter(|limit| *limit > 0);
    Policy {
        min_instances: 0,
        max_instances: max_instances(&rules),
        cpu_target_millis: None,
        requests_per_instance: concurrency.unwrap_or(UNLIMITED_REQUESTS),
        single_use: false,
        retained_instances: 0,
        idle_timeout: rules.stable_window,
        start_timeout: revision.progress_deadline,
        queue_timeout: total,
        request_timeout: total,
        streaming: None,
        request_limits: Some(RequestLimits {
            total,
            reply_start: limit(spec.response_start_timeout_seconds),
            idle: limit(spec.idle_timeout_seconds),
        }),
        autoscaling: Some(rules),
        is_routed: *is_routed,
        keeps_trial_pod: false,
        stop_grace: revision.stop_grace.unwrap_or(total),
    }
}

pub(super) fn max_instances(rules: &Autoscaling) -> u32 {
    rules.max_instances.unwrap_or(MAX_INSTANCES.max(rules.min_instances))
}

fn autoscaling(revision: &Revision, settings: &Settings) -> Autoscaling {
    let (rules, spec) = (revision.scaling.rules, &revision.spec);
    // Another scaler's target is not a number of requests.
    let capacity = match spec.container_concurrency {
        0 => settings.autoscaling.capacity,
        limit => limit as f64,
    };
    let by_requests = Autoscaling { demand: Demand::Concurrency, capacity, ..rules };
    let (metric, target) = match &revision.scaling.scaler {
        Scaler::Requests => return rules,
        Scaler::Foreign(_) => return by_requests,
        Scaler::Usage { metric, target } => (metric.as_str(), *target),
    };
    let by_usage = |demand, capacity| Autoscaling { demand, capacity, utilization: 1.0, ..rules };
    let limits = spec.containers.iter().map(|container| container.resources.over(Limits::default()));
    let requested: u64 =
        limits.filter_map(|it| it.cpu_request_millis.or(it.cpu_millis)).fold(0, u64::saturating_add);
    let millis = if requested == 0 { 1000.0 } else { requested as f64 };
    let rules = match (metric, target) {
        ("memory", Some(target)) => by_usage(Demand::MemoryBytes, target * MIB),
        ("cpu", Some(percent)) => by_usage(Demand::CpuMillis, millis * percent.ceil() / 100.0),
        ("cpu" | "memory", None) => by_usage(Demand::CpuMillis, millis * DEFAULT_CPU_PERCENT / 100.0),
        _ => by_requests,
    };
    Autoscaling { scales_to_zero: false, min_instances: rules.min_instances.max(1), ..rules }
}
