//! Answers the server's requests, and reports children that exit.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, WaitOptions};
use rustix::thread::{LinkNameSpaceType, ThreadNameSpaceType, UnshareFlags, move_into_thread_name_spaces};

use super::filesystem::{READ_ONLY, WRITABLE};
use super::{container, enter, filesystem, network, orphans};
use crate::error::{Result, Step};
use crate::lane::exactly;
use crate::protocol::{self, MAX_MESSAGE, Operation, Reply, Request};
use crate::sys::{self, SingleThreaded};

pub struct Server {
    alone: SingleThreaded,
    switches_user: bool,
    /// Whether containers can have more than one user.
    has_range: bool,
    own_mounts: File,
    own_processes: File,
    /// The request that started each living child.
    children: HashMap<Pid, u64>,
    pub lanes: Vec<Pid>,
}

/// The process namespace that the next child is born in.
#[derive(PartialEq)]
enum Home {
    Here,
    Elsewhere,
}

impl Server {
    pub fn new(alone: SingleThreaded, switches_user: bool) -> Result<Self> {
        let own_mounts = File::open("/proc/self/ns/mnt").step("open the mount namespace")?;
        let own_processes = File::open("/proc/self/ns/pid").step("open the process namespace")?;
        Ok(Self {
            alone,
            switches_user,
            has_range: switches_user && container::has_range(),
            own_mounts,
            own_processes,
            children: HashMap::new(),
            lanes: Vec::new(),
        })
    }

    /// Returns when the server has gone.
    pub fn serve(mut self, socket: OwnedFd) -> Result<()> {
        let exits = sys::watch_children().step("watch children")?;
        let mut buffer = vec![0; MAX_MESSAGE];
        loop {
            let mut ready = [PollFd::new(&socket, PollFlags::IN), PollFd::new(&exits, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut ready, None)).step("wait")?;
            let [has_request, has_exit] = ready.map(|fd| !fd.revents().is_empty());
            if has_exit {
                _ = rustix::io::read(&exits, &mut buffer[..]);
                for reply in self.reap() {
                    protocol::send(socket.as_fd(), &reply, &[]).step("report an exit")?;
                }
            }
            if has_request {
                let received =
                    protocol::receive::<Request>(socket.as_fd(), &mut buffer).step("read a request")?;
                let Some((request, fds)) = received else { return Ok(()) };
                let id = request.id;
                let result = self.perform(request, fds)?;
                let reply = Reply { id, error: result.as_ref().err().map(ToString::to_string), exit: None };
                let fds: Vec<_> = result.iter().flatten().map(AsFd::as_fd).collect();
                protocol::send(socket.as_fd(), &reply, &fds).step("reply")?;
            }
        }
    }

    /// The outer error is fatal: this process is stranded in a sandbox's namespace.
    fn perform(&mut self, request: Request, fds: Vec<OwnedFd>) -> Result<Result<Vec<OwnedFd>>> {
        let (alone, switches_user) = (self.alone, self.switches_user);
        let new_home =
            || alone.unshare(UnshareFlags::NEWPID).step("make a process namespace").map(|()| Home::Elsewhere);
        let result = match request.operation {
            Operation::MakeNetwork(spec) => return Ok(network::make(self.alone, &spec)),
            Operation::MakeSockets(count) => {
                return Ok(exactly(fds).and_then(|[namespace]| network::make_sockets(namespace, count)));
            }
            Operation::Spawn(spawn) => {
                let home = if spawn.hostname.is_some() { new_home() } else { Ok(Home::Here) };
                let live = || enter::become_process(alone, &spawn, fds, switches_user);
                return self.spawn(request.id, home, live);
            }
            Operation::MakeBerth(spec) => {
                let has_range = self.has_range;
                let live = || container::become_berth(alone, &spec, fds, switches_user, has_range);
                return self.spawn(request.id, new_home(), live);
            }
            Operation::RunInside(seccomp) => {
                let home = fds.first().ok_or(Errno::MFILE).and_then(|container| {
                    move_into_thread_name_spaces(container.as_fd(), ThreadNameSpaceType::PROCESS_ID)
                });
                let home = home.step("enter the container").map(|()| Home::Elsewhere);
                let live = || container::become_guest(alone, &seccomp, fds, switches_user);
                return self.spawn(request.id, home, live);
            }
            Operation::MakeMemory(max_bytes) => container::make_memory(alone, max_bytes),
            Operation::KillStrays => {
                orphans::kill_all_but(|child| {
                    self.children.contains_key(child) || self.lanes.contains(child)
                });
                return Ok(Ok(Vec::new()));
            }
            Operation::MakeRoot(spec) => filesystem::make_root(self.alone, &spec),
            Operation::MakeCell(places) => {
                exactly(fds).and_then(|[root]| filesystem::make_cell(self.alone, root, &places))
            }
            Operation::Mount(bind) => {
                exactly(fds).and_then(|[cell]| filesystem::mount(cell, &bind, READ_ONLY))
            }
            Operation::MountWritable(bind) => {
                exactly(fds).and_then(|[cell]| filesystem::mount(cell, &bind, WRITABLE))
            }
        };
        enter::namespace(self.own_mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
        Ok(result)
    }

    /// `live` runs in the child, which exits with what it returns.
    fn spawn(
        &mut self,
        id: u64,
        home: Result<Home>,
        live: impl FnOnce() -> i32,
    ) -> Result<Result<Vec<OwnedFd>>> {
        let home = match home {
            Ok(home) => home,
            Err(error) => return Ok(Err(error)),
        };
        let forked = match self.alone.fork().transpose() {
            None => std::process::exit(live()),
            Some(forked) => forked.step("start a process"),
        };
        if home == Home::Elsewhere {
            enter::namespace(self.own_processes.as_fd(), Some(LinkNameSpaceType::ProcessID))?;
        }
        Ok(forked.and_then(|pid| {
            self.children.insert(pid, id);
            Ok(vec![rustix::process::pidfd_open(pid, PidfdFlags::empty()).step("open the new process")?])
        }))
    }

    fn reap(&mut self) -> Vec<Reply> {
        let exited = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok()?);
        let report = |(pid, status): (Pid, rustix::process::WaitStatus)| {
            let id = self.children.remove(&pid)?;
            Some(Reply { id, error: None, exit: Some(status.as_raw()) })
        };
        exited.filter_map(report).collect()
    }
}
