//! What a pod's spec and its agent agree on.

use hearth_model::{Digest, Runtime};
use serde::{Deserialize, Serialize};

/// Holds [`Settings`] as JSON.
pub const SETTINGS_VARIABLE: &str = "HEARTH_AGENT";
/// Comes from a Secret, and only the agent's container has it.
pub const TICKET_VARIABLE: &str = "HEARTH_TICKET";
pub const NAME_VARIABLE: &str = "HEARTH_POD_NAME";
pub const NAMESPACE_VARIABLE: &str = "HEARTH_POD_NAMESPACE";
pub const ADDRESS_VARIABLE: &str = "HEARTH_POD_IP";

/// Requests that gateways relay.
pub const DATA_PORT: u16 = 8012;
/// Claims, over TLS with a gateway's certificate.
pub const CONTROL_PORT: u16 = 8013;
/// [`READY_PATH`] and [`DRAIN_PATH`], for the kubelet.
pub const KUBELET_PORT: u16 = 8022;
pub const READY_PATH: &str = "/ready";
pub const METRICS_PATH: &str = "/metrics";
/// Answers once the agent has been told to stop and has finished its requests. It starts nothing.
pub const DRAIN_PATH: &str = "/wait-for-drain";

/// Scratch volumes, at the same places in the agent and in the main container.
pub const RUNTIME_VOLUMES: [(&str, &str); 4] = [
    ("userfunc", "/userfunc"),
    ("secrets", "/secrets"),
    ("configmaps", "/configs"),
    ("podinfo", "/etc/podinfo"),
];
/// A worker's pod has it too, for code that is this folder itself.
pub const CODE_ROOT_VOLUME: (&str, &str) = ("hearth-code", "/kubeless");
/// Where a [`Post::Fetcher`] or a [`Post::Packer`] has the volume that it works on.
pub const COPY_FOLDER: &str = "/var/lib/hearth-copy";
pub const BUILDER_VOLUME: (&str, &str) = ("packages", "/packages");
/// Only the agent has it, and not beside containers that serve as they are.
pub const AGENT_VOLUME: (&str, &str) = ("hearth-agent", "/var/lib/hearth");
/// Holds the worker, its libraries and its socket.
pub const WORKER_VOLUME: (&str, &str) = ("hearth", "/hearth");
/// The starter. It appears once the agent has written all of it.
pub const SHIM_FILE: &str = "/hearth/shim";
/// Appears when the agent ends. A container that had only just started has missed its SIGTERM, as process 1
/// ignores a signal that it has no handler for.
pub const ENDED_FILE: &str = "/hearth/ended";
/// Is `/var/log` in the other containers, each with its name as the sub-path.
pub const VAR_LOG_VOLUME: (&str, &str) = ("hearth-var-log", "/var/log/containers");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// A host and a port.
    pub controller: String,
    /// The certificate, as PEM, that the controller's and the gateways' are signed with.
    pub authority: String,
    pub deployment: String,
    pub post: Post,
    /// The sidecars of a worker or a builder that have startup or readiness probes, which the kubelet runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probed_sidecars: Vec<String>,
    /// Whether the agent's standard output has the worker's too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats_output: bool,
}

/// What the agent stands beside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Post {
    /// Containers that serve as they are.
    Proxy,
    /// One of hearth's workers, in a language's image.
    Worker(Runtime),
    /// An image's own server, which is told on this port what to load.
    Server { port: u16 },
    /// With `None`, the image's own builder.
    Builder(Option<Runtime>),
    /// Nothing yet. As an init container it unpacks this artifact, and ends.
    Fetcher(Digest),
    /// Nothing any more. It uploads what the init containers have made.
    Packer,
}
