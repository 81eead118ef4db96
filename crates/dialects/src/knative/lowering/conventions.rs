//! What Knative's callers and containers expect of the proxy between them.

use std::sync::Arc;

use hearth_model::{HttpConventions, Reason};
use http::{HeaderName, StatusCode};

use super::Runnable;
use crate::knative::Settings;

pub(super) fn of(_revision: &Runnable, _settings: &Settings) -> Arc<HttpConventions> {
    Arc::new(HttpConventions {
        request_id_header: HeaderName::from_static("x-request-id"),
        original_url_header: None,
        parameter_header_prefix: None,
        host: None,
        failure_headers: Vec::new(),
        failure_statuses: vec![
            (Reason::CapacityExceeded, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::QueueTimeout, StatusCode::GATEWAY_TIMEOUT),
            (Reason::SpecializationFailed, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::SpecializationTimeout, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::RuntimeUnavailable, StatusCode::SERVICE_UNAVAILABLE),
            (Reason::InstanceExited, StatusCode::BAD_GATEWAY),
            (Reason::OutOfMemory, StatusCode::BAD_GATEWAY),
        ],
    })
}
