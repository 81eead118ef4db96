//! How many instances a Function has and how large they are, by its executor and its Environment.

use hearth_model::{Limits, Policy};

use super::target::poolmgr_policy;
use crate::fission::kinds::function::{ExecutionStrategy, MAX_COUNT};
use crate::fission::{Environment, Function};
use crate::kubernetes::autoscaling::share;

const DEFAULT_CPU_PERCENT: u64 = 80;
const ONE_CORE: u64 = 1000;
const UNLIMITED: u32 = MAX_COUNT as u32;

pub fn policy(function: &Function, environment: Option<&Environment>) -> Policy {
    let mut policy = poolmgr_policy(function);
    if let Some(pod) = function.pod.as_ref().or_else(|| environment?.runtime_pod.as_ref()) {
        policy.stop_grace = pod.stop_grace();
    }
    if function.is_deployment() {
        let strategy = &function.invoke_strategy.execution_strategy;
        let count = |value: u64| value.min(MAX_COUNT) as u32;
        let can_scale = strategy.max_scale > strategy.min_scale.max(1);
        return Policy {
            min_instances: count(strategy.min_scale),
            max_instances: count(strategy.max_scale),
            cpu_target_millis: can_scale.then(|| cpu_target_millis(strategy, limits(function, environment))),
            requests_per_instance: function.chosen_requests_per_pod().map_or(UNLIMITED, count),
            single_use: false,
            retained_instances: 0,
            ..policy
        };
    }
    if environment.is_some_and(Environment::keeps_one_instance) && !policy.single_use {
        let requests = function.chosen_requests_per_pod().map_or(UNLIMITED, |_| policy.requests_per_instance);
        return Policy { max_instances: 1, retained_instances: 1, requests_per_instance: requests, ..policy };
    }
    policy
}

pub(super) fn limits(function: &Function, environment: Option<&Environment>) -> Limits {
    let shared = environment.into_iter().flat_map(|environment| {
        let overlays = environment.containers().map(|container| &container.resources);
        std::iter::once(&environment.spec.resources).chain(overlays)
    });
    let own = function.pod.iter().filter_map(|pod| Some(&pod.containers.first()?.resources));
    shared
        .chain([&function.resources])
        .chain(own)
        .fold(Limits::default(), |limits, resources| resources.over(limits))
}

/// The lowest of the targets, since that one asks for the most instances.
fn cpu_target_millis(strategy: &ExecutionStrategy, limits: Limits) -> u64 {
    let requested = limits.cpu_request_millis.or(limits.cpu_millis).unwrap_or(ONE_CORE);
    let own = (strategy.target_cpu_percent > 0).then(|| share(requested, strategy.target_cpu_percent));
    let targets = strategy.hpa_metrics.iter().filter_map(|metric| metric.cpu_millis(requested)).chain(own);
    targets.min().unwrap_or_else(|| share(requested, DEFAULT_CPU_PERCENT))
}
