//! What Knative's callers and containers expect of the proxy between them.

use std::sync::Arc;

use hearth_model::{HttpConventions, ProbeProtocol, Reason, RequestLog};
use http::{HeaderName, StatusCode};

use super::Runnable;
use crate::knative::request_log::Subject;
use crate::knative::{Settings, names, request_format};

const INTERNAL_HEADERS: [&str; 3] =
    ["knative-serving-revision", "knative-serving-namespace", "k-original-host"];
const PLATFORM_HEADERS: [&str; 3] = ["k-proxy-request", "k-kubelet-probe", "knative-serving-default-route"];

pub(super) fn of(revision: &Runnable, settings: &Settings) -> Arc<HttpConventions> {
    Arc::new(HttpConventions {
        internal_headers: INTERNAL_HEADERS.map(HeaderName::from_static).into(),
        platform_headers: PLATFORM_HEADERS.map(str::to_owned).into(),
        probes: Some(ProbeProtocol {
            header: HeaderName::from_static("k-network-probe"),
            names: vec!["queue".to_owned(), "activator".to_owned()],
            echo: ("probe".to_owned(), HeaderName::from_static("k-network-hash")),
        }),
        failure_statuses: vec![
            (Reason::CapacityExceeded, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::QueueTimeout, StatusCode::GATEWAY_TIMEOUT),
            (Reason::SpecializationFailed, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::SpecializationTimeout, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::RuntimeUnavailable, StatusCode::SERVICE_UNAVAILABLE),
            // Only of a start: a container that exits during a request drops its connection.
            (Reason::InstanceExited, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::OutOfMemory, StatusCode::BAD_GATEWAY),
        ],
        timeout_notice: Some("request timeout".to_owned()),
        request_log: request_log(revision, settings),
        ..HttpConventions::plain(HeaderName::from_static("x-request-id"))
    })
}

fn request_log(revision: &Runnable, settings: &Settings) -> Option<RequestLog> {
    let source =
        Some(&settings.request_log_template).filter(|it| settings.enable_request_log && !it.is_empty())?;
    let label = |name| revision.facts.labels.get(name).cloned().unwrap_or_default();
    let subject = Subject {
        pod: None,
        name: revision.name.name.to_string(),
        namespace: revision.name.namespace.to_string(),
        service: label(names::SERVICE),
        configuration: label(names::CONFIGURATION),
        deployment: revision.facts.name.clone(),
    };
    let identity = serde_json::to_string(&(subject, source)).ok()?;
    // Settings with a template that does not parse are refused.
    let format = request_format(&identity, None)?;
    Some(RequestLog { identity, format, includes_probes: settings.enable_probe_request_log })
}
