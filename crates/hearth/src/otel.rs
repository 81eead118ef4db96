//! Wires the `OTEL_*` variables to the exporter.

use anyhow::Context;
use hearth_otlp::{Exporter, Settings};
use hearth_telemetry::Logs;

/// All that a server on one machine has to send.
pub fn on_machine(logs: &Logs) -> anyhow::Result<Exporter> {
    start(read(), Some(logs))
}

/// Every log line of a cluster comes to the controller, and no request does.
pub fn in_controller(logs: &Logs) -> anyhow::Result<Exporter> {
    let mut settings = read();
    settings.traces = None;
    start(settings, Some(logs))
}

pub fn in_gateway(pod: &str) -> anyhow::Result<Exporter> {
    let mut settings = read();
    settings.describe("service.instance.id", pod);
    start(settings, None)
}

/// A bad value is only a warning, since the functions can be served all the same.
fn read() -> Settings {
    let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
    let (settings, complaints) =
        Settings::read(std::env::vars_os().map(|(name, value)| (text(name), text(value))));
    complaints.iter().for_each(|complaint| tracing::warn!("{complaint}"));
    settings
}

fn start(settings: Settings, logs: Option<&Logs>) -> anyhow::Result<Exporter> {
    Exporter::start(settings, logs).context("cannot start the thread that sends to the collector")
}
