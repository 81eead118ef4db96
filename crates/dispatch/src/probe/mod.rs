//! Startup, readiness and liveness probes: `schedule` decides when to try and what the tries add up
//! to, and [`Subject::check`] makes one.

mod grpc;
pub(crate) mod http;
pub mod ports;
mod schedule;
#[cfg(test)]
mod tests;
mod tls;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use hearth_model::{Check, Probe};
use tokio::net::TcpStream;

use crate::Dialer;
pub use schedule::{Role, Schedule, Verdict};

/// Servers tell probes from requests by its first part.
const USER_AGENT: &str = "kube-probe/1.33";

/// Runs commands inside a container.
pub trait Executor: Send + Sync {
    /// Fails with a sentence unless it exits with 0. Dropping the future must end the command.
    fn run<'a>(&'a self, command: &'a [String]) -> BoxFuture<'a, Result<(), String>>;
}

/// The container that is probed.
#[derive(Clone)]
pub struct Subject {
    pub dialer: Arc<dyn Dialer>,
    pub executor: Arc<dyn Executor>,
    /// A port whose server may speak nothing but HTTP/2.
    pub h2c_port: Option<u16>,
}

impl Subject {
    /// Makes one try. A failure is a sentence that says what happened.
    pub async fn check(&self, check: &Check, timeout: Duration) -> Result<(), String> {
        let attempt = async {
            match check {
                Check::Tcp { port } => self.connect(*port).await.map(drop),
                Check::Http { port, path, headers, uses_tls } => {
                    http::check(self, *port, path, headers, *uses_tls).await
                }
                Check::Grpc { port, service } => {
                    grpc::check(self.connect(*port).await?, *port, service).await
                }
                Check::Exec { command } => self.executor.run(command).await,
            }
        };
        let outcome = tokio::time::timeout(timeout, attempt).await;
        outcome.unwrap_or_else(|_| Err(format!("{} took more than {timeout:?}", describe(check))))
    }

    async fn connect(&self, port: u16) -> Result<TcpStream, String> {
        self.dialer.connect(port).await.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => format!("nothing listens on port {port}"),
            _ => format!("port {port} cannot be reached: {error}"),
        })
    }
}

fn describe(check: &Check) -> String {
    match check {
        Check::Tcp { port } => format!("connecting to port {port}"),
        Check::Http { port, path, .. } => http::describe(*port, path),
        Check::Grpc { port, .. } => grpc::describe(*port),
        Check::Exec { command } => format!("the command `{}`", command.join(" ")),
    }
}

/// One probe of one run of a container.
pub struct Prober {
    probe: Probe,
    subject: Subject,
    schedule: Schedule,
    last_failure: Option<String>,
}

impl Prober {
    /// The initial delay counts from `started`, which is when the container did.
    pub fn new(role: Role, probe: &Probe, subject: Subject, started: Instant) -> Self {
        let schedule = Schedule::new(role, probe, started);
        Self { probe: probe.clone(), subject, schedule, last_failure: None }
    }

    /// Tries until the verdict changes, which it may never do. It may be cancelled and called again.
    ///
    /// A startup probe gives one verdict. A readiness probe's first is `Passing`, and a liveness probe's `Failing`.
    pub async fn next_verdict(&mut self) -> Verdict {
        self.next_verdict_with(|_| {}).await
    }

    /// Like `next_verdict`, and tells of each try that fails on the way.
    pub async fn next_verdict_with(&mut self, on_failure: impl Fn(&str)) -> Verdict {
        while let Some(due) = self.schedule.next_try() {
            sleep_until(due).await;
            self.last_failure = self.subject.check(&self.probe.check, self.probe.timeout).await.err();
            self.last_failure.as_deref().map(&on_failure);
            if let Some(verdict) = self.schedule.record(self.last_failure.is_none(), Instant::now()) {
                return verdict;
            }
        }
        std::future::pending().await
    }

    /// What happened in the latest try, if that failed.
    pub fn last_failure(&self) -> Option<&str> {
        self.last_failure.as_deref()
    }
}

/// Tokio's timers round up to whole milliseconds, which is a third of a wake. A thread's do not.
async fn sleep_until(due: Instant) {
    let wait = due.saturating_duration_since(Instant::now());
    if wait >= Duration::from_millis(1) {
        tokio::time::sleep_until(due.into()).await;
    } else if !wait.is_zero() {
        let _ = tokio::task::spawn_blocking(move || std::thread::sleep(wait)).await;
    }
}
