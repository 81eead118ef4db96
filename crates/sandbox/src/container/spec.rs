//! What the server tells the process that becomes a container, and what that answers.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::fs::MemfdFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::confinement::Program;

#[derive(Serialize, Deserialize)]
pub struct BerthSpec {
    /// Each cgroup's folder, and its name in `/sys/fs/cgroup`. One with no name is that folder itself.
    pub cgroups: Vec<(String, PathBuf)>,
    /// One for before it waits, and one for before it execs.
    pub seccomp: [Program; 2],
}

#[derive(Serialize, Deserialize)]
pub struct ContainerSpec {
    /// From the top down.
    pub layers: Vec<PathBuf>,
    /// How much it may write outside its volumes, all of which is kept in memory.
    pub writable_bytes: u64,
    pub read_only_root: bool,
    /// Names and texts of the files that take the place of the image's in `/etc`.
    pub etc: Vec<(String, String)>,
    /// Each comes before those that lie inside it.
    pub mounts: Vec<VolumeMount>,
    pub hostname: String,
    pub user: Id,
    /// With `None`, the user's own.
    pub group: Option<Id>,
    pub refuses_root: bool,
    /// It gets the user's `HOME` unless it has one.
    pub invocation: Invocation,
    /// A file that is made for it, and that the server can read even after its end.
    pub message_path: Option<PathBuf>,
}

/// A user or a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Id {
    Number(u32),
    Name(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    /// A first word with no slash is looked for in the `PATH` of `env`.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// Names such as `CHOWN`. Only root gets them, and only those that are harmless to the host.
    pub capabilities: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct VolumeMount {
    /// Which of the start's [`Memory`](super::Memory) holds `folder`. With `None` it is the host's.
    pub memory: Option<usize>,
    pub folder: PathBuf,
    /// What to show of the folder. No link leads out of it, and what is missing is made as a folder.
    pub sub_path: Option<PathBuf>,
    pub target: PathBuf,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub user: u32,
    pub group: u32,
    pub home: String,
}

/// Why a container's command never ran.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}")]
pub struct NotStarted {
    pub cause: String,
    /// As a shell would give it, if the command itself is at fault.
    pub exit_code: Option<i32>,
}

impl From<crate::Error> for NotStarted {
    fn from(error: crate::Error) -> Self {
        Self { cause: error.0, exit_code: None }
    }
}

/// A berth sends `Waiting`, then `Starting`, and then closes its socket by exec. It may fail at any point.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Waiting,
    /// Comes with the message file, if there is one.
    Starting {
        identity: Identity,
        has_other_users: bool,
    },
    Failed(NotStarted),
}

/// A message as a file in memory: variables can outgrow a packet, and must not linger in the keeper.
pub fn enclose(message: &impl Serialize) -> io::Result<OwnedFd> {
    let mut file = File::from(rustix::fs::memfd_create("message", MemfdFlags::CLOEXEC)?);
    file.write_all(&serde_json::to_vec(message)?)?;
    Ok(file.into())
}

pub fn disclose<T: DeserializeOwned>(file: OwnedFd) -> io::Result<T> {
    let file = File::from(file);
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(serde_json::from_slice(&bytes)?)
}
