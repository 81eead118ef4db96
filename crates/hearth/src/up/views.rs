//! Shows the control plane's views through the API server. Neither knows the other.

use futures::StreamExt;
use hearth_apiserver::{LiveKind, LiveState, PodLog, PodLogLine};
use hearth_control::Views;
use hearth_telemetry::LogLine;
use serde_json::Value;

pub struct Shown(pub Views);

impl LiveState for Shown {
    fn objects(&self, kind: LiveKind) -> Vec<Value> {
        match kind {
            LiveKind::Pod => self.0.pods(),
            LiveKind::Service => self.0.services(),
            LiveKind::Event => self.0.events(),
            LiveKind::Deployment => self.0.deployments(),
        }
    }

    fn log(&self, namespace: &str, pod: &str, container: &str) -> PodLog {
        let log = self.0.pod_log(namespace, pod, container);
        PodLog { past: lines(log.past), to_come: log.to_come.map(lines).boxed() }
    }
}

fn lines(lines: Vec<LogLine>) -> Vec<PodLogLine> {
    lines.into_iter().map(|LogLine { time, text, .. }| PodLogLine { time, text }).collect()
}
