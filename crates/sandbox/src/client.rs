//! What the server asks of the keeper.

use std::collections::BTreeMap;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::thread::CapabilitySet;

use crate::child::Child;
use crate::confinement::{Access, Program, seccomp_program, seccomp_programs_in_turn};
use crate::error::{Error, Result, Step};
use crate::keeper::{self, Settings};
use crate::lane::{Lane, exactly};
use crate::protocol::{self, Bind, Isolation, NetworkSpec, Operation, Place, Reply, Role, RootSpec, Spawn};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// The ancestor of every sandbox. When the server goes, however it goes, the keeper ends them all.
pub struct Keeper {
    isolation: Isolation,
    pub(crate) seccomp: Program,
    pub(crate) berth_seccomp: [Program; 2],
    process: tokio::sync::Mutex<tokio::process::Child>,
    /// Three processes, so that a mount for a waiting request never queues behind slower work.
    pub(crate) main: Lane,
    pub(crate) mounts: Lane,
    networks: Lane,
}

pub struct Root {
    namespace: OwnedFd,
    folder: OwnedFd,
    places: Vec<Place>,
}

/// One sandbox's file system: a root, a `/tmp`, and the [`PRIVATE_FOLDERS`](crate::PRIVATE_FOLDERS).
pub struct Cell {
    namespace: OwnedFd,
    /// A writable way in: `secrets/a` here is `/secrets/a` there.
    pub private: OwnedFd,
}

pub struct Network {
    pub(crate) namespace: OwnedFd,
    /// Closing this waits for the kernel to tidy up after the rule it made, so that is put off.
    _netlink: OwnedFd,
}

/// The server's ends of a [`Network`].
pub struct NetworkSockets {
    /// Accepts every TCP connection to an address outside. The socket's original destination says which.
    pub relay: TcpListener,
    pub name_server: UdpSocket,
    pub forwarded: Vec<TcpListener>,
}

/// A process that makes others by forking. It keeps the privileges needed to sandbox them, and so
/// must never run a user's code.
pub struct Template {
    lane: Lane,
    _process: Child,
}

pub struct Launch<'a> {
    /// A template runs nothing, and reads only the last argument.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: &'a Path,
    pub hostname: &'a str,
    pub output: BorrowedFd<'a>,
    /// Become descriptors 3 and up.
    pub inherited: Vec<BorrowedFd<'a>>,
    pub cgroups: &'a [OwnedFd],
    pub cell: Option<&'a Cell>,
    pub network: Option<&'a Network>,
    pub access: &'a Access,
}

impl Keeper {
    /// Fails if this machine does not allow the isolation. The keeper removes the cgroups and the
    /// scratch folder when it ends.
    pub async fn start(
        isolation: Isolation,
        cgroups: Vec<PathBuf>,
        scratch: Option<PathBuf>,
    ) -> Result<Self> {
        let settings =
            serde_json::to_string(&Settings { isolation, cgroups, scratch }).step("start the keeper")?;
        let (ours, theirs) = protocol::socket_pair().step("make a socket")?;
        let mut command = Command::new("/proc/self/exe");
        // In its own process group, Ctrl-C reaches only the server, which drains first.
        command.arg0(keeper::NAME).arg(settings).env_clear().current_dir("/").process_group(0);
        command.stdin(theirs).stdout(Stdio::null());
        let mut process = tokio::process::Command::from(command).spawn().step("start the keeper")?;
        let greeting = tokio::task::spawn_blocking(move || {
            rustix::net::sockopt::set_socket_timeout(
                &ours,
                rustix::net::sockopt::Timeout::Recv,
                Some(START_TIMEOUT),
            )?;
            protocol::receive::<Reply>(ours.as_fd(), &mut [0; 4096]).map(|greeting| (ours, greeting))
        });
        let (main, greeting) = greeting.await.step("start the keeper")?.step("start the keeper")?;
        let (greeting, lanes) = greeting.ok_or_else(|| Error("the keeper exited at once".into()))?;
        if let Some(error) = greeting.error {
            _ = tokio::time::timeout(EXIT_TIMEOUT, process.wait()).await;
            return Err(Error(error));
        }
        let [mounts, networks] = exactly(lanes)?;
        let (main, mounts, networks) = (Lane::new(main)?, Lane::new(mounts)?, Lane::new(networks)?);
        Ok(Self {
            isolation,
            seccomp: seccomp_program(isolation)?,
            berth_seccomp: seccomp_programs_in_turn()?,
            process: process.into(),
            main,
            mounts,
            networks,
        })
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// Resolves if the keeper dies. No sandbox can be made after that.
    pub async fn lost(&self) {
        tokio::select! {
            () = self.main.closed() => {}
            () = self.mounts.closed() => {}
            () = self.networks.closed() => {}
        }
    }

    /// Ends every sandbox, and waits until nothing of them is left.
    pub async fn shut_down(&self) {
        self.main.close();
        _ = tokio::time::timeout(EXIT_TIMEOUT, self.process.lock().await.wait()).await;
    }

    pub async fn make_root(&self, spec: RootSpec) -> Result<Root> {
        let places = spec.places.clone();
        let [namespace, folder] = exactly(self.main.call(Operation::MakeRoot(spec), &[]).await?)?;
        Ok(Root { namespace, folder, places })
    }

    pub async fn make_cell(&self, root: &Root) -> Result<(Cell, Access)> {
        let [namespace, private] = exactly(
            self.main.call(Operation::MakeCell(root.places.clone()), &[root.namespace.as_fd()]).await?,
        )?;
        let open = |folder, path: &Path| {
            rustix::fs::openat(folder, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
                .step("open the sandbox")
        };
        // A rule on a folder does not cover what is mounted there later, so mounts alone decide what shows.
        let read = vec![open(&root.folder, Path::new("."))?];
        let mut write = vec![open(&root.folder, Path::new("dev"))?];
        let places = root.places.iter().filter(|place| place.is_writable).map(|place| place.path.as_path());
        for folder in ["/tmp", "/dev/shm"].map(Path::new).into_iter().chain(places) {
            write.push(open(&private, folder.strip_prefix("/").unwrap_or(folder))?);
        }
        Ok((Cell { namespace, private }, Access { read, write }))
    }

    pub async fn make_network(&self, spec: NetworkSpec) -> Result<(Network, NetworkSockets)> {
        let count = spec.forwarded.len();
        let mut fds = self.networks.call(Operation::MakeNetwork(spec), &[]).await?;
        let forwarded = fds.split_off(fds.len().saturating_sub(count)).into_iter().map(Into::into).collect();
        let [namespace, netlink, relay, name_server] = exactly(fds)?;
        let sockets = NetworkSockets { relay: relay.into(), name_server: name_server.into(), forwarded };
        Ok((Network { namespace, _netlink: netlink }, sockets))
    }

    /// Shows a file or folder of the host in a cell, read-only. The target must exist.
    pub async fn mount(&self, cell: &Cell, bind: Bind) -> Result<()> {
        self.mounts.call(Operation::Mount(bind), &[cell.namespace.as_fd()]).await.map(drop)
    }

    /// Like `mount`, for a folder that the sandbox may change.
    pub async fn mount_writable(&self, cell: &Cell, bind: Bind) -> Result<()> {
        self.mounts.call(Operation::MountWritable(bind), &[cell.namespace.as_fd()]).await.map(drop)
    }

    /// Starts a confined process: by forking the template if there is one, else by running the command.
    pub async fn spawn(&self, launch: Launch<'_>, template: Option<&Template>) -> Result<Child> {
        let ruleset = if self.isolation == Isolation::None { None } else { launch.access.ruleset()? };
        let mut fds = vec![(Role::Output, launch.output)];
        fds.extend(launch.inherited.into_iter().map(|fd| (Role::Inherited, fd)));
        fds.extend(launch.cgroups.iter().map(|fd| (Role::Cgroup, fd.as_fd())));
        fds.extend(launch.network.map(|network| (Role::Namespace, network.namespace.as_fd())));
        fds.extend(launch.cell.map(|cell| (Role::Namespace, cell.namespace.as_fd())));
        fds.extend(ruleset.as_ref().map(|fd| (Role::Landlock, fd.as_fd())));
        let (roles, fds): (_, Vec<_>) = fds.into_iter().unzip();
        let spawn = Spawn {
            command: launch.command,
            env: launch.env,
            directory: launch.directory.to_owned(),
            roles,
            hostname: launch.cell.map(|_| launch.hostname.to_owned()),
            adopts_orphans: true,
            capabilities: self.path_capability().bits(),
            seccomp: self.seccomp.clone(),
        };
        let lane = template.map_or(&self.main, |template| &template.lane);
        lane.start_process(Operation::Spawn(spawn), &fds).await
    }

    /// Call this after a process has exited. A process namespace would have taken its children with it.
    pub async fn kill_strays(&self) {
        if self.isolation != Isolation::Namespaces {
            // It fails only if the keeper has gone, and then so have they.
            _ = self.main.call(Operation::KillStrays, &[]).await;
        }
    }

    /// The command gets its requests on descriptor 3.
    pub async fn start_template(
        &self,
        command: Vec<String>,
        env: BTreeMap<String, String>,
        root: Option<&Root>,
        output: BorrowedFd<'_>,
    ) -> Result<Template> {
        let (ours, theirs) = protocol::socket_pair().step("make a socket")?;
        let mut fds = vec![(Role::Output, output), (Role::Inherited, theirs.as_fd())];
        fds.extend(root.map(|root| (Role::Namespace, root.namespace.as_fd())));
        let to_sandbox = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_CHROOT;
        let capabilities = root.map_or(self.path_capability(), |_| to_sandbox).bits();
        let (roles, fds): (_, Vec<_>) = fds.into_iter().unzip();
        let spawn = Spawn {
            command,
            env,
            directory: "/".into(),
            roles,
            hostname: None,
            adopts_orphans: false,
            capabilities,
            seccomp: Vec::new(),
        };
        let process = self.main.start_process(Operation::Spawn(spawn), &fds).await?;
        Ok(Template { lane: Lane::new(ours)?, _process: process })
    }

    /// Without a private root, code that no longer runs as root could not pass through root's home to
    /// a toolchain there. Landlock still decides what it may open.
    fn path_capability(&self) -> CapabilitySet {
        if self.isolation != Isolation::Landlock || !rustix::process::geteuid().is_root() {
            return CapabilitySet::empty();
        }
        let held = rustix::thread::capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.permitted);
        let choices = [CapabilitySet::DAC_READ_SEARCH, CapabilitySet::DAC_OVERRIDE];
        choices.into_iter().find(|choice| held.contains(*choice)).unwrap_or(CapabilitySet::empty())
    }
}

impl Template {
    pub fn is_alive(&self) -> bool {
        self.lane.is_open()
    }
}
