//! Runs a container's startup and readiness probes. The kubelet runs those that are commands, and restarts
//! a container whose startup or liveness probe fails.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use hearth_dispatch::TcpDialer;
use hearth_dispatch::probe::{Executor, Prober, Role, Subject, Verdict};
use hearth_model::{Check, Container, Probe, Protocol};

use super::health::{Health, SERVING};

pub const LOOPBACK: TcpDialer = TcpDialer(IpAddr::V4(Ipv4Addr::LOCALHOST));

/// It tries for as long as it takes, whatever the probe's role.
pub fn of(probe: &Probe, h2c_port: Option<u16>, since: Instant) -> Prober {
    let subject = Subject { dialer: Arc::new(LOOPBACK), executor: Arc::new(NoCommands), h2c_port };
    Prober::new(Role::Readiness, probe, subject, since)
}

pub fn needs_kubelet(container: &Container) -> bool {
    container.probes.startup.iter().chain(&container.probes.readiness).any(is_command)
}

fn is_command(probe: &Probe) -> bool {
    matches!(probe.check, Check::Exec { .. })
}

/// Begins again with each run of the container.
pub async fn follow(health: Arc<Health>, index: usize) {
    let mut since = health.site.started;
    loop {
        tokio::select! {
            biased;
            () = health.restarted(index) => since = Instant::now(),
            () = follow_run(&health, index, since) => {}
        }
    }
}

async fn follow_run(health: &Health, index: usize, since: Instant) {
    let (pod, Container { name, probes, .. }) = (&health.pod, health.container(index));
    let h2c_port = (pod.protocol == Protocol::H2c).then_some(pod.port);
    let prober = |probe: Option<&Probe>| probe.filter(|it| !is_command(it)).map(|it| of(it, h2c_port, since));
    let port = probes.of_port(pod.port).filter(|_| index == SERVING);
    let mut probers = [probes.startup.as_ref(), probes.readiness.as_ref(), port.as_ref()].map(prober);
    let complain =
        |failure: &str| health.site.wait_for(format!("the container {name} is not ready: {failure}"));
    for prober in probers.iter_mut().flatten() {
        complain("its probe has yet to answer");
        prober.next_verdict_with(complain).await;
    }
    if needs_kubelet(health.container(index)) {
        complain("the kubelet has not seen its exec probe pass");
    }
    health.set_passing(index, true);
    let [_, Some(mut readiness), _] = probers else { return std::future::pending().await };
    loop {
        let is_passing = readiness.next_verdict().await == Verdict::Passing;
        health.set_passing(index, is_passing);
        let news = match readiness.last_failure() {
            None => "is ready again".to_owned(),
            Some(failure) => format!("failed its readiness probe ({failure})"),
        };
        health.site.log.note(&format!("in instance {}, the container {name} {news}", health.site.name));
    }
}

struct NoCommands;

impl Executor for NoCommands {
    fn run<'a>(&'a self, _: &'a [String]) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Err("only the kubelet can run a command in the container".to_owned()) })
    }
}
