//! The one process that the starter has at a time.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use command_fds::{CommandFdExt, FdMapping};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};

use super::{End, Start};
use crate::link::{FRAMES, TICKETS};

/// Of cgroup v2 and v1.
const MEMORY_EVENTS: [&str; 2] = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

/// Dropping it kills it, and all that it has started.
pub struct Process(Pid);

impl Process {
    /// `folder` has its pipes and its socket. There is none if the program cannot be run, and its output says why.
    pub fn start(order: &Start, folder: &Path) -> io::Result<Option<Self>> {
        let (program, arguments) = order.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        // An open that may block would wait for ever if the agent had gone.
        let mut output = File::from(open_pipe(&folder.join("output"), OFlags::WRONLY)?);
        rustix::io::ioctl_fionbio(&output, false)?;

        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(&order.env).process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        if order.directory.is_dir() {
            command.current_dir(&order.directory);
        }
        if order.is_worker {
            let frames = UnixStream::connect(folder.join("frames"))?.into();
            let tickets = open_pipe(&folder.join("tickets"), OFlags::RDONLY)?;
            let places = [(frames, FRAMES), (tickets, TICKETS)];
            let places = places.map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
            command.fd_mappings(places.into()).map_err(io::Error::other)?;
        }
        match command.spawn() {
            Ok(child) => Ok(Some(Self(Pid::from_child(&child)))),
            Err(error) => {
                output.write_all(format!("cannot run {program}: {error}\n").as_bytes()).map(|()| None)
            }
        }
    }

    pub fn tell(&self, signal: Signal) {
        _ = rustix::process::kill_process(self.0, signal);
    }

    pub fn find_end(&self, exits: &[(Pid, WaitStatus)]) -> Option<End> {
        let (_, status) = exits.iter().find(|(pid, _)| *pid == self.0)?;
        Some(End { code: status.exit_status(), signal: status.terminating_signal(), out_of_memory: false })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Only process 1 knows that all others are this container's. To kill(2), group 1 is every process.
        let group = if rustix::process::getpid().is_init() { Pid::INIT } else { self.0 };
        _ = rustix::process::kill_process_group(group, Signal::KILL);
        while matches!(rustix::process::wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
    }
}

/// How many of the container's processes have been killed for taking too much.
pub fn memory_kills() -> u64 {
    let events = MEMORY_EVENTS.iter().find_map(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
}

fn open_pipe(path: &Path, access: OFlags) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?)
}
