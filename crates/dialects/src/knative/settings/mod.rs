//! What an operator can choose. Each setting is named after its key in one of the `config-*` ConfigMaps.

mod hosts;
mod maps;
mod template;

use std::collections::BTreeMap;
use std::time::Duration;

use hearth_model::{Autoscaling, ImageReference, PullPolicy};

use super::names::KPA;
use crate::Place;
pub use hosts::Domain;
pub use maps::SETTINGS_NAMESPACE;
pub use template::NameTemplate;

const REQUEST_LOG_TEMPLATE: &str = concat!(
    r#"{"httpRequest": {"requestMethod": "{{.Request.Method}}", "requestUrl": "{{js .Request.RequestURI}}", "#,
    r#""requestSize": "{{.Request.ContentLength}}", "status": {{.Response.Code}}, "#,
    r#""responseSize": "{{.Response.Size}}", "userAgent": "{{js .Request.UserAgent}}", "#,
    r#""remoteIp": "{{js .Request.RemoteAddr}}", "serverIp": "{{.Revision.PodIP}}", "#,
    r#""referer": "{{js .Request.Referer}}", "latency": "{{.Response.Latency}}s", "#,
    r#""protocol": "{{.Request.Proto}}"}, "traceId": "{{.TraceID}}"}"#,
);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// It comes from the server, not from a ConfigMap.
    pub place: Place,

    pub revision_timeout_seconds: u64,
    pub max_revision_timeout_seconds: u64,
    pub revision_response_start_timeout_seconds: u64,
    /// 0 for none.
    pub revision_idle_timeout_seconds: u64,
    pub container_concurrency: u64,
    pub container_concurrency_max_limit: u64,
    pub allow_container_concurrency_zero: bool,
    pub container_name_template: NameTemplate,
    pub init_container_name_template: NameTemplate,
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
    /// A Route that none of them selects is under `localhost` on one machine, and private on a cluster.
    pub domains: Vec<Domain>,
    pub domain_template: NameTemplate,
    pub tag_template: NameTemplate,
    pub default_external_scheme: String,
    /// The port of the gateway's public side. It comes from the server, not from a ConfigMap.
    pub public_port: u16,
    /// The same for HTTPS, if the gateway has such a listener.
    pub https_port: Option<u16>,
    /// The server's own. Every public host beneath it gets a certificate.
    pub own_domain: Option<String>,
    /// Whether every public host of a Route or a DomainMapping does.
    pub external_domain_tls: bool,
    /// `http-protocol`.
    pub redirects_http: bool,
    pub autocreate_cluster_domain_claims: bool,

    pub tag_header_based_routing: bool,
    pub secure_pod_defaults: SecureDefaults,
    /// The keys of the gates that are closed.
    pub disabled_features: Vec<&'static str>,

    pub collection: Collection,

    pub registries_skipping_tag_resolving: Vec<String>,
    pub digest_resolution_timeout: Duration,

    pub enable_var_log_collection: bool,
    /// A Revision's `status.logUrl`, in which `${REVISION_UID}` stands for its uid. Empty for none.
    pub revision_url_template: String,
    pub enable_request_log: bool,
    pub enable_probe_request_log: bool,
    /// A Go template.
    pub request_log_template: String,

    pub log_level: Option<LogLevel>,
    pub component_log_levels: Vec<(Component, LogLevel)>,
}

/// What a container gets for the parts of its `securityContext` that it leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecureDefaults {
    Off,
    /// No capabilities, and no way to gain any.
    Bounded,
    /// Nor may it run as root.
    NonRoot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

/// A part of upstream that has a log level of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Activator,
    Autoscaler,
    Controller,
    QueueProxy,
    Webhook,
}

impl Settings {
    /// What becomes of the policy that a container has `asked` for.
    pub fn pull_policy(&self, image: &ImageReference, asked: Option<PullPolicy>) -> Option<PullPolicy> {
        let registry = image.registry();
        if !self.registries_skipping_tag_resolving.iter().any(|it| it == registry) {
            return asked;
        }
        // A name such as `dev.local` stands for no registry at all.
        let is_local = registry.ends_with(".local") || asked == Some(PullPolicy::Never);
        Some(if is_local { PullPolicy::Never } else { PullPolicy::IfNotPresent })
    }

    /// For what was admitted earlier, which no later limit or gate may stop and no later default change.
    pub(super) fn for_stored(&self) -> Self {
        Self {
            max_revision_timeout_seconds: u64::MAX,
            revision_response_start_timeout_seconds: 0,
            revision_idle_timeout_seconds: 0,
            container_concurrency_max_limit: u64::MAX,
            allow_container_concurrency_zero: true,
            resource_requests: BTreeMap::new(),
            resource_limits: BTreeMap::new(),
            max_scale_limit: None,
            allow_zero_initial_scale: true,
            secure_pod_defaults: SecureDefaults::Off,
            disabled_features: Vec::new(),
            ..self.clone()
        }
    }
}

/// Which Revisions that no Route refers to are deleted. `None` is upstream's `disabled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collection {
    pub retain_since_create_time: Option<Duration>,
    pub retain_since_last_active_time: Option<Duration>,
    pub min_non_active_revisions: usize,
    pub max_non_active_revisions: Option<usize>,
}

impl Default for Collection {
    fn default() -> Self {
        Self {
            retain_since_create_time: Some(Duration::from_hours(48)),
            retain_since_last_active_time: Some(Duration::from_hours(15)),
            min_non_active_revisions: 20,
            max_non_active_revisions: Some(1000),
        }
    }
}

/// Upstream's, except that Routes are public, domains are claimed automatically, gates are open, and a reply
/// may take all of its time to begin.
impl Default for Settings {
    fn default() -> Self {
        Self {
            place: Place::Machine,
            revision_timeout_seconds: 300,
            max_revision_timeout_seconds: 600,
            revision_response_start_timeout_seconds: 0,
            revision_idle_timeout_seconds: 0,
            container_concurrency: 0,
            container_concurrency_max_limit: 1000,
            allow_container_concurrency_zero: true,
            container_name_template: NameTemplate::default(),
            init_container_name_template: NameTemplate::default(),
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
            domains: Vec::new(),
            domain_template: NameTemplate::default(),
            tag_template: NameTemplate::default(),
            default_external_scheme: "http".to_owned(),
            public_port: 80,
            https_port: None,
            own_domain: None,
            external_domain_tls: false,
            redirects_http: false,
            autocreate_cluster_domain_claims: true,
            tag_header_based_routing: false,
            secure_pod_defaults: SecureDefaults::Off,
            disabled_features: Vec::new(),
            collection: Collection::default(),
            registries_skipping_tag_resolving: ["kind.local", "ko.local", "dev.local"].map(Into::into).into(),
            digest_resolution_timeout: Duration::from_secs(10),
            enable_var_log_collection: false,
            revision_url_template: String::new(),
            enable_request_log: false,
            enable_probe_request_log: false,
            request_log_template: REQUEST_LOG_TEMPLATE.to_owned(),
            log_level: None,
            component_log_levels: Vec::new(),
        }
    }
}
