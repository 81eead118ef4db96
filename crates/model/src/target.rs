//! A stable name that requests are sent to, and how they are treated there.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::{Autoscaling, Demand, Failure, HttpConventions, ObjectRef, Workload};

/// Routes and triggers name a target; the target says which workload serves it now. Replacing a
/// target restarts nothing unless its workload's id changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: ObjectRef,
    /// What serves, or why nothing can.
    pub workload: Result<Arc<Workload>, Failure>,
    pub policy: Policy,
    /// Set on every request, replacing the caller's.
    pub request_headers: Vec<(HeaderName, HeaderValue)>,
    pub conventions: Arc<HttpConventions>,
}

/// How instances are shared, added and removed, and how long anything may take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Started at once, and replaced when they end.
    pub min_instances: u32,
    pub max_instances: u32,
    /// Instances are added until each uses no more than this many thousandths of a core.
    pub cpu_target_millis: Option<u64>,
    pub requests_per_instance: u32,
    /// Each instance serves one request and is then removed.
    pub single_use: bool,
    /// Idle instances that are kept past `idle_timeout`. None is started to reach this number.
    pub retained_instances: u32,
    pub idle_timeout: Duration,
    /// On a cluster, the pod of a trial load stays until it has been idle for `idle_timeout`. Some
    /// clients know of a deployment's success only by seeing it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_trial_pod: bool,
    /// For one instance to load.
    pub start_timeout: Duration,
    /// For a request to reach an instance.
    pub queue_timeout: Duration,
    /// From then until the last byte of the reply.
    pub request_timeout: Duration,
    /// Takes the place of `request_timeout`.
    pub streaming: Option<Streaming>,
    /// Take the place of `request_timeout` and `streaming`.
    pub request_limits: Option<RequestLimits>,
    /// Takes the place of `min_instances`, `cpu_target_millis`, `retained_instances` and `idle_timeout`.
    pub autoscaling: Option<Autoscaling>,
    /// False once no route leads here. `autoscaling` then keeps no instance for a minimum's sake.
    pub is_routed: bool,
    /// From SIGTERM to SIGKILL. No request is in flight by then.
    pub stop_grace: Duration,
}

impl Policy {
    /// One request at a time, from zero instances, and none of the optional rules.
    pub const PLAIN: Self = Self {
        min_instances: 0,
        max_instances: 500,
        cpu_target_millis: None,
        requests_per_instance: 1,
        single_use: false,
        retained_instances: 0,
        idle_timeout: Duration::from_secs(120),
        keeps_trial_pod: false,
        start_timeout: Duration::from_secs(120),
        queue_timeout: Duration::from_secs(60),
        request_timeout: Duration::from_secs(60),
        streaming: None,
        request_limits: None,
        autoscaling: None,
        is_routed: true,
        stop_grace: Duration::ZERO,
    };

    pub fn scales_by_usage(&self) -> bool {
        let by_usage = |rules: Autoscaling| matches!(rules.demand, Demand::CpuMillis | Demand::MemoryBytes);
        self.autoscaling.map_or(self.cpu_target_millis.is_some(), by_usage)
    }
}

/// Limits that count from a request's arrival, and so include its wait for an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestLimits {
    /// Until the last byte of the reply.
    pub total: Duration,
    /// Until the reply begins.
    pub reply_start: Option<Duration>,
    /// Before the first part of the reply, and between its parts.
    pub idle: Option<Duration>,
}

/// The limits of replies that may go on for as long as they make progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Streaming {
    /// For the reply to begin, and then for each further part. An open WebSocket has no such limit.
    pub idle_timeout: Duration,
    pub max_duration: Option<Duration>,
}
