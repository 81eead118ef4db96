//! The seam through which the embedding program shows what is running. Nothing from it is stored.

use std::net::SocketAddr;

use futures::stream::BoxStream;
use jiff::Timestamp;
use serde_json::Value;

/// The kinds that are read-only views.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiveKind {
    Pod,
    Service,
    Event,
    Deployment,
}

/// It is asked only while a client reads, on a thread that may block.
pub trait LiveState: Send + Sync + 'static {
    /// Every object of a kind. The server adds `apiVersion`, `kind`, `uid` and `resourceVersion`; among
    /// objects that are new or have changed, a later one gets a higher version.
    fn objects(&self, kind: LiveKind) -> Vec<Value>;

    /// Asked only of a container of a Pod that existed a moment ago.
    fn log(&self, namespace: &str, pod: &str, container: &str) -> PodLog;

    /// The HTTP server that answers for each Service, at the host `<name>.<namespace>.svc`.
    fn service_gateway(&self) -> Option<SocketAddr> {
        None
    }
}

pub struct PodLog {
    pub past: Vec<PodLogLine>,
    /// Read only for a client that follows.
    pub to_come: BoxStream<'static, Vec<PodLogLine>>,
}

pub struct PodLogLine {
    pub time: Timestamp,
    pub text: String,
}

/// For a server beside which nothing runs.
pub(crate) struct Nothing;

impl LiveState for Nothing {
    fn objects(&self, _: LiveKind) -> Vec<Value> {
        Vec::new()
    }

    fn log(&self, _: &str, _: &str, _: &str) -> PodLog {
        PodLog { past: Vec::new(), to_come: Box::pin(futures::stream::empty()) }
    }
}
