//! The sidecar. The controller writes its pod's spec, so it has variables and no flags.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Context;
use hearth_agent::{Config, Ports};
use hearth_dialects::knative::request_format;
use hearth_wire::{PodName, Token, pod};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use tokio::signal::unix::{SignalKind, signal};

/// They are for files and look-ups, and each costs memory.
const MAX_HELPER_THREADS: usize = 4;
const HELPER_THREAD_LIFE: Duration = Duration::from_secs(2);

pub fn run() -> anyhow::Result<()> {
    // Should the pod share its processes, this keeps a container of the same user from the ticket.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).context("cannot hide the agent's memory")?;
    crate::up::prepare_process();
    crate::log::Log::start();
    let runtime = super::threads::batch_when_busy(&mut tokio::runtime::Builder::new_current_thread())
        .max_blocking_threads(MAX_HELPER_THREADS)
        .thread_keep_alive(HELPER_THREAD_LIFE)
        .enable_all()
        .build()
        .context("cannot start the async runtime")?;
    let outcome = runtime.block_on(serve());
    runtime.shutdown_background();
    outcome
}

async fn serve() -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let variable =
        |name| std::env::var(name).with_context(|| format!("{name} is not set, as hearth's pods have it"));
    let invalid = |name| format!("{name} is not valid");
    let settings =
        serde_json::from_str(&variable(pod::SETTINGS_VARIABLE)?).context(invalid(pod::SETTINGS_VARIABLE))?;
    let address: IpAddr = variable(pod::ADDRESS_VARIABLE)?.parse().context(invalid(pod::ADDRESS_VARIABLE))?;
    let (namespace, name) = (variable(pod::NAMESPACE_VARIABLE)?, variable(pod::NAME_VARIABLE)?);
    let config = Config {
        settings,
        pod: PodName { namespace: namespace.into(), name: name.as_str().into() },
        ticket: Token::new(variable(pod::TICKET_VARIABLE)?),
        root: "/".into(),
        request_formats: Box::new(move |identity| request_format(identity, Some((name.clone(), address)))),
    };
    if let pod::Post::Fetcher(artifact) = config.settings.post {
        return tokio::select! {
            fetched = hearth_agent::prefetch(config, artifact) => Ok(fetched?),
            _ = terminate.recv() => Err(anyhow::anyhow!("it was stopped before the code had come")),
        };
    }
    let ports = Ports::bind(address, pod::DATA_PORT, pod::CONTROL_PORT, pod::KUBELET_PORT).await?;
    Ok(hearth_agent::run(config, ports, async { _ = terminate.recv().await }).await?)
}
