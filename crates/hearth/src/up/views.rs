//! Shows the control plane's views through the API server. Neither knows the other.

use std::net::SocketAddr;

use futures::StreamExt;
use hearth_apiserver::{LiveKind, LiveState, PodLog, PodLogLine};
use hearth_control::Views;
use hearth_telemetry::LogLine;
use serde_json::Value;

pub struct Shown {
    pub views: Views,
    /// The gateway's internal side.
    pub gateway: SocketAddr,
}

impl LiveState for Shown {
    fn objects(&self, kind: LiveKind) -> Vec<Value> {
        match kind {
            LiveKind::Pod => self.views.pods(),
            LiveKind::Service => self.views.services(),
            LiveKind::Event => self.views.events(),
            LiveKind::Deployment => self.views.deployments(),
        }
    }

    fn log(&self, namespace: &str, pod: &str, container: &str) -> PodLog {
        let log = self.views.pod_log(namespace, pod, container);
        PodLog { past: lines(log.past), to_come: log.to_come.map(lines).boxed() }
    }

    fn service_gateway(&self) -> Option<SocketAddr> {
        Some(self.gateway)
    }
}

fn lines(lines: Vec<LogLine>) -> Vec<PodLogLine> {
    lines.into_iter().map(|LogLine { time, text, .. }| PodLogLine { time, text }).collect()
}
