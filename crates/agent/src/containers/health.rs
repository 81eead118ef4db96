//! Adds up what the probes, the kubelet and the requests' own connections say of the containers.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use hearth_dispatch::Dialer;
use hearth_model::{Container, ContainerState, Failure, Pod, Reason};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{Notify, SetOnce, watch};

use super::listeners;
use super::prober::{LOOPBACK, needs_kubelet};
use crate::site::Site;

/// The index of the container that gets the requests. The sidecars follow it.
pub const SERVING: usize = 0;
/// The kubelet does not restart a container faster than this.
const QUICKEST_RESTART: Duration = Duration::from_millis(100);

pub struct Health {
    pub site: Arc<Site>,
    pub pod: Pod,
    findings: Mutex<Vec<Findings>>,
    restarts: Vec<Notify>,
    states: watch::Sender<Vec<ContainerState>>,
    /// The sockets of the server that was specialized, and when they were last seen.
    specialized: Mutex<Option<(Vec<u64>, Instant)>>,
    end: SetOnce<Failure>,
}

/// What is known of one container.
#[derive(Default)]
struct Findings {
    is_passing: bool,
    /// The kubelet's word. `None` until it has once called the container ready.
    is_ready_for_kubelet: Option<bool>,
    /// By the kubelet's count.
    restarts: u32,
    /// Its port was found closed, which the kubelet has yet to count as a restart.
    was_missed: bool,
}

impl Health {
    pub fn new(site: Arc<Site>, pod: Pod) -> Self {
        let count = pod.sidecars.len() + 1;
        let findings = Mutex::new((0..count).map(|_| Findings::default()).collect());
        let restarts = (0..count).map(|_| Notify::new()).collect();
        let (states, specialized, end) = Default::default();
        let health = Self { site, pod, findings, restarts, states, specialized, end };
        health.publish();
        health
    }

    pub fn container(&self, index: usize) -> &Container {
        index.checked_sub(1).and_then(|index| self.pod.sidecars.get(index)).unwrap_or(&self.pod.serving)
    }

    pub fn states(&self) -> watch::Receiver<Vec<ContainerState>> {
        self.states.subscribe()
    }

    pub fn set_passing(&self, index: usize, is_passing: bool) {
        if index == SERVING && is_passing && self.pod.specialization.is_some() {
            self.specialized.lock().get_or_insert_with(|| (listeners::on(self.pod.port), Instant::now()));
        }
        self.findings.lock()[index].is_passing = is_passing;
        self.publish();
    }

    pub async fn restarted(&self, index: usize) {
        self.restarts[index].notified().await;
    }

    pub fn end(&self, cause: String) {
        _ = self.end.set(Failure::new(Reason::InstanceExited, cause));
        self.publish();
    }

    pub async fn ended(&self) -> Failure {
        self.end.wait().await.clone()
    }

    pub async fn follow_kubelet(self: Arc<Self>) {
        let mut view = self.site.kubelet_view.subscribe();
        loop {
            let states = view.borrow_and_update().clone();
            states.iter().for_each(|state| self.take_in(state));
            self.publish();
            _ = view.changed().await;
            // The news may be that the server has gone, which no request has found out yet.
            if self.findings.lock()[SERVING].is_passing {
                _ = self.connect(self.pod.port).await;
            }
        }
    }

    fn take_in(&self, state: &ContainerState) {
        let Some(index) = (0..self.restarts.len()).find(|it| self.container(*it).name == state.name) else {
            return;
        };
        let mut all = self.findings.lock();
        let findings = &mut all[index];
        if state.is_ready || findings.is_ready_for_kubelet.is_some() {
            findings.is_ready_for_kubelet = Some(state.is_ready);
        }
        let has_restarted = std::mem::replace(&mut findings.restarts, state.restarts) < state.restarts;
        let is_news = has_restarted && !std::mem::take(&mut findings.was_missed) && findings.is_passing;
        drop(all);
        // The count may be of a restart before the load. Its sockets tell better, where they are known.
        let is_watched = self.specialized.lock().as_ref().is_some_and(|(sockets, _)| !sockets.is_empty());
        if is_news && !(index == SERVING && is_watched) {
            self.lose(index, "has restarted");
        }
    }

    /// A specialized server would come back with no function. Any other container is probed afresh.
    fn lose(&self, index: usize, what: &str) {
        let what = format!("the container {} {what}", self.container(index).name);
        if index == SERVING && self.pod.specialization.is_some() {
            return self.end(what);
        }
        self.set_passing(index, false);
        self.restarts[index].notify_one();
        self.site.hub.setback(Failure::new(Reason::ContainerRestarted, what));
    }

    fn is_another_server(&self) -> bool {
        let mut specialized = self.specialized.lock();
        let is_due = |(sockets, seen): &&mut (Vec<_>, Instant)| {
            !sockets.is_empty() && seen.elapsed() >= QUICKEST_RESTART
        };
        let Some((known, seen)) = specialized.as_mut().filter(is_due) else { return false };
        let present = listeners::on(self.pod.port);
        if !present.iter().any(|socket| known.contains(socket)) {
            return true;
        }
        (*known, *seen) = (present, Instant::now());
        false
    }

    fn publish(&self) {
        let state = |(index, findings): (usize, &Findings)| {
            let container = self.container(index);
            let kubelet_agrees = match needs_kubelet(container) {
                true => findings.is_ready_for_kubelet == Some(true),
                // Of the serving container, its port tells sooner.
                false => index == SERVING || findings.is_ready_for_kubelet != Some(false),
            };
            let is_ready = findings.is_passing && kubelet_agrees && !self.end.initialized();
            ContainerState { name: container.name.clone(), is_ready, restarts: findings.restarts }
        };
        let states: Vec<_> = self.findings.lock().iter().enumerate().map(state).collect();
        self.states.send_if_modified(|old| std::mem::replace(old, states) != *old);
    }
}

/// A request's new connection is the first to learn that the server has gone, or is no longer the same.
impl Dialer for Health {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>> {
        Box::pin(async move {
            match LOOPBACK.connect(port).await {
                Ok(_) if self.is_another_server() => {
                    self.lose(SERVING, "has restarted, and so lost its function");
                    Err(io::ErrorKind::ConnectionRefused.into())
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    if self.findings.lock()[SERVING].is_passing {
                        self.findings.lock()[SERVING].was_missed = true;
                        self.lose(SERVING, &format!("no longer listens on port {port}"));
                    }
                    Err(error)
                }
                connected => connected,
            }
        })
    }
}
