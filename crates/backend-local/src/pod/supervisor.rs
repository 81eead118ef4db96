//! Starts an instance's containers, probes them, and restarts those that need it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hearth_dispatch::Process;
use hearth_dispatch::probe::{Prober, Role, Subject, Verdict};
use hearth_model::{Container, ContainerState, Failure, Pod, Probe, Protocol, Reason};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::run::Run;
use super::site::Site;

/// How long a container that has failed a probe gets between its stop signal and its end.
const RESTART_GRACE: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LAST_BACKOFF: Duration = Duration::from_secs(60);
/// A run of this length is forgiven the failures before it.
const HEALTHY_RUN: Duration = Duration::from_secs(600);

pub struct Supervisor {
    pub pod: Pod,
    /// In the order of [`Pod::containers`].
    pub slots: Vec<Mutex<Slot>>,
    /// Of the serving container, and then the sidecars.
    pub states: watch::Sender<Vec<ContainerState>>,
    pub stopping: CancellationToken,
    /// The serving container is then not restarted, since it would come back with no function.
    pub is_specialized: AtomicBool,
    has_been_ready: AtomicBool,
}

/// What is known of one container.
#[derive(Default)]
pub struct Slot {
    /// Its latest.
    pub run: Option<Arc<Run>>,
    /// What its probes last found wrong.
    pub complaint: Option<String>,
    /// What its earlier runs have used.
    pub cpu_time: Duration,
}

impl Supervisor {
    pub fn new(pod: Pod) -> Self {
        let state = |it: &Container| ContainerState { name: it.name.clone(), is_ready: false, restarts: 0 };
        Self {
            slots: pod.containers().map(|_| Mutex::default()).collect(),
            states: watch::Sender::new(pod.containers().skip(pod.init.len()).map(state).collect()),
            stopping: CancellationToken::new(),
            is_specialized: AtomicBool::new(false),
            has_been_ready: AtomicBool::new(false),
            pod,
        }
    }

    /// Returns when the instance is over. Some containers may still run.
    pub async fn supervise(&self, site: &Arc<Site>) -> Failure {
        for (index, container) in self.pod.init.iter().enumerate() {
            let end = match self.start(site, index, container).await {
                Ok(run) => run.ended().await,
                Err(failure) => failure,
            };
            if end.exit_code != Some(0) {
                return end;
            }
        }
        let others = self.pod.containers().enumerate().skip(self.pod.init.len());
        let mut kept: FuturesUnordered<_> = others.map(|(index, it)| self.keep(site, index, it)).collect();
        while let Some(end) = kept.next().await {
            if let Err(failure) = end {
                return failure;
            }
        }
        stopped()
    }

    pub fn runs(&self) -> Vec<Arc<Run>> {
        self.slots.iter().filter_map(|slot| slot.lock().run.clone()).collect()
    }

    /// `None` while none of them runs.
    pub fn cpu_time(&self) -> Option<Duration> {
        let earlier: Duration = self.slots.iter().map(|slot| slot.lock().cpu_time).sum();
        let present = self.runs().iter().filter_map(|run| run.process.cpu_time()).reduce(|a, b| a + b);
        present.map(|present| present + earlier)
    }

    async fn start(
        &self,
        site: &Arc<Site>,
        index: usize,
        container: &Container,
    ) -> Result<Arc<Run>, Failure> {
        let run = Arc::new(Run::start(site, container, self.pod.collects_var_log).await?);
        self.slots[index].lock().run = Some(run.clone());
        // For whoever waits for the run.
        self.states.send_modify(|_| {});
        Ok(run)
    }

    /// Keeps a container running until the instance is stopped, or until its end is the instance's.
    async fn keep(&self, site: &Arc<Site>, index: usize, container: &Container) -> Result<(), Failure> {
        let mut backoff = Duration::ZERO;
        loop {
            let run = self.start(site, index, container).await?;
            let cause = tokio::select! {
                biased;
                () = self.stopping.cancelled() => {
                    run.stop().await;
                    return Ok(());
                }
                end = run.ended() => {
                    if self.is_serving(index) || !self.has_been_ready.load(Ordering::Relaxed) {
                        return Err(end);
                    }
                    end.detail.lines().next().unwrap_or_default().to_owned()
                }
                cause = self.probe(site, index, container, &run) => cause,
            };
            if self.is_serving(index) && self.is_specialized.load(Ordering::Relaxed) {
                return Err(Failure::new(Reason::InstanceExited, cause));
            }
            self.set_state(index, |state| state.is_ready = false);
            let detail = format!("{cause}, so instance {} restarts it", site.name);
            site.report(&Failure::new(Reason::ContainerRestarted, detail));
            let cpu_time = run.process.cpu_time().unwrap_or_default();
            _ = tokio::time::timeout(RESTART_GRACE, run.stop()).await;
            run.process.kill();
            run.process.exited().await;
            self.slots[index].lock().cpu_time += cpu_time;

            backoff = if run.since.elapsed() < HEALTHY_RUN { backoff } else { Duration::ZERO };
            if self.stopping.run_until_cancelled(tokio::time::sleep(backoff)).await.is_none() {
                return Ok(());
            }
            backoff = (backoff * 2).clamp(FIRST_BACKOFF, LAST_BACKOFF);
            self.set_state(index, |state| state.restarts += 1);
        }
    }

    /// Follows a run's readiness. Returns, with the cause, only when it must be restarted.
    async fn probe(&self, site: &Site, index: usize, container: &Container, run: &Arc<Run>) -> String {
        let h2c_port = (self.pod.protocol == Protocol::H2c).then_some(self.pod.port);
        let subject = Subject { dialer: site.dialer.clone(), executor: run.clone(), h2c_port };
        let prober = |role, probe: &Probe| Prober::new(role, probe, subject.clone(), run.since);
        let complain = |failure: &str| self.slots[index].lock().complaint = Some(failure.to_owned());
        let failed = |kind: &str, prober: &Prober| {
            let failure = prober.last_failure().unwrap_or_default();
            format!("the container {} failed its {kind} probe ({failure})", container.name)
        };
        if let Some(probe) = &container.probes.startup {
            let mut startup = prober(Role::Startup, probe);
            if startup.next_verdict_with(complain).await == Verdict::Failing {
                return failed("startup", &startup);
            }
        }

        let liveness = async {
            let Some(probe) = &container.probes.liveness else { return std::future::pending().await };
            let mut liveness = prober(Role::Liveness, probe);
            while liveness.next_verdict().await == Verdict::Passing {}
            failed("liveness", &liveness)
        };
        let port_probe = container.probes.of_port(self.pod.port).filter(|_| self.is_serving(index));
        let readiness = async {
            let mut readiness = container.probes.readiness.as_ref().map(|it| prober(Role::Readiness, it));
            let mut port = port_probe.as_ref().map(|probe| prober(Role::Readiness, probe));
            for prober in readiness.iter_mut().chain(&mut port) {
                prober.next_verdict_with(complain).await;
            }
            self.set_state(index, |state| state.is_ready = true);
            let Some(mut readiness) = readiness else { return std::future::pending().await };
            loop {
                let is_ready = readiness.next_verdict().await == Verdict::Passing;
                self.set_state(index, |state| state.is_ready = is_ready);
                let news = match is_ready {
                    true => format!("the container {} is ready again", container.name),
                    false => failed("readiness", &readiness),
                };
                site.note(&format!("in instance {}, {news}", site.name));
            }
        };
        tokio::select! {
            cause = liveness => cause,
            never = readiness => never,
        }
    }

    pub fn is_serving(&self, index: usize) -> bool {
        index == self.pod.init.len()
    }

    fn set_state(&self, index: usize, change: impl FnOnce(&mut ContainerState)) {
        self.states.send_modify(|states| {
            states.get_mut(index - self.pod.init.len()).map(change);
            self.has_been_ready.fetch_or(states.iter().all(|state| state.is_ready), Ordering::Relaxed);
        });
    }
}

pub fn stopped() -> Failure {
    Failure::new(Reason::InstanceExited, "the instance was stopped")
}
