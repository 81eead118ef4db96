//! Counts and times a request when it ends, however it ends.
//!
//! Only the gateway that the caller reached does, so a request that is relayed counts once.

use std::sync::Arc;
use std::time::Instant;

use hearth_dispatch::Endpoint;
use hearth_model::{CallKind, Reason};
use http::{Method, StatusCode};

use crate::request_log::CALLER_LEFT;

pub struct Meter {
    endpoint: Arc<Endpoint>,
    arrived: Instant,
    kind: CallKind,
}

impl Meter {
    pub fn begin(endpoint: Arc<Endpoint>, method: &Method, path: Option<Arc<str>>) -> Self {
        let kind =
            CallKind { code: CALLER_LEFT, reason: None, method: CallKind::name_of(method).into(), path };
        Self { endpoint, arrived: Instant::now(), kind }
    }

    /// Returns itself if the request goes on until the reply's body ends. A WebSocket's life is no latency.
    pub fn replied(mut self, status: StatusCode, reason: Option<Reason>) -> Option<Self> {
        (self.kind.code, self.kind.reason) = (status.as_u16(), reason);
        (reason.is_none() && status != StatusCode::SWITCHING_PROTOCOLS).then_some(self)
    }

    pub fn cut(&mut self, reason: Reason) {
        self.kind.reason = Some(reason);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.endpoint.count_call(&self.kind, self.arrived.elapsed());
    }
}
