use serde::{Deserialize, Serialize};

/// Why a request got no answer from its function, or why a function cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    RouteNotFound,
    MethodNotAllowed,
    /// A browser asked whether a page may call the route, and it may not.
    OriginNotAllowed,
    /// The route wants credentials, and got none that it knows.
    Unauthorized,
    /// The caller, or the route as a whole, has used up its allowance.
    RateLimited,
    /// The caller took too long to send its request.
    SlowClient,
    BodyTooLarge,
    /// The server as a whole has no room for another instance or connection.
    AtCapacity,
    /// The caller's request could not be read.
    BadRequest,
    /// The queue is full.
    CapacityExceeded,
    /// No instance became free in time.
    QueueTimeout,
    /// The code, or something that it needs, could not be loaded.
    SpecializationFailed,
    SpecializationTimeout,
    /// This machine cannot provide the language or the sandbox.
    RuntimeUnavailable,
    /// The handler threw.
    FunctionError,
    /// The handler threw when it was offered a WebSocket, or is not one that takes them.
    WebsocketRefused,
    FunctionTimeout,
    /// [`RequestLimits::total`](crate::RequestLimits::total) has passed.
    RequestTimeout,
    /// [`RequestLimits::reply_start`](crate::RequestLimits::reply_start) has passed.
    ResponseStartTimeout,
    /// [`RequestLimits::idle`](crate::RequestLimits::idle) has passed.
    IdleTimeout,
    /// A server refused or dropped the connection, or did not answer in HTTP.
    ConnectionFailed,
    InstanceExited,
    /// A request that had no end of its own was in the way of an update or a shutdown.
    InstanceReplaced,
    OutOfMemory,
    /// A container failed a probe, or a sidecar ended. Its instance goes on, so no caller is told this.
    ContainerRestarted,
}

impl Reason {
    /// Whether a request that was on its way ran out of time.
    pub fn is_timeout(self) -> bool {
        matches!(
            self,
            Self::FunctionTimeout | Self::RequestTimeout | Self::ResponseStartTimeout | Self::IdleTimeout
        )
    }

    /// Whether the request was refused for what its caller did.
    pub fn is_callers_fault(self) -> bool {
        matches!(
            self,
            Self::Unauthorized | Self::BadRequest | Self::RateLimited | Self::SlowClient | Self::BodyTooLarge
        )
    }

    /// One sentence that is safe to show to anybody.
    pub fn summary(self) -> &'static str {
        match self {
            Self::RouteNotFound => "no route matches this request",
            Self::MethodNotAllowed => "the route does not accept this method",
            Self::OriginNotAllowed => "the route does not accept requests from this origin",
            Self::Unauthorized => "the route needs valid credentials",
            Self::RateLimited => "too many requests: the route's rate limit is reached",
            Self::SlowClient => "the request did not arrive in time",
            Self::BodyTooLarge => "the request's body is larger than the route accepts",
            Self::AtCapacity => "the server is at capacity",
            Self::BadRequest => "the request could not be read",
            Self::CapacityExceeded => "too many requests are waiting for an instance",
            Self::QueueTimeout => "no instance became free in time",
            Self::SpecializationFailed => "an instance could not be started",
            Self::SpecializationTimeout => "an instance took too long to start",
            Self::RuntimeUnavailable => "the runtime or the sandbox is not available",
            Self::FunctionError => "the function failed",
            Self::WebsocketRefused => "the function did not accept the WebSocket connection",
            Self::FunctionTimeout => "the function did not finish in time",
            Self::RequestTimeout => "request timeout: timeoutSeconds passed before the reply ended",
            Self::ResponseStartTimeout => {
                "request timeout: responseStartTimeoutSeconds passed before the reply began"
            }
            Self::IdleTimeout => "request timeout: nothing was sent for idleTimeoutSeconds",
            Self::ConnectionFailed => "the container refused or dropped the connection",
            Self::InstanceExited => "the instance exited",
            Self::InstanceReplaced => "the instance is going away",
            Self::OutOfMemory => "the instance passed its memory limit",
            Self::ContainerRestarted => "a container was restarted",
        }
    }
}

/// A reason, and the particulars for the operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Failure {
    pub reason: Reason,
    /// May hold a stack trace, so it goes to status and logs and never to a public caller.
    pub detail: String,
    /// Of the container whose end this is. 128 and a signal's number if that killed it.
    #[serde(default, rename = "exitCode", skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Where in `detail` a quote of the instance's output begins.
    #[serde(skip)]
    pub output_from: Option<usize>,
}

impl Failure {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), exit_code: None, output_from: None }
    }

    /// Adds the last lines that the instance printed.
    pub fn with_output(self, output: &str) -> Self {
        let detail = format!("{}\n{output}", self.detail).trim_end().to_owned();
        Self { output_from: Some(self.detail.len()), detail, ..self }
    }

    /// The detail for a log, which has the instance's output already.
    pub fn without_output(&self) -> &str {
        self.output_from.and_then(|end| self.detail.get(..end)).unwrap_or(&self.detail)
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self::new(reason, reason.summary())
    }
}
