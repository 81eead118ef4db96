//! What an instance runs.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Digest, ObjectRef, Pod, Template};

/// An immutable version of something to run, identified by a hash of it. Whatever can change without
/// a restart is in the [`Target`](crate::Target) instead.
#[derive(Debug, PartialEq, Eq)]
pub struct Workload {
    id: Digest,
    spec: WorkloadSpec,
}

impl Workload {
    pub fn new(spec: WorkloadSpec) -> Self {
        // Serialising cannot fail: every map has string keys.
        let id = Digest::of(&serde_json::to_vec(&spec).unwrap_or_default());
        Self { id, spec }
    }

    pub fn of_pod(owner: ObjectRef, pod: Pod, template: Option<Box<Template>>) -> Self {
        let (limits, program) = (pod.serving.limits, Program::Pod(Box::new(pod)));
        Self::new(WorkloadSpec { limits, template, ..WorkloadSpec::bare(owner, program) })
    }

    pub fn id(&self) -> Digest {
        self.id
    }
}

impl Deref for Workload {
    type Target = WorkloadSpec;

    fn deref(&self) -> &WorkloadSpec {
        &self.spec
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkloadSpec {
    pub owner: ObjectRef,
    pub program: Program,
    pub env: BTreeMap<String, Sensitive<String>>,
    /// Each comes before those that lie inside it.
    pub volumes: Vec<Volume>,
    pub files: Vec<MountedFile>,
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Box<Template>>,
}

impl WorkloadSpec {
    pub fn bare(owner: ObjectRef, program: Program) -> Self {
        let (env, volumes, files, limits) = Default::default();
        Self { owner, program, env, volumes, files, limits, template: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// Source code that one of hearth's own workers loads.
    Handler(Handler),
    /// Images that serve HTTP themselves. Each container has its own variables, volumes and limits.
    Pod(Box<Pod>),
    /// What runs in pods that others start. It is known only by a hash that gives no secret away.
    Remote(Digest),
}

impl Program {
    pub fn handler(&self) -> Option<&Handler> {
        match self {
            Self::Handler(handler) => Some(handler),
            Self::Pod(_) | Self::Remote(_) => None,
        }
    }

    /// Whether an instance needs this artifact in order to start.
    pub fn needs(&self, artifact: Digest) -> bool {
        match self {
            Self::Handler(handler) => handler.code.artifact == artifact,
            Self::Pod(pod) => {
                let code = pod.specialization.iter().map(|it| it.code.artifact);
                code.chain(pod.copies().map(|(_, copied)| copied)).any(|it| it == artifact)
            }
            Self::Remote(_) => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handler {
    pub runtime: Runtime,
    pub convention: Convention,
    pub code: Code,
    /// As the user wrote it. The convention gives it its meaning.
    pub entrypoint: String,
    /// The [`Pool`] to take a worker from.
    pub pool: Option<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runtime {
    /// A [`Language::name`](crate::Language::name).
    pub language: String,
    /// The version that the user asked for, such as `3.9` or `22`.
    pub version: Option<String>,
}

/// How a worker calls a handler. Only workers look inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Convention {
    Fission,
    Kubeless,
    /// Kubeless's, with a CloudEvents 0.1 event. The workers for [`Self::Kubeless`] speak it.
    #[serde(rename = "kubeless-ce")]
    KubelessCloudEvents,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    pub artifact: Digest,
    /// Whether an archive becomes a folder. Anything else is always one file.
    pub unpack: bool,
    /// Where the file or folder appears, such as `/userfunc/deployarchive` or `/kubeless`.
    pub path: String,
}

/// A place in the instance that is its own, and that its files may be in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    /// Absolute.
    pub path: String,
    pub kind: VolumeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VolumeKind {
    File,
    Folder,
    /// A folder that the instance may write, and that goes with it.
    Scratch,
}

/// A read-only file in the instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MountedFile {
    /// Absolute, such as `/secrets/default/db/password`.
    pub path: String,
    pub content: Sensitive<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: Option<u64>,
    pub cpu_millis: Option<u64>,
    /// The share of a busy machine that the instance asks for.
    pub cpu_request_millis: Option<u64>,
}

/// Generic workers that are started before any function needs them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: ObjectRef,
    pub runtime: Runtime,
    pub size: u32,
    /// Variables that all of its functions share. Those that act at start-up are set in advance.
    pub env: BTreeMap<String, Sensitive<String>>,
    /// Empty until a function claims the worker.
    pub volumes: Vec<Volume>,
    pub template: Option<Box<Template>>,
}

/// A value that may come from a Secret, and so never shows in debug output.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sensitive<T>(pub T);

impl<T> fmt::Debug for Sensitive<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}
