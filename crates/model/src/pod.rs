//! Containers that start and stop together, and share a network and volumes.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Code, Digest, ImageReference, Limits, ObjectRef, Sensitive, Template};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pod {
    /// Each runs to its end before the next starts.
    pub init: Vec<Container>,
    /// The one that gets the requests.
    pub serving: Container,
    pub sidecars: Vec<Container>,
    /// Where `serving` listens, on any address.
    pub port: u16,
    pub protocol: Protocol,
    pub volumes: Vec<PodVolume>,
    /// Whether what the containers write to files under `/var/log` goes to the log too.
    pub collects_var_log: bool,
    pub specialization: Option<Specialization>,
}

/// How a server that could run any function is given one, before it gets a request. Its containers start
/// without any of this, and so can be started in advance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specialization {
    /// The [`PodPool`] to take a started pod from, if that is the same in all else.
    pub pool: ObjectRef,
    /// Its path is within `code_volume`.
    pub code: Code,
    /// A scratch volume on disk.
    pub code_volume: String,
    /// Each with a scratch volume that no container may write to.
    pub files: Vec<(String, VolumeFile)>,
    /// Another such volume, which gets the instance's `name` and `namespace` as files.
    pub identity_volume: String,
    /// Of a POST to the pod's port, which succeeds with any status below 300.
    pub path: String,
    pub content_type: String,
    pub body: String,
}

/// Pods that are started before any function needs them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodPool {
    pub name: ObjectRef,
    /// It has no specialization.
    pub pod: Pod,
    pub size: u32,
    pub template: Option<Box<Template>>,
}

impl Pod {
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.init.iter().chain([&self.serving]).chain(&self.sidecars)
    }

    /// Each [`VolumeSource::Artifact`], with its volume's name.
    pub fn copies(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.volumes.iter().filter_map(|volume| match volume.source {
            VolumeSource::Artifact(artifact) => Some((volume.name.as_str(), artifact)),
            _ => None,
        })
    }
}

/// What a server is spoken to in, whatever the caller spoke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    Http1,
    /// HTTP/2 with prior knowledge.
    H2c,
}

/// Where a field is empty or `None`, the image decides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    pub name: String,
    /// On one machine it is pinned to a digest, and pulled already.
    pub image: ImageReference,
    /// Takes the place of the image's entry point, and also drops the image's arguments.
    pub command: Vec<Sensitive<String>>,
    pub args: Vec<Sensitive<String>>,
    /// Laid over the image's.
    pub env: BTreeMap<String, Sensitive<String>>,
    pub working_dir: Option<String>,
    pub user: Option<u32>,
    pub group: Option<u32>,
    pub refuses_root: bool,
    /// Those of [`Container::CAPABILITIES`] that it holds if it runs as root.
    pub capabilities: Vec<String>,
    pub read_only_root: bool,
    pub limits: Limits,
    /// Each comes before those that lie inside it.
    pub mounts: Vec<Mount>,
    pub probes: Probes,
    /// A file in which it may say why it ended.
    pub termination_message_path: Option<String>,
}

impl Container {
    /// Those of Docker's defaults that a sandbox can grant.
    pub const CAPABILITIES: [&str; 9] = [
        "CHOWN",
        "DAC_OVERRIDE",
        "FOWNER",
        "FSETID",
        "KILL",
        "NET_BIND_SERVICE",
        "SETGID",
        "SETPCAP",
        "SETUID",
    ];

    /// One that runs as its image says.
    pub fn new(name: &str, image: ImageReference) -> Self {
        Self {
            name: name.to_owned(),
            image,
            command: Vec::new(),
            args: Vec::new(),
            env: BTreeMap::new(),
            working_dir: None,
            user: None,
            group: None,
            refuses_root: false,
            capabilities: Self::CAPABILITIES.map(str::to_owned).into(),
            read_only_root: false,
            limits: Limits::default(),
            mounts: Vec::new(),
            probes: Probes::default(),
            termination_message_path: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    /// A [`PodVolume::name`].
    pub volume: String,
    /// Absolute.
    pub path: String,
    /// A file or folder of the volume to show in place of all of it. Relative, with no `..`.
    pub sub_path: Option<String>,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodVolume {
    pub name: String,
    pub source: VolumeSource,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VolumeSource {
    /// Never written to a disk.
    Files(Vec<VolumeFile>),
    /// Empty at the start, and gone with the instance.
    Scratch { in_memory: bool, max_bytes: Option<u64> },
    /// A folder that lasts, and that all who name it in one namespace share.
    Claim { name: String },
    /// A scratch volume on disk that holds the content of this zip before any container starts.
    Artifact(Digest),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeFile {
    /// Relative, with no `..`.
    pub path: String,
    pub mode: u32,
    pub content: Sensitive<Bytes>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probes {
    /// The others begin once it has passed. If it fails, the container is restarted.
    pub startup: Option<Probe>,
    /// While it fails, the instance gets no request.
    pub readiness: Option<Probe>,
    /// If it fails, the container is restarted.
    pub liveness: Option<Probe>,
}

impl Probes {
    /// A server is not ready until its port is open. `None` if its readiness probe sees to that.
    pub fn of_port(&self, port: u16) -> Option<Probe> {
        let probed = self.readiness.as_ref().and_then(|probe| match probe.check {
            Check::Http { port, .. } | Check::Tcp { port } | Check::Grpc { port, .. } => Some(port),
            Check::Exec { .. } => None,
        });
        (probed != Some(port)).then(|| Probe::open_port(port))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub check: Check,
    pub initial_delay: Duration,
    /// With `None`, as often as is useful.
    pub period: Option<Duration>,
    pub timeout: Duration,
    pub success_threshold: u32,
    pub failure_threshold: u32,
}

impl Probe {
    pub fn open_port(port: u16) -> Self {
        Self {
            check: Check::Tcp { port },
            initial_delay: Duration::ZERO,
            period: None,
            timeout: Duration::from_secs(1),
            success_threshold: 1,
            failure_threshold: 1,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    /// Passes with a status from 200 to 399.
    Http {
        port: u16,
        path: String,
        headers: Vec<(String, String)>,
        uses_tls: bool,
    },
    Tcp {
        port: u16,
    },
    /// By gRPC's health service.
    Grpc {
        port: u16,
        service: String,
    },
    /// Runs inside the container, and passes if it exits with 0.
    Exec {
        command: Vec<String>,
    },
}
