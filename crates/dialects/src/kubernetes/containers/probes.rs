//! A container's probes, with Kubernetes' defaults.

use std::time::Duration;

use hearth_model::{self as model, Check, Probes};

use super::{Container, Probe, ProbePort};

const DEFAULT_PERIOD: Duration = Duration::from_secs(10);
const DEFAULT_FAILURES: u32 = 3;

/// A probe that gives no number of a port goes to `serving_port`.
pub(super) fn lower(container: &Container, serving_port: u16) -> Probes {
    let lower = |probe: &Option<Probe>, period| probe.as_ref()?.lower(container, serving_port, period);
    Probes {
        startup: lower(&container.startup_probe, Some(DEFAULT_PERIOD)),
        readiness: lower(&container.readiness_probe, None),
        liveness: lower(&container.liveness_probe, Some(DEFAULT_PERIOD)),
    }
}

impl Probe {
    fn lower(&self, owner: &Container, serving_port: u16, period: Option<Duration>) -> Option<model::Probe> {
        let seconds = |count: u64| Duration::from_secs(count.min(i32::MAX as u64));
        let times =
            |count: u64, default| if count == 0 { default } else { count.min(u32::MAX.into()) as u32 };
        Some(model::Probe {
            check: self.check(owner, serving_port)?,
            initial_delay: seconds(self.initial_delay_seconds),
            period: if self.period_seconds == 0 { period } else { Some(seconds(self.period_seconds)) },
            timeout: seconds(self.timeout_seconds.max(1)),
            success_threshold: times(self.success_threshold, 1),
            failure_threshold: times(self.failure_threshold, DEFAULT_FAILURES),
        })
    }

    fn check(&self, owner: &Container, serving_port: u16) -> Option<Check> {
        let number = |port: u64| u16::try_from(port).ok().filter(|port| *port > 0).unwrap_or(serving_port);
        let port = |port: &ProbePort| match port {
            ProbePort::Number(port) => number(*port),
            ProbePort::Name(name) => {
                number(owner.ports.iter().find(|it| it.name == *name).map_or(0, |it| it.container_port))
            }
        };
        let http = self.http_get.as_ref().map(|get| Check::Http {
            port: port(&get.port),
            path: format!("/{}", get.path.strip_prefix('/').unwrap_or(&get.path)),
            headers: get.http_headers.iter().map(|it| (it.name.clone(), it.value.clone())).collect(),
            uses_tls: get.scheme == "HTTPS",
        });
        let tcp = self.tcp_socket.as_ref().map(|socket| Check::Tcp { port: port(&socket.port) });
        let grpc =
            self.grpc.as_ref().map(|it| Check::Grpc { port: number(it.port), service: it.service.clone() });
        http.or(tcp).or(grpc).or_else(|| Some(Check::Exec { command: self.exec.as_ref()?.command.clone() }))
    }
}
