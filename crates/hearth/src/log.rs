//! The server's own log. `HEARTH_LOG` decides what goes into it, or else `config-logging`.

use hearth_dialects::knative::{Component, LogLevel, Settings};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Registry, fmt, reload};

/// They would log each attempt to connect. A trigger logs each new cause, and shows it in its status.
const BROKER_CLIENTS: &str = "async_nats=off,lapin=off";

/// Holds nothing if the filter is fixed.
pub struct Log(Option<reload::Handle<EnvFilter, Registry>>);

impl Log {
    pub fn start() -> Self {
        Self::with(std::env::var("HEARTH_LOG").ok())
    }

    /// Only troubles, and that a language's libraries are being installed.
    pub fn start_quietly() -> Self {
        let quiet = |_| format!("warn,hearth_backend_local::runtime=info,{BROKER_CLIENTS}");
        Self::with(Some(std::env::var("HEARTH_LOG").unwrap_or_else(quiet)))
    }

    fn with(fixed: Option<String>) -> Self {
        let directives = fixed.clone().unwrap_or_else(|| directives(&Settings::default()));
        let (filter, handle) = reload::Layer::new(EnvFilter::new(directives));
        let lines = fmt::layer()
            .with_writer(std::io::stderr)
            .with_ansi(false)
            .with_target(false)
            .log_internal_errors(false);
        tracing_subscriber::registry().with(filter).with(lines).init();
        Self(fixed.is_none().then_some(handle))
    }

    pub fn follow(&self, settings: &Settings) {
        // This fails only once the subscriber has gone, and it never goes.
        self.0.iter().for_each(|filter| _ = filter.reload(EnvFilter::new(directives(settings))));
    }
}

fn directives(settings: &Settings) -> String {
    let own = settings.log_level.unwrap_or(LogLevel::Info);
    let all = format!("{:?},hearth={own:?},{BROKER_CLIENTS}", own.max(LogLevel::Warn));
    settings.component_log_levels.iter().fold(all, |all, (component, level)| {
        let part = match component {
            Component::Activator => "hearth_gateway",
            Component::Autoscaler => "hearth_dispatch",
            Component::Controller => "hearth_control",
            Component::QueueProxy => "hearth_backend_local",
            Component::Webhook => "hearth_apiserver",
        };
        format!("{all},{part}={level:?}")
    })
}
