//! Messages between the server and the processes that act for it: JSON and descriptors, one per packet.
//!
//! The Python worker's `template.py` answers `Spawn` too, and must be kept in step.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::confinement::Program;
use crate::container::spec::BerthSpec;

pub const MAX_MESSAGE: usize = 128 << 10;
const MAX_DESCRIPTORS: usize = 250;
/// Above the ports that the kernel hands out.
pub const FIRST_RELAY_PORT: u16 = 61001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// Namespaces, with seccomp and Landlock inside.
    Namespaces,
    /// Landlock and seccomp on the host's own file system and network.
    Landlock,
    None,
}

/// A read-only root file system, from which cells are made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RootSpec {
    pub binds: Vec<Bind>,
    pub files: Vec<(PathBuf, String)>,
    /// Host folders that must not show, even if they lie in a bind. A bind inside one still does.
    pub hidden: Vec<PathBuf>,
    pub places: Vec<Place>,
}

/// A further file or folder that each cell has of its own, as it has the private folders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    pub is_file: bool,
    pub is_writable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
}

/// A network namespace with no link to anything: all that leaves it does so through its sockets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NetworkSpec {
    pub own_address: std::net::Ipv4Addr,
    /// Where a UDP socket is bound.
    pub name_server: SocketAddr,
    /// Loopback addresses to listen on.
    pub forwarded: Vec<SocketAddr>,
    /// One that the relay must leave to the sandbox.
    pub reserved_port: Option<u16>,
}

impl NetworkSpec {
    /// Whether the server may listen on this port in such a namespace.
    pub fn takes(&self, port: u16) -> bool {
        port >= FIRST_RELAY_PORT || self.forwarded.iter().any(|address| address.port() == port)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub id: u64,
    pub operation: Operation,
}

#[derive(Serialize, Deserialize)]
pub enum Operation {
    /// Returns the mount namespace and its root folder.
    MakeRoot(RootSpec),
    /// Takes the namespace of a root that has these places. Returns a copy of it, and the folder behind
    /// its private parts.
    MakeCell(Vec<Place>),
    /// Returns the namespace, its netlink socket, the relay, the name server and each forwarded port.
    MakeNetwork(NetworkSpec),
    /// Takes a cell's namespace.
    Mount(Bind),
    MountWritable(Bind),
    /// Takes one descriptor per role. Returns a pidfd, and later a second reply with `exit`.
    Spawn(Spawn),
    /// Ends the processes that instances have left behind.
    KillStrays,
    /// Takes a socket, the output, a network and cgroups. Returns as `Spawn` does.
    MakeBerth(BerthSpec),
    /// Has a seccomp program. Takes a container, the output, an invocation and cgroups. Returns as `Spawn` does.
    RunInside(Program),
    /// Returns a mount namespace, and the folder of a file system of this size in it.
    MakeMemory(u64),
    /// Takes a network. Returns this many sockets.
    MakeSockets(usize),
}

#[derive(Serialize, Deserialize)]
pub struct Spawn {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: PathBuf,
    pub roles: Vec<Role>,
    /// If set, the process gets its own process, IPC, UTS and cgroup namespaces, and this name.
    pub hostname: Option<String>,
    /// Whether, with no namespace, it takes the place of process 1 for its descendants.
    pub adopts_orphans: bool,
    /// A mask of the capabilities that it keeps.
    pub capabilities: u64,
    pub seccomp: Program,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Becomes descriptors 1 and 2.
    Output,
    /// Becomes descriptor 3, the next one 4, and so on.
    Inherited,
    Cgroup,
    Namespace,
    Landlock,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub id: u64,
    pub error: Option<String>,
    /// A wait status.
    pub exit: Option<i32>,
}

pub fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn send(socket: BorrowedFd<'_>, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let bytes = serde_json::to_vec(message)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if bytes.len() > MAX_MESSAGE || !(fds.is_empty() || control.push(SendAncillaryMessage::ScmRights(fds))) {
        return Err(io::Error::other("the request is too large"));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// `None` once the other side has closed.
pub fn receive<T: DeserializeOwned>(
    socket: BorrowedFd<'_>,
    buffer: &mut [u8],
) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received =
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            fds.extend(rights);
        }
    }
    if received.bytes == 0 {
        return Ok(None);
    }
    Ok(Some((serde_json::from_slice(&buffer[..received.bytes])?, fds)))
}
