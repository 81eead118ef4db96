//! The server's side of a container.
//!
//! All that does not depend on the image is done ahead, by a process that then waits in a [`Berth`].
//! Told what to be, it mounts the image and execs, with no word to the keeper.

mod processes;
pub(crate) mod spec;

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::error::{Error, Result, Step};
use crate::lane::exactly;
use crate::protocol::{self, Operation};
use crate::{Cgroup, Child, Keeper, Network};
use spec::{BerthSpec, Progress};
pub use spec::{ContainerSpec, Id, Identity, Invocation, NotStarted, VolumeMount};

const PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);
const PROGRESS_BUFFER: usize = 16 << 10;

/// The line to a process that is in all of a container's namespaces, and has no image yet.
pub struct Berth(AsyncFd<OwnedFd>);

pub struct Started {
    pub identity: Identity,
    /// Whether there is any user that it could change to.
    pub has_other_users: bool,
    /// The file at [`ContainerSpec::message_path`].
    pub message: Option<File>,
}

/// A file system in memory that several containers can mount. It goes with the last of them.
pub struct Memory {
    namespace: OwnedFd,
    pub folder: OwnedFd,
}

impl Keeper {
    /// The process joins `cgroup` through its `entrances`, and writes to `output`.
    pub async fn make_berth(
        &self,
        cgroup: &Cgroup,
        entrances: &[OwnedFd],
        network: &Network,
        output: BorrowedFd<'_>,
    ) -> Result<(Berth, Child)> {
        let (ours, theirs) = protocol::socket_pair().step("make a socket")?;
        rustix::io::ioctl_fionbio(&ours, true).step("set up a socket")?;
        let line = crate::sys::watch(ours, Interest::READABLE).step("watch a socket")?;
        cgroup.die_together();
        let spec = BerthSpec { cgroups: cgroup.as_shown(), seccomp: self.berth_seccomp.clone() };
        let mut fds = vec![theirs.as_fd(), output, network.namespace.as_fd()];
        fds.extend(entrances.iter().map(AsFd::as_fd));
        Ok((Berth(line), self.main.start_process(Operation::MakeBerth(spec), &fds).await?))
    }

    /// Starts a further process in a running container, as the user that it started as.
    pub async fn run_inside(
        &self,
        container: &Child,
        entrances: &[OwnedFd],
        invocation: &Invocation,
        identity: &Identity,
        output: BorrowedFd<'_>,
    ) -> Result<Child> {
        let invocation = spec::enclose(&(invocation, identity)).step("pass a command")?;
        let mut fds = vec![container.pidfd.as_fd(), output, invocation.as_fd()];
        fds.extend(entrances.iter().map(AsFd::as_fd));
        self.main.start_process(Operation::RunInside(self.seccomp.clone()), &fds).await
    }

    pub async fn make_memory(&self, max_bytes: u64) -> Result<Memory> {
        let [namespace, folder] = exactly(self.mounts.call(Operation::MakeMemory(max_bytes), &[]).await?)?;
        Ok(Memory { namespace, folder })
    }

    /// Non-blocking TCP sockets that belong to a sandbox's network, whoever connects them.
    pub async fn make_sockets(&self, network: &Network, count: usize) -> Result<Vec<OwnedFd>> {
        self.mounts.call(Operation::MakeSockets(count), &[network.namespace.as_fd()]).await
    }
}

impl Berth {
    /// Call this once, before `start`.
    pub async fn ready(&self) -> std::result::Result<(), NotStarted> {
        self.progress().await?.map(drop).ok_or_else(killed)
    }

    /// Returns once the container's own command runs.
    pub async fn start(
        self,
        spec: &ContainerSpec,
        memories: &[Memory],
    ) -> std::result::Result<Started, NotStarted> {
        let spec = spec::enclose(spec).step("describe the container")?;
        let namespaces = memories.iter().map(|memory| memory.namespace.as_fd());
        let fds: Vec<_> = [spec.as_fd()].into_iter().chain(namespaces).collect();
        protocol::send(self.0.as_fd(), &(), &fds).step("reach the container's process")?;
        let Some((Progress::Starting { identity, has_other_users }, mut fds)) = self.progress().await? else {
            return Err(killed());
        };
        self.progress().await?;
        Ok(Started { identity, has_other_users, message: fds.pop().map(File::from) })
    }

    async fn progress(&self) -> std::result::Result<Option<(Progress, Vec<OwnedFd>)>, NotStarted> {
        let receive = |line: &OwnedFd| protocol::receive(line.as_fd(), &mut [0; PROGRESS_BUFFER]);
        let received = tokio::time::timeout(PROGRESS_TIMEOUT, self.0.async_io(Interest::READABLE, receive));
        match received.await.step("set up the container")?.step("hear from the container's process")? {
            Some((Progress::Failed(failure), _)) => Err(failure),
            progress => Ok(progress),
        }
    }
}

fn killed() -> NotStarted {
    Error("its process was killed while it was set up".into()).into()
}
