//! Stops a container, whatever its process 1 makes of signals.
//!
//! The kernel drops a signal for which process 1 has no handler, where any other process would end.

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use crate::{Child, sys};

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// A process's folder in `/proc`, which never comes to stand for another.
struct Listed(File);

impl Child {
    /// Sends a container its stop signal. If process 1 is deaf to it, as the shell of a `CMD` is, the
    /// processes that do listen get it instead, and the container is killed once they have ended.
    pub async fn stop_container(&self, signal: u8) {
        let first = self.proc_folder().and_then(|folder| File::open(folder).ok()).map(Listed);
        // Only while the process lives is its number sure to be its own.
        let first = first.filter(|_| sys::send_signal(self.pidfd.as_fd(), 0, 0).is_ok());
        let Some(first) = first.filter(|first| first.is_deaf_to(signal)) else {
            _ = sys::send_signal(self.pidfd.as_fd(), signal, 0);
            return;
        };
        let mut listeners = first.neighbours();
        listeners.retain(|it| !it.is_deaf_to(signal) && sys::send_signal(it.0.as_fd(), signal, 0).is_ok());
        while listeners.iter().any(Listed::is_alive) {
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
        self.kill();
    }

    /// Kills a process that leads its group and, from Linux 6.9, the rest of that group.
    pub fn kill_group(&self) {
        _ = sys::send_signal(self.pidfd.as_fd(), libc::SIGKILL as u8, libc::PIDFD_SIGNAL_PROCESS_GROUP);
        self.kill();
    }
}

impl Listed {
    fn path(&self, name: &str) -> String {
        format!("/proc/self/fd/{}/{name}", self.0.as_raw_fd())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn is_alive(&self) -> bool {
        self.read("stat").rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
    }

    fn is_deaf_to(&self, signal: u8) -> bool {
        // While an init program waits for signals, they do not show as blocked. If in doubt, it is one.
        let waiting = format!("{} ", libc::SYS_rt_sigtimedwait);
        let waits =
            || fs::read_to_string(self.path("syscall")).ok().is_none_or(|it| it.starts_with(&waiting));
        !waits() && !has_plan_for(signal, &self.read("status")) && !waits()
    }

    /// The processes of its namespace, from its own `/proc`.
    fn neighbours(&self) -> Vec<Self> {
        let namespace = |process: &Self| fs::read_link(process.path("ns/pid")).ok();
        let Some(own) = namespace(self) else { return Vec::new() };
        let entries = fs::read_dir(self.path("root/proc")).into_iter().flatten().flatten();
        let numbered = entries.filter(|it| it.file_name().to_string_lossy().parse::<u32>().is_ok());
        let folders = numbered.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let processes = folders.filter_map(|entry| File::open(entry.path()).ok()).map(Self);
        processes.filter(|process| namespace(process).as_ref() == Some(&own)).collect()
    }
}

/// Whether a process with this `status` catches, blocks or ignores the signal.
fn has_plan_for(signal: u8, status: &str) -> bool {
    let mask = |line: &str| {
        let (name, mask) = line.split_once(":\t")?;
        ["SigCgt", "SigBlk", "SigIgn"].contains(&name).then(|| u64::from_str_radix(mask, 16).ok())?
    };
    let bit = 1u64.checked_shl(u32::from(signal).wrapping_sub(1)).unwrap_or(0);
    status.lines().filter_map(mask).any(|mask| mask & bit != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_signal_is_no_sign_of_a_handler() {
        let status = "SigPnd:\t0000000000000004\nSigIgn:\t0000000000000001\nSigCgt:\t0000000000004000\n";
        assert!(has_plan_for(15, status) && has_plan_for(1, status));
        assert!(!has_plan_for(3, status) && !has_plan_for(0, status));
    }
}
