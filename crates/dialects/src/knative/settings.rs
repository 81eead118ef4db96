//! The defaults and limits that an operator can choose. Each is named after its key in the ConfigMaps
//! `config-defaults`, `config-autoscaler` and `config-network`.

use std::collections::BTreeMap;
use std::time::Duration;

use hearth_model::Autoscaling;

use super::names::KPA;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub revision_timeout_seconds: u64,
    pub max_revision_timeout_seconds: u64,
    pub revision_response_start_timeout_seconds: u64,
    /// 0 for none.
    pub revision_idle_timeout_seconds: u64,
    pub container_concurrency: u64,
    pub container_concurrency_max_limit: u64,
    pub allow_container_concurrency_zero: bool,
    pub container_name: String,
    pub init_container_name: String,
    pub enable_service_links: Option<bool>,
    /// Quantities by resource, such as `cpu`, for a container that names none.
    pub resource_requests: BTreeMap<String, String>,
    pub resource_limits: BTreeMap<String, String>,

    pub pod_autoscaler_class: String,
    /// For a Revision with no annotation and no limit on its concurrency.
    pub autoscaling: Autoscaling,
    pub requests_per_second_target_default: f64,
    pub max_scale_limit: Option<u32>,
    pub allow_zero_initial_scale: bool,
    pub progress_deadline: Duration,

    pub rollout_duration: Duration,
    pub cluster_domain: String,
}

/// Upstream's.
impl Default for Settings {
    fn default() -> Self {
        Self {
            revision_timeout_seconds: 300,
            max_revision_timeout_seconds: 600,
            revision_response_start_timeout_seconds: 300,
            revision_idle_timeout_seconds: 0,
            container_concurrency: 0,
            container_concurrency_max_limit: 1000,
            allow_container_concurrency_zero: true,
            container_name: "user-container".to_owned(),
            init_container_name: "init-container".to_owned(),
            enable_service_links: Some(false),
            resource_requests: BTreeMap::new(),
            resource_limits: BTreeMap::new(),
            pod_autoscaler_class: KPA.to_owned(),
            autoscaling: Autoscaling::default(),
            requests_per_second_target_default: 200.0,
            max_scale_limit: None,
            allow_zero_initial_scale: false,
            progress_deadline: Duration::from_secs(600),
            rollout_duration: Duration::ZERO,
            cluster_domain: "cluster.local".to_owned(),
        }
    }
}
