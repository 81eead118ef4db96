use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hearth_model::{Failure, HttpConventions, Policy, Reason, Target, Workload};
use http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use http::{HeaderName, HeaderValue, StatusCode};

use crate::kubeless::Setup;
use crate::kubeless::kinds::autoscaler::Scaling;
use crate::kubernetes::Metadata;
use crate::status::Verdict;

const WORKER_STOP_GRACE: Duration = Duration::from_secs(2);
/// Kubeless hands a server every request at once.
const UNLIMITED: u32 = 65_535;

static CONVENTIONS: LazyLock<Arc<HttpConventions>> = LazyLock::new(|| {
    Arc::new(HttpConventions {
        failure_statuses: vec![(Reason::FunctionTimeout, StatusCode::REQUEST_TIMEOUT)],
        ..HttpConventions::plain(HeaderName::from_static("x-request-id"))
    })
});

static OPEN_CONVENTIONS: LazyLock<Arc<HttpConventions>> = LazyLock::new(|| {
    Arc::new(HttpConventions {
        failure_headers: vec![(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"))],
        ..HttpConventions::clone(&CONVENTIONS)
    })
});

/// Fails every request of a Function that has no version to serve, for the reason in `verdict`.
pub fn unavailable_target(function: &Metadata, verdict: &Verdict) -> Target {
    target(function, Policy::PLAIN, &CONVENTIONS, Err(verdict.as_failure()))
}

fn target(
    metadata: &Metadata,
    policy: Policy,
    conventions: &Arc<HttpConventions>,
    workload: Result<Arc<Workload>, Failure>,
) -> Target {
    let (name, conventions) = (metadata.name.clone(), conventions.clone());
    Target { name, workload, policy, request_headers: Vec::new(), conventions }
}

impl Setup {
    pub(super) fn target(&self, function: &Metadata, workload: Workload) -> Target {
        let is_open = self.runner.as_worker().is_some_and(|it| it.allows_any_origin);
        let conventions = if is_open { &OPEN_CONVENTIONS } else { &CONVENTIONS };
        target(function, self.policy(), conventions, Ok(Arc::new(workload)))
    }

    pub fn policy(&self) -> Policy {
        let (worker, timeout) = (self.runner.as_worker(), Duration::from_secs(self.timeout_seconds));
        let calls_per_replica = worker.and_then(|it| it.calls_per_replica);
        let (min_instances, max_instances, cpu_target_millis) = match self.scaling {
            Scaling::FromZero if worker.is_some() => (0, Policy::PLAIN.max_instances, None),
            Scaling::FromZero => (0, 1, None),
            Scaling::Replicas(count) => (count, count.saturating_mul(calls_per_replica.unwrap_or(1)), None),
            Scaling::Autoscaled { min, max, cpu_millis } => (min, max, cpu_millis.filter(|_| max > min)),
        };
        // Where instances cannot be added for them, a limit would only keep requests waiting.
        let is_limited = self.scaling == Scaling::FromZero || calls_per_replica.is_some();
        Policy {
            min_instances,
            max_instances,
            cpu_target_millis,
            requests_per_instance: worker
                .filter(|_| is_limited)
                .map_or(UNLIMITED, |it| it.requests_per_instance),
            idle_timeout: self.idle_seconds.map_or(Policy::PLAIN.idle_timeout, Duration::from_secs),
            // The timeout is the handler's own, so a short one must not fail a request during a start.
            queue_timeout: timeout.max(Policy::PLAIN.start_timeout),
            request_timeout: timeout,
            stop_grace: self.image_pod().map_or(WORKER_STOP_GRACE, |pod| pod.stop_grace()),
            // The Serverless plugin waits to see it.
            keeps_trial_pod: true,
            ..Policy::PLAIN
        }
    }
}
