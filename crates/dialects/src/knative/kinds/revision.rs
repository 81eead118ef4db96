use std::time::Duration;

use hearth_model::Autoscaling;
use serde::Deserialize;

use crate::kubernetes::Packed;
use crate::kubernetes::containers::container::{CONTAINER, Container, Identity};
use crate::kubernetes::containers::volume::{VOLUMES, Volume};
use crate::kubernetes::pod::{NO_HOST, NO_POD, NO_TOKEN};
use crate::kubernetes::security::{FIXED_SANDBOX, PROFILE};
use crate::shape::Shape::{Any, Count, Flag, List, Map, Object, Text};
use crate::shape::{Field, Shape, field, refused_locally, warned, warned_locally};

const FROM_PARENT: &str = "has no effect: a Revision gets it from its Configuration";

pub(crate) const TEMPLATE: Field =
    field("template", Object(&[field("metadata", TEMPLATE_METADATA), field("spec", Object(SPEC))]));

const TEMPLATE_METADATA: Shape = Object(&[
    field("name", Text),
    field("labels", Map(&Text)),
    field("annotations", Map(&Text)),
    field("finalizers", List(&Text)),
    warned("generateName", Text, FROM_PARENT),
    warned("namespace", Text, FROM_PARENT),
    warned("creationTimestamp", Text, FROM_PARENT),
]);

/// What upstream's schema leaves out, such as `restartPolicy`, is unknown here too. What it keeps behind a
/// feature gate needs none, unless it would reach the host.
pub(crate) const SPEC: &[Field] = &[
    field("containers", List(&CONTAINER)),
    field("initContainers", List(&CONTAINER)),
    field("volumes", VOLUMES),
    field("containerConcurrency", Count),
    field("timeoutSeconds", Count),
    field("responseStartTimeoutSeconds", Count),
    field("idleTimeoutSeconds", Count),
    field("serviceAccountName", Text),
    field("imagePullSecrets", List(&Object(&[field("name", Text)]))),
    field("securityContext", POD_SECURITY),
    refused_locally("hostNetwork", Flag, NO_HOST),
    refused_locally("hostPID", Flag, NO_HOST),
    refused_locally("hostIPC", Flag, NO_HOST),
    refused_locally("runtimeClassName", Text, FIXED_SANDBOX),
    warned_locally("automountServiceAccountToken", Flag, NO_TOKEN),
    warned_locally("enableServiceLinks", Flag, NO_POD),
    warned_locally("affinity", Any, NO_POD),
    warned_locally("tolerations", List(&Any), NO_POD),
    warned_locally("nodeSelector", Map(&Text), NO_POD),
    warned_locally("topologySpreadConstraints", List(&Any), NO_POD),
    warned_locally("hostAliases", List(&Any), NO_POD),
    warned_locally("priorityClassName", Text, NO_POD),
    warned_locally("schedulerName", Text, NO_POD),
    warned_locally("shareProcessNamespace", Flag, NO_POD),
    warned_locally("dnsPolicy", Text, NO_POD),
    warned_locally("dnsConfig", Any, NO_POD),
];

const POD_SECURITY: Shape = Object(&[
    field("runAsUser", Count),
    field("runAsGroup", Count),
    field("runAsNonRoot", Flag),
    field("fsGroup", Count),
    warned_locally(
        "supplementalGroups",
        List(&Count),
        "has no effect: every file belongs to the user that the container starts as",
    ),
    field("seccompProfile", PROFILE),
    warned_locally("fsGroupChangePolicy", Text, NO_POD),
    refused_locally("seLinuxOptions", Any, FIXED_SANDBOX),
    refused_locally("sysctls", Any, FIXED_SANDBOX),
]);

/// What a Revision declares, or a template for the Revisions that are made from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    /// A template need not have one.
    pub name: Option<String>,
    pub spec: RevisionSpec,
    pub scaling: Scaling,
    /// How long it may take to become ready.
    pub progress_deadline: Duration,
    /// From SIGTERM to SIGKILL, in place of the time that a request may take.
    pub stop_grace: Option<Duration>,
    /// On a cluster, the whole spec with its defaults.
    pub(crate) written: Option<Packed>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RevisionSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    /// 0 for no limit.
    pub container_concurrency: u64,
    pub timeout_seconds: u64,
    pub response_start_timeout_seconds: Option<u64>,
    pub idle_timeout_seconds: Option<u64>,
    pub service_account_name: String,
    pub(crate) volumes: Vec<Volume>,
    pub(crate) image_pull_secrets: Vec<PullSecret>,
    pub(crate) security_context: PodSecurity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct PullSecret {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSecurity {
    #[serde(flatten)]
    pub identity: Identity,
    pub fs_group: Option<u64>,
    pub supplemental_groups: Vec<u64>,
}

impl RevisionSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    /// The index of the container that gets the requests: the only one, or the one with a port.
    pub fn serving_index(&self) -> usize {
        self.containers.iter().position(|container| !container.ports.is_empty()).unwrap_or_default()
    }
}

/// What the autoscaling annotations say, laid over the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub scaler: Scaler,
    /// Its bounds and its stable window hold for every scaler.
    pub rules: Autoscaling,
    /// Whether the stable window is not the settings'.
    pub has_own_window: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scaler {
    /// The KPA class.
    Requests,
    /// The HPA class. `target` is a percentage of the request for `cpu`, and MiB for `memory`.
    Usage { metric: String, target: Option<f64> },
    /// The class of some other controller.
    Foreign(String),
}
