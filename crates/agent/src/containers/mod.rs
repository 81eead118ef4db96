//! Containers that serve HTTP themselves. The kubelet starts and restarts them, so all that the agent knows
//! of them comes from their ports, and some time later from the controller.

mod health;
mod listeners;
mod prober;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use hearth_dispatch::probe::ports;
use hearth_dispatch::{Dialer, HttpServer, Instance, Process, Transport, Unspecialized, specialize};
use hearth_model::{Failure, Pod, Probe, Reason};
use hearth_wire::pod::{CONTROL_PORT, DATA_PORT, KUBELET_PORT};
use tokio_util::task::AbortOnDropHandle;

use crate::site::Site;
use health::{Health, SERVING};
use prober::LOOPBACK;

/// Specializes the server if it needs that, and waits until every container is ready.
pub async fn start(site: &Arc<Site>, pod: &Pod) -> Result<Instance, Failure> {
    let health = Arc::new(Health::new(site.clone(), pod.clone()));
    let follow = |index| AbortOnDropHandle::new(tokio::spawn(prober::follow(health.clone(), index)));
    let mut tasks: Vec<_> = (0..pod.sidecars.len()).map(|index| follow(index + 1)).collect();
    tasks.push(AbortOnDropHandle::new(tokio::spawn(health.clone().follow_kubelet())));
    let mut containers = health.states();
    if let Some(it) = &pod.specialization {
        // The function may need them as it loads.
        _ = containers.wait_for(|all| all.iter().skip(1).all(|sidecar| sidecar.is_ready)).await;
        port_opened(site, pod.port).await;
        site.wait_for(format!("POST {} has not been answered", it.path));
        specialize(&LOOPBACK, pod.port, it).await.map_err(|error| match error {
            Unspecialized::Refused(what) => Failure::new(Reason::SpecializationFailed, what),
            // For this reason, the controller waits to see whether the container has ended, and how.
            Unspecialized::Unanswered(what) => Failure::new(Reason::ConnectionFailed, what),
        })?;
    }
    tasks.push(follow(SERVING));
    _ = containers.wait_for(|all| all.iter().all(|container| container.is_ready)).await;
    let server = HttpServer {
        dialer: health.clone(),
        port: pod.port,
        protocol: pod.protocol,
        containers,
        relay: None,
    };
    let process = Arc::new(Running { health, _tasks: tasks });
    Ok(Instance { name: site.name.clone(), transport: Transport::Http(server), process, serial: false })
}

pub async fn port_opened(site: &Site, port: u16) {
    let complain = |failure: &str| site.wait_for(format!("the runtime's server is not ready: {failure}"));
    prober::of(&Probe::open_port(port), None, site.started).next_verdict_with(complain).await;
}

/// Looks only when the kubelet has news, so that a spare pod costs nothing.
pub async fn port_closed(site: &Site, port: u16) {
    let mut view = site.kubelet_view.subscribe();
    while view.changed().await.is_ok() && LOOPBACK.connect(port).await.is_ok() {}
}

/// For a server that is late because it listens in the wrong place.
pub fn advice(port: u16, is_in_variable: bool) -> Option<String> {
    let is_own = |port| [DATA_PORT, CONTROL_PORT, KUBELET_PORT].contains(&port);
    let listening: Vec<_> = listeners::all().map(|(at, _)| at).filter(|at| !is_own(at.port())).collect();
    ports::other_ports(port, is_in_variable, &listening)
}

/// Only the kubelet can signal the containers. To stop this is to stop using them.
struct Running {
    health: Arc<Health>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

impl Process for Running {
    fn terminate(&self) {
        self.kill();
    }

    fn kill(&self) {
        self.health.end("the instance was stopped".to_owned());
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        Box::pin(self.health.ended())
    }

    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}
