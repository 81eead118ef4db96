//! `config-logging`, `config-observability` and `config-tracing`.

use serde_json::{Map, Value};

use super::keys::{Keys, boolean, one_of, text};
use crate::knative::RequestLogTemplate;
use crate::knative::{Component, LogLevel, Settings};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const SAMPLING: &str = "OTEL_TRACES_SAMPLER=parentbased_traceidratio and OTEL_TRACES_SAMPLER_ARG";
const LEVELS: [(&str, LogLevel); 7] = [
    ("debug", LogLevel::Debug),
    ("info", LogLevel::Info),
    ("warn", LogLevel::Warn),
    ("error", LogLevel::Error),
    ("dpanic", LogLevel::Error),
    ("panic", LogLevel::Error),
    ("fatal", LogLevel::Error),
];

pub(super) fn read_levels(keys: &mut Keys, settings: &mut Settings) {
    const LOGGER: &str = "zap-logger-config";
    let level = |text: &str| Some(text).filter(|it| !it.is_empty()).map(one_of(&LEVELS)).transpose();
    let logger = keys.read(LOGGER, |text| {
        let json = if text.is_empty() { "{}" } else { text };
        let mut fields: Map<String, Value> =
            serde_json::from_str(json).map_err(|error| format!("is not a JSON object: {error}"))?;
        let name = fields.remove("level").map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        Ok((level(&name.unwrap_or_default())?, fields))
    });
    if let Some((level, others)) = logger {
        settings.log_level = level;
        if !others.is_empty() {
            let names = Vec::from_iter(others.keys().map(String::as_str)).join(", ");
            keys.warn(&format!("{LOGGER}: {names}"), "only its level counts");
        }
    }
    for (key, component) in [
        ("loglevel.activator", Component::Activator),
        ("loglevel.autoscaler", Component::Autoscaler),
        ("loglevel.controller", Component::Controller),
        ("loglevel.queueproxy", Component::QueueProxy),
        ("loglevel.webhook", Component::Webhook),
    ] {
        settings.component_log_levels.extend(keys.read(key, level).flatten().map(|it| (component, it)));
    }
    keys.pass_over(&["loglevel.hpa", "loglevel.net-", "loglevel.domainmapping"], "hearth has no such part");
}

pub(super) fn read_observability(keys: &mut Keys, settings: &mut Settings) {
    const SWITCH: &str = "logging.enable-request-log";
    keys.set("logging.enable-var-log-collection", &mut settings.enable_var_log_collection, boolean);
    keys.set("logging.revision-url-template", &mut settings.revision_url_template, text);
    keys.set(SWITCH, &mut settings.enable_request_log, boolean);
    keys.set("logging.request-log-template", &mut settings.request_log_template, request_log_template);
    if settings.enable_request_log && settings.request_log_template.is_empty() {
        keys.refuse(
            SWITCH,
            "is true, but logging.request-log-template is empty; remove that for the default",
        );
    }
    keys.set("logging.enable-probe-request-log", &mut settings.enable_probe_request_log, boolean);
    point_to_variable(keys, "tracing-endpoint", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
    point_to_variable(keys, "tracing-protocol", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL");
    point_to_variable(keys, "tracing-sampling-rate", SAMPLING);
    point_to_variable(keys, "tracing", ENDPOINT);
    keys.pass_over(&["metrics", "request-metrics"], "hearth always serves its own metrics at /metrics");
    keys.pass_over(&["runtime-", "profiling"], "hearth has no Go runtime to measure or profile");
}

/// Knative's older settings, for Zipkin.
pub(super) fn pass_over_tracing(keys: &mut Keys) {
    point_to_variable(keys, "sample-rate", SAMPLING);
    point_to_variable(keys, "", ENDPOINT);
}

fn point_to_variable(keys: &mut Keys, prefix: &str, variable: &str) {
    let advice = format!("set {variable} for `hearth up`, or with `hearth install --otel`");
    keys.pass_over(&[prefix], &format!("hearth sends traces by OTLP, as its own variables say; {advice}"));
}

fn request_log_template(text: &str) -> Result<String, String> {
    RequestLogTemplate::parse(text).map_err(|error| format!("is not a usable template: {error}"))?;
    Ok(text.to_owned())
}
