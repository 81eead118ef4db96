//! Between the controller and an agent.

use std::net::SocketAddr;

use hearth_model::{
    Build, ContainerState, Digest, Failure, ObjectRef, RuntimeReport, Sensitive, WorkloadSpec,
};
use hearth_telemetry::LogLine;
use serde::{Deserialize, Serialize};

use crate::{Published, Token};

/// How gateways reach an agent. It makes the certificate and the key when it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    pub control: SocketAddr,
    /// Of the control port's certificate.
    pub fingerprint: Digest,
    pub data: SocketAddr,
    /// Requests to the data port must carry it.
    pub key: Token,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// Sent to the pod of a workload's own Deployment unasked, to a pool's in answer to `Claimed` or for a
    /// trial, and to either when the target's policy changes. An agent keeps to its first version.
    Assign(Box<Assignment>),
    /// The answer to a `Claimed` whose grant is not good, or no longer is.
    Refused(String),
    /// The kubelet's view of the other containers, sent on a new line and at each change.
    Containers(Vec<ContainerState>),
    Build(Box<BuildOrder>),
    CancelBuild(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromAgent {
    /// The first message, and sent again at each change.
    State(State),
    /// A gateway has claimed this pod.
    Claimed {
        target: ObjectRef,
        version: Digest,
        grant: Token,
    },
    /// What a pod that is still `Starting` waits for. Repeated every few seconds.
    Waiting(String),
    /// A failure that the pod survives.
    Setback(Failure),
    /// What the runtime printed, the request log, and files under `/var/log`.
    Log(Vec<LogLine>),
    BuildOutput {
        id: u64,
        lines: Vec<String>,
    },
    /// The result has been uploaded.
    Built {
        id: u64,
        result: Result<Digest, String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// The other containers do not answer yet.
    Starting,
    /// It can take a claim, or builds.
    Spare(Option<RuntimeReport>),
    Loading {
        target: ObjectRef,
        version: Digest,
        delay: Option<String>,
    },
    Serving {
        target: ObjectRef,
        version: Digest,
        serial: bool,
        containers: Vec<ContainerState>,
    },
    /// It could not load, or what it loaded has ended.
    Failed {
        target: ObjectRef,
        version: Digest,
        failure: Failure,
    },
    /// Its pod is being deleted. It finishes what it has, and refuses the rest.
    Draining,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub version: Digest,
    pub target: Published,
    /// It has no template. Of containers, it has no variables or files that the kubelet provides.
    pub workload: WorkloadSpec,
    pub request_log: Option<RequestLogRecipe>,
}

/// See [`RequestLog`](hearth_model::RequestLog).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestLogRecipe {
    pub identity: String,
    pub includes_probes: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildOrder {
    pub id: u64,
    pub build: Build,
    /// Values that the output must not show.
    pub secrets: Vec<Sensitive<String>>,
}
