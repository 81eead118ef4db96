use hearth_model::ObjectRef;
use serde::{Deserialize, Serialize};

use super::cluster::FunctionPods;
use super::{ENVIRONMENTS, ImagePod, PACKAGES, REFERENCE, Reference};
use crate::kubernetes::autoscaling::{METRICS, Metric};
use crate::kubernetes::resources::{RESOURCES, Resources};
use crate::kubernetes::variables::{self, ENV, ENV_FROM, EnvFromSource, EnvVar};
use crate::kubernetes::{CONFIG_MAPS, SECRETS};
use crate::shape::Shape::{Any, Count, Flag, List, Object, Text};
use crate::shape::{Field, Shape, field, warned, warned_locally};

/// While a Function has this, no new version of it is loaded, so that several objects can change as one.
pub const PAUSE_ANNOTATION: &str = "hearth/paused";

const UNSUPPORTED: &str = "has no effect: hearth does not support it";

pub(crate) const SPEC: &[Field] = &[
    field("environment", REFERENCE),
    field("package", Object(&[field("packageref", PACKAGE_REFERENCE), field("functionName", Text)])),
    field("secrets", MOUNTS),
    field("configmaps", MOUNTS),
    field("env", ENV),
    field("envFrom", ENV_FROM),
    field("resources", RESOURCES),
    field("InvokeStrategy", Object(&[field("StrategyType", Text), field("ExecutionStrategy", EXECUTION)])),
    field("functionTimeout", Count),
    field("idletimeout", Count),
    field("concurrency", Count),
    field("requestsPerPod", Count),
    field("onceOnly", Flag),
    field("retainPods", Count),
    field("podspec", Any),
    field("streaming", STREAMING),
    warned("tool", Any, UNSUPPORTED),
    warned("provisionedConcurrency", Any, UNSUPPORTED),
    warned("invocation", Any, UNSUPPORTED),
    warned("versioning", Any, UNSUPPORTED),
    warned("state", Any, UNSUPPORTED),
];

/// `resourceversion` only tells upstream that the Package changed, which hearth sees for itself.
const PACKAGE_REFERENCE: Shape =
    Object(&[field("name", Text), field("namespace", Text), field("resourceversion", Text)]);

pub(super) const MOUNTS: Shape =
    List(&Object(&[field("name", Text), field("namespace", Text), field("mountPath", Text)]));

const STREAMING: Shape = Object(&[
    field("protocol", Text),
    field("idleTimeoutSeconds", Count),
    field("maxDurationSeconds", Count),
]);

const EXECUTION: Shape = Object(&[
    field("ExecutorType", Text),
    field("SpecializationTimeout", Count),
    field("MinScale", Count),
    field("MaxScale", Count),
    field("TargetCPUPercent", Count),
    field("hpaMetrics", METRICS),
    warned_locally(
        "hpaBehavior",
        Any,
        "has no effect: instances are added at once, and a surplus goes after idletimeout",
    ),
]);

pub(crate) const DEFAULT_CONCURRENCY: u64 = 500;
pub(crate) const DEFAULT_SPECIALIZATION_SECONDS: u64 = 120;
/// A year, which any timer can add to the present.
pub(crate) const MAX_SECONDS: u64 = 365 * 24 * 60 * 60;
/// The product of two counts fits in 32 bits.
pub(crate) const MAX_COUNT: u64 = 65_535;

/// A Function's spec. For numbers, 0 means unset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Function {
    pub(in crate::fission) environment: Reference,
    pub(in crate::fission) package: PackageUse,
    pub(crate) secrets: Vec<Mount>,
    pub(crate) configmaps: Vec<Mount>,
    pub(crate) env: Vec<EnvVar>,
    pub(crate) env_from: Vec<EnvFromSource>,
    pub(crate) resources: Resources,
    #[serde(rename = "InvokeStrategy")]
    pub(crate) invoke_strategy: InvokeStrategy,
    pub(crate) function_timeout: u64,
    pub(crate) idletimeout: Option<u64>,
    pub(crate) concurrency: u64,
    pub(crate) requests_per_pod: u64,
    pub(crate) once_only: bool,
    pub(crate) retain_pods: u64,
    pub(crate) streaming: Option<Streaming>,
    /// Its `podspec`, with the container executor. It then has no Environment and no Package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<ImagePod>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pods: Option<FunctionPods>,
    #[serde(skip)]
    pub is_paused: bool,
}

/// Being there at all turns it on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Streaming {
    /// Only a hint, as upstream: every reply is carried in the way that the function gives it.
    pub protocol: String,
    pub idle_timeout_seconds: u64,
    pub max_duration_seconds: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::fission) struct PackageUse {
    pub packageref: Reference,
    pub function_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct InvokeStrategy {
    pub strategy_type: String,
    pub execution_strategy: ExecutionStrategy,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct ExecutionStrategy {
    pub executor_type: String,
    pub specialization_timeout: u64,
    pub min_scale: u64,
    pub max_scale: u64,
    #[serde(rename = "TargetCPUPercent")]
    pub target_cpu_percent: u64,
    #[serde(rename = "hpaMetrics")]
    pub hpa_metrics: Vec<Metric>,
}

/// A Secret or ConfigMap whose keys become files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Mount {
    pub name: String,
    pub namespace: String,
    pub mount_path: String,
}

impl Function {
    pub fn environment(&self, name: &ObjectRef) -> ObjectRef {
        self.environment.resolve(ENVIRONMENTS, name)
    }

    pub fn package(&self, name: &ObjectRef) -> ObjectRef {
        self.package.packageref.resolve(PACKAGES, name)
    }

    pub fn executor(&self) -> &str {
        &self.invoke_strategy.execution_strategy.executor_type
    }

    /// Whether it has a minimum and a maximum scale, where poolmgr has a concurrency.
    pub fn is_deployment(&self) -> bool {
        ["newdeploy", "container"].contains(&self.executor())
    }

    /// `requestsPerPod`, if a person chose it. Fission's CLI and CRD write poolmgr's two defaults into
    /// every Function, also where Fission reads neither.
    pub(crate) fn chosen_requests_per_pod(&self) -> Option<u64> {
        let is_default = (self.concurrency, self.requests_per_pod) == (DEFAULT_CONCURRENCY, 1);
        Some(self.requests_per_pod).filter(|limit| *limit > 0 && !is_default)
    }

    /// The Secrets and ConfigMaps that its files and its own variables are read from.
    pub fn configs(&self, name: &ObjectRef) -> Vec<ObjectRef> {
        let mounted = self.mounts(name).map(|(config, _)| config);
        let of_pod = self.pod.iter().flat_map(|pod| pod.configs(&name.namespace));
        mounted
            .chain(variables::references(&self.env, &self.env_from, &name.namespace))
            .chain(of_pod)
            .collect()
    }

    /// With the container executor, each key of its ConfigMaps and then of its Secrets is a variable.
    pub(crate) fn mounts_as_variables(&self, name: &ObjectRef) -> Vec<EnvFromSource> {
        let mut sources = Vec::from_iter(self.mounts(name).map(|(config, _)| config));
        sources.sort_by_key(|config| &*config.resource == SECRETS);
        sources.iter().map(EnvFromSource::all_of).collect()
    }

    /// Always in the Function's own namespace, whatever the reference says.
    pub(crate) fn mounts(&self, name: &ObjectRef) -> impl Iterator<Item = (ObjectRef, &Mount)> {
        let secrets = self.secrets.iter().map(|mount| (SECRETS, mount));
        let mounts = secrets.chain(self.configmaps.iter().map(|mount| (CONFIG_MAPS, mount)));
        mounts.map(|(resource, mount)| (ObjectRef::new(resource, &name.namespace, &mount.name), mount))
    }
}

impl Mount {
    /// The folder for the files of `config`. `None` if that would lie outside the two roots.
    pub fn folder(&self, config: &ObjectRef) -> Option<String> {
        let root = if &*config.resource == SECRETS { "/secrets" } else { "/configs" };
        let path = match self.mount_path.as_str() {
            "" => return Some(format!("{root}/{}/{}", config.namespace, config.name)),
            absolute if absolute.starts_with('/') => absolute.to_owned(),
            relative => format!("{root}/{relative}"),
        };
        let segments: Vec<_> = path.split('/').filter(|segment| !["", "."].contains(segment)).collect();
        let is_beneath = matches!(segments[..], ["secrets" | "configs", _, ..]) && !segments.contains(&"..");
        (is_beneath && !path.contains('\0')).then(|| format!("/{}", segments.join("/")))
    }
}
