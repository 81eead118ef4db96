//! What callers and handlers of one dialect expect of the proxy between them.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue, StatusCode, request};
use serde::{Deserialize, Serialize};

use crate::Reason;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpConventions {
    /// Carries the request's id, on the request and on the reply.
    #[serde(with = "crate::as_text")]
    pub request_id_header: HeaderName,
    /// Carries the path and query as the caller sent them.
    #[serde(with = "crate::as_text")]
    pub original_url_header: Option<HeaderName>,
    /// A path parameter `id` becomes the header `<prefix>id`.
    pub parameter_header_prefix: Option<String>,
    /// Replaces the caller's `Host`.
    #[serde(with = "crate::as_text")]
    pub host: Option<HeaderValue>,
    pub forwarding: Forwarding,
    /// They mean something between the parts of a platform, so a caller's are removed.
    #[serde(with = "crate::as_text")]
    pub internal_headers: Vec<HeaderName>,
    /// How the names begin of headers that a workload takes for the platform's word. A public caller's are removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub platform_headers: Vec<String>,
    /// The platform controls the workload's server through these, so no request reaches them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reserved_paths: Vec<String>,
    pub probes: Option<ProbeProtocol>,
    /// Set on replies that the platform makes in the function's place.
    #[serde(with = "crate::as_text")]
    pub failure_headers: Vec<(HeaderName, HeaderValue)>,
    /// Where the status of a failure differs from [`HttpConventions::default_status`].
    #[serde(with = "crate::as_text")]
    pub failure_statuses: Vec<(Reason, StatusCode)>,
    /// Added to a reply that has begun when its time is up, which then ends as if it were whole. With
    /// none, it is cut off.
    pub timeout_notice: Option<String>,
    /// It holds code, so whoever is sent these conventions makes it anew from its identity.
    #[serde(skip)]
    pub request_log: Option<RequestLog>,
}

/// What a workload is told of the way that a request came, besides `X-Forwarded-For`. What a proxy
/// further out has said is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Forwarding {
    /// The caller's `Host`, in `X-Forwarded-Host` and `Forwarded`.
    Host,
    /// `X-Forwarded-Proto`, and a `Forwarded` that has all which the `X-Forwarded-` headers say.
    Full,
}

/// Requests that ask whether the way to a workload is open. The proxy answers them, and wakes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbeProtocol {
    /// Marks such a request. With a value that is not listed here, it is a bad one.
    #[serde(with = "crate::as_text")]
    pub header: HeaderName,
    /// Answered with the value as the body.
    pub names: Vec<String>,
    /// A value, and the header that a request with it must have and gets back.
    #[serde(with = "crate::as_text")]
    pub echo: (String, HeaderName),
}

/// Writes one line per request to the target's log.
#[derive(Clone)]
pub struct RequestLog {
    /// All that `format` depends on.
    pub identity: String,
    pub format: RequestFormat,
    pub includes_probes: bool,
}

pub type RequestFormat = Arc<dyn Fn(&RequestRecord) -> String + Send + Sync>;

impl PartialEq for RequestLog {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity && self.includes_probes == other.includes_probes
    }
}

impl fmt::Debug for RequestLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RequestLog").field(&self.identity).finish()
    }
}

/// A request that has ended.
pub struct RequestRecord {
    /// With the headers that the workload saw.
    pub head: request::Parts,
    /// `None` if it was not known in advance.
    pub length: Option<u64>,
    pub caller: SocketAddr,
    pub status: StatusCode,
    /// Of the reply's body.
    pub bytes_sent: u64,
    pub latency: Duration,
    /// The name of the one that it was last sent to.
    pub instance: Option<Arc<str>>,
}

impl HttpConventions {
    /// Those of a proxy that changes as little as it can.
    pub fn plain(request_id_header: HeaderName) -> Self {
        Self {
            request_id_header,
            original_url_header: None,
            parameter_header_prefix: None,
            host: None,
            forwarding: Forwarding::Full,
            internal_headers: Vec::new(),
            platform_headers: Vec::new(),
            reserved_paths: Vec::new(),
            probes: None,
            failure_headers: Vec::new(),
            failure_statuses: Vec::new(),
            timeout_notice: None,
            request_log: None,
        }
    }

    pub fn status(&self, reason: Reason) -> StatusCode {
        let listed = self.failure_statuses.iter().find(|(listed, _)| *listed == reason);
        listed.map_or(Self::default_status(reason), |(_, status)| *status)
    }

    pub fn default_status(reason: Reason) -> StatusCode {
        match reason {
            Reason::RouteNotFound => StatusCode::NOT_FOUND,
            Reason::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Reason::OriginNotAllowed => StatusCode::FORBIDDEN,
            Reason::Unauthorized => StatusCode::UNAUTHORIZED,
            Reason::BadRequest => StatusCode::BAD_REQUEST,
            Reason::SlowClient => StatusCode::REQUEST_TIMEOUT,
            Reason::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::AtCapacity => StatusCode::SERVICE_UNAVAILABLE,
            Reason::CapacityExceeded | Reason::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Reason::FunctionTimeout
            | Reason::RequestTimeout
            | Reason::ResponseStartTimeout
            | Reason::IdleTimeout => StatusCode::GATEWAY_TIMEOUT,
            Reason::ConnectionFailed => StatusCode::BAD_GATEWAY,
            Reason::QueueTimeout
            | Reason::SpecializationFailed
            | Reason::SpecializationTimeout
            | Reason::RuntimeUnavailable
            | Reason::FunctionError
            | Reason::WebsocketRefused
            | Reason::InstanceExited
            | Reason::InstanceReplaced
            | Reason::ContainerRestarted
            | Reason::OutOfMemory => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}
