//! A sandboxed process, held by a pidfd so that no signal can reach another that reuses its number.

use std::fmt;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::oneshot;

use crate::error::{Result, Step};

/// The status comes from the process's parent, a moment after the exit itself.
const STATUS_WAIT: Duration = Duration::from_millis(250);

/// Dropping it kills the process.
pub struct Child {
    pub(crate) pidfd: AsyncFd<OwnedFd>,
    status: Mutex<Option<oneshot::Receiver<i32>>>,
    host_pid: OnceLock<Option<u32>>,
}

/// How a process ended, if its parent lived to tell.
#[derive(Clone, Copy, Debug)]
pub struct Exit(Option<ExitStatus>);

impl Child {
    pub(crate) fn new(pidfd: OwnedFd, status: oneshot::Receiver<i32>) -> Result<Self> {
        let pidfd = crate::sys::watch(pidfd, Interest::READABLE).step("watch a process")?;
        Ok(Self { pidfd, status: Mutex::new(Some(status)), host_pid: OnceLock::new() })
    }

    pub fn terminate(&self) {
        _ = rustix::process::pidfd_send_signal(&self.pidfd, Signal::TERM);
    }

    pub fn kill(&self) {
        _ = rustix::process::pidfd_send_signal(&self.pidfd, Signal::KILL);
    }

    pub async fn ended(&self) {
        _ = self.pidfd.readable().await;
    }

    /// Only the first call to finish learns the status.
    pub async fn wait(&self) -> Exit {
        self.wait_for_status(STATUS_WAIT).await
    }

    /// Like `wait`, for a caller to whom the status matters more than the moment.
    pub async fn wait_for_status(&self, patience: Duration) -> Exit {
        self.ended().await;
        let Some(status) = self.status.lock().take() else { return Exit(None) };
        let status = tokio::time::timeout(patience, status).await;
        Exit(status.ok().and_then(|status| status.ok()).map(ExitStatus::from_raw))
    }

    /// Whether its main thread is on a core or waiting for one.
    pub fn is_runnable(&self) -> bool {
        let state = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R'));
        self.read_proc("stat").is_some_and(state)
    }

    /// The time on any core of all its threads, and of the children that it has waited for.
    pub fn cpu_time(&self) -> Option<Duration> {
        let stat = self.read_proc("stat")?;
        let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
        let ticks: u64 = times.map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<_>>()?;
        Some(Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()))
    }

    /// The memory that no file backs.
    pub fn anonymous_bytes(&self) -> Option<u64> {
        let statm = self.read_proc("statm")?;
        let mut pages = statm.split(' ').skip(1).map(str::parse::<u64>);
        let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
        Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
    }

    /// One of its files in `/proc`.
    pub fn read_proc(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(format!("{}/{file}", self.proc_folder()?)).ok()
    }

    pub(crate) fn proc_folder(&self) -> Option<String> {
        let pid = self.host_pid.get_or_init(|| {
            let info =
                std::fs::read_to_string(format!("/proc/self/fdinfo/{}", self.pidfd.as_raw_fd())).ok()?;
            info.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok())
        });
        pid.map(|pid| format!("/proc/{pid}"))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Exit {
    pub fn is_success(self) -> bool {
        self.0.is_some_and(|status| status.success())
    }

    /// As a shell gives it: 128 and the signal's number for a process that was killed.
    pub fn code(self) -> Option<i32> {
        self.0.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.map(|status| (status.code(), status)) {
            Some((Some(code), _)) => write!(f, "exited with status {code}"),
            Some((None, status)) => {
                write!(f, "was ended by {}", status.to_string().replace("signal:", "signal"))
            }
            None => f.write_str("exited"),
        }
    }
}
