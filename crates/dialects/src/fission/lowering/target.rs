use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hearth_model::{Failure, Forwarding, HttpConventions, Policy, Program, Streaming, Target, Workload};
use http::{HeaderName, HeaderValue, StatusCode};

use crate::fission::Function;
use crate::fission::kinds::function::{
    DEFAULT_CONCURRENCY, DEFAULT_SPECIALIZATION_SECONDS, MAX_COUNT, MAX_SECONDS,
};
use crate::kubernetes::Metadata;
use crate::status::Verdict;

const DEFAULT_IDLE_SECONDS: u64 = 120;
const DEFAULT_CONTAINER_IDLE_SECONDS: u64 = 60;
const DEFAULT_FUNCTION_SECONDS: u64 = 60;
const DEFAULT_STREAM_IDLE_SECONDS: u64 = 60;
const STOP_GRACE: Duration = Duration::from_secs(2);

static CONVENTIONS: LazyLock<Arc<HttpConventions>> = LazyLock::new(|| {
    Arc::new(HttpConventions {
        original_url_header: Some(HeaderName::from_static("x-fission-full-url")),
        parameter_header_prefix: Some("x-fission-params-".to_owned()),
        host: Some(HeaderValue::from_static("127.0.0.1:8888")),
        forwarding: Forwarding::Host,
        platform_headers: vec!["x-fission-".to_owned(), "x-kubernetes-".to_owned()],
        failure_headers: vec![(
            HeaderName::from_static("x-fission-component"),
            HeaderValue::from_static("router"),
        )],
        failure_statuses: vec![(hearth_model::Reason::ConnectionFailed, StatusCode::INTERNAL_SERVER_ERROR)],
        ..HttpConventions::plain(HeaderName::from_static("x-fission-request-id"))
    })
});

/// An Environment's own server would load other code at these paths.
static SPECIALIZED_CONVENTIONS: LazyLock<Arc<HttpConventions>> = LazyLock::new(|| {
    let reserved_paths = vec!["/specialize".to_owned(), "/v2/specialize".to_owned()];
    Arc::new(HttpConventions { reserved_paths, ..HttpConventions::clone(&CONVENTIONS) })
});

/// Fails every request of a Function that has no version to serve, for the reason in `verdict`.
pub fn unavailable_target(function: &Metadata, verdict: &Verdict) -> Target {
    target(function, poolmgr_policy(&Function::default()), Err(verdict.as_failure()))
}

pub(super) fn target(
    metadata: &Metadata,
    policy: Policy,
    workload: Result<Arc<Workload>, Failure>,
) -> Target {
    let headers = [
        ("x-fission-function-uid", metadata.uid.as_str()),
        ("x-fission-function-name", &metadata.name.name),
        ("x-fission-function-namespace", &metadata.name.namespace),
        ("x-fission-function-resourceversion", &metadata.resource_version),
    ];
    let header = |(name, value)| Some((HeaderName::from_static(name), HeaderValue::from_str(value).ok()?));
    let is_specialized =
        |it: &Arc<Workload>| matches!(&it.program, Program::Pod(pod) if pod.specialization.is_some());
    let conventions =
        if workload.as_ref().is_ok_and(is_specialized) { &SPECIALIZED_CONVENTIONS } else { &CONVENTIONS };
    Target {
        name: metadata.name.clone(),
        workload,
        policy,
        request_headers: headers.into_iter().filter_map(header).collect(),
        conventions: Arc::clone(conventions),
    }
}

pub(super) fn poolmgr_policy(function: &Function) -> Policy {
    let or_default = |value: u64, default: u64| if value == 0 { default } else { value };
    let count = |value: u64| value.min(MAX_COUNT) as u32;
    let seconds = |value: u64| Duration::from_secs(value.min(MAX_SECONDS));
    let start_seconds = function.invoke_strategy.execution_strategy.specialization_timeout;
    let function_timeout = seconds(or_default(function.function_timeout, DEFAULT_FUNCTION_SECONDS));
    let usual_idle_seconds =
        if function.pod.is_some() { DEFAULT_CONTAINER_IDLE_SECONDS } else { DEFAULT_IDLE_SECONDS };
    let single_use = function.once_only;
    Policy {
        min_instances: 0,
        cpu_target_millis: None,
        max_instances: count(or_default(function.concurrency, DEFAULT_CONCURRENCY)),
        requests_per_instance: if single_use { 1 } else { count(function.requests_per_pod.max(1)) },
        single_use,
        retained_instances: if single_use { 0 } else { count(function.retain_pods) },
        idle_timeout: seconds(function.idletimeout.unwrap_or(usual_idle_seconds)),
        start_timeout: seconds(or_default(start_seconds, DEFAULT_SPECIALIZATION_SECONDS)),
        queue_timeout: function_timeout,
        request_timeout: function_timeout,
        request_limits: None,
        autoscaling: None,
        is_routed: true,
        keeps_trial_pod: false,
        stop_grace: STOP_GRACE,
        streaming: function.streaming.as_ref().map(|streaming| Streaming {
            idle_timeout: seconds(or_default(streaming.idle_timeout_seconds, DEFAULT_STREAM_IDLE_SECONDS)),
            max_duration: Some(seconds(streaming.max_duration_seconds)).filter(|limit| !limit.is_zero()),
        }),
    }
}
