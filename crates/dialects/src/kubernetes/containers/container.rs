//! A container that runs its own image, with its port and its probes.

use serde::{Deserialize, Serialize};

use crate::kubernetes::pod::NO_POD;
use crate::kubernetes::resources::{RESOURCES, Resources};
use crate::kubernetes::security::{
    CAPABILITIES, Capabilities, FIXED_SANDBOX, NO_GAIN, NO_PRIVILEGE, PROFILE,
};
use crate::kubernetes::variables::{ENV_FROM, EnvFromSource, EnvVar, POD_ENV};
use crate::kubernetes::volumes::{VOLUME_MOUNTS, VolumeMount};
use crate::shape::Shape::{Any, Count, CountOrText, Flag, List, Object, Text};
use crate::shape::{Shape, field, on_cluster, refused_locally, warned, warned_locally};

const OWN_HOST: &str = "has no effect: a probe always goes to its own instance";

pub(crate) const PROBES: [&str; 3] = ["readinessProbe", "livenessProbe", "startupProbe"];

pub(crate) const CONTAINER: Shape = Object(&[
    field("name", Text),
    field("image", Text),
    field("imagePullPolicy", Text),
    field("command", List(&Text)),
    field("args", List(&Text)),
    field("workingDir", Text),
    field("env", POD_ENV),
    field("envFrom", ENV_FROM),
    field(
        "ports",
        List(&Object(&[
            field("name", Text),
            field("containerPort", Count),
            field("protocol", Text),
            on_cluster("hostPort", Count),
            on_cluster("hostIP", Text),
        ])),
    ),
    field("resources", RESOURCES),
    field("readinessProbe", PROBE),
    field("livenessProbe", PROBE),
    field("startupProbe", PROBE),
    field("volumeMounts", VOLUME_MOUNTS),
    field("securityContext", SECURITY),
    field("terminationMessagePath", Text),
    field("terminationMessagePolicy", Text),
]);

pub(crate) const PROBE: Shape = Object(&[
    field(
        "httpGet",
        Object(&[
            field("path", Text),
            field("port", CountOrText),
            field("scheme", Text),
            field("httpHeaders", List(&Object(&[field("name", Text), field("value", Text)]))),
            warned("host", Text, OWN_HOST),
        ]),
    ),
    field("tcpSocket", Object(&[field("port", CountOrText), warned("host", Text, OWN_HOST)])),
    field("exec", Object(&[field("command", List(&Text))])),
    field("grpc", Object(&[field("port", Count), field("service", Text)])),
    field("initialDelaySeconds", Count),
    field("periodSeconds", Count),
    field("timeoutSeconds", Count),
    field("successThreshold", Count),
    field("failureThreshold", Count),
    warned_locally("terminationGracePeriodSeconds", Count, NO_POD),
]);

pub(crate) const SECURITY: Shape = Object(&[
    field("runAsUser", Count),
    field("runAsGroup", Count),
    field("runAsNonRoot", Flag),
    field("readOnlyRootFilesystem", Flag),
    field("seccompProfile", PROFILE),
    field("capabilities", CAPABILITIES),
    warned_locally("allowPrivilegeEscalation", Flag, NO_GAIN),
    refused_locally("privileged", Flag, NO_PRIVILEGE),
    refused_locally("seLinuxOptions", Any, FIXED_SANDBOX),
]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub image_pull_policy: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub working_dir: String,
    pub ports: Vec<Port>,
    pub readiness_probe: Option<Probe>,
    pub liveness_probe: Option<Probe>,
    pub startup_probe: Option<Probe>,
    pub termination_message_path: String,
    pub termination_message_policy: String,
    pub(crate) env: Vec<EnvVar>,
    pub(crate) env_from: Vec<EnvFromSource>,
    pub(crate) resources: Resources,
    pub(crate) volume_mounts: Vec<VolumeMount>,
    pub(crate) security_context: Security,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    /// `h2c` for HTTP/2 with prior knowledge.
    pub name: String,
    /// 0 for 8080.
    pub container_port: u64,
    pub(crate) protocol: String,
}

/// Exactly one of its four handlers is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<HttpGet>,
    pub tcp_socket: Option<TcpSocket>,
    pub exec: Option<Exec>,
    pub grpc: Option<Grpc>,
    pub initial_delay_seconds: u64,
    /// For readiness, 0 means as often as is useful.
    pub period_seconds: u64,
    pub timeout_seconds: u64,
    pub success_threshold: u64,
    pub failure_threshold: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpGet {
    pub path: String,
    pub port: ProbePort,
    pub scheme: String,
    pub http_headers: Vec<Header>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TcpSocket {
    pub port: ProbePort,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grpc {
    pub port: u64,
    pub service: String,
}

/// A name, like the number 0, stands for the serving port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ProbePort {
    Number(u64),
    Name(String),
}

impl Default for ProbePort {
    fn default() -> Self {
        Self::Number(0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Security {
    #[serde(flatten)]
    pub identity: Identity,
    pub read_only_root_filesystem: bool,
    pub capabilities: Capabilities,
}

/// Who a container runs as. Its own choice beats the pod's, which beats the image's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    pub run_as_user: Option<u64>,
    pub run_as_group: Option<u64>,
    pub run_as_non_root: Option<bool>,
}
