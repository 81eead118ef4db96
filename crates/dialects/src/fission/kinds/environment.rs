use hearth_model::{Language, ObjectRef, Runtime};
use serde::{Deserialize, Serialize};

use super::builder::{BUILDER, BuilderSpec};
use super::cluster::EnvironmentPods;

use crate::fission::images::{Unsupported, choose_runtime};
use crate::kubernetes::image_pod::{self as own, ImagePod};
use crate::kubernetes::pod::{CONTAINER, Container, POD_SPEC, PodSpec};
use crate::kubernetes::resources::{RESOURCES, Resources};
use crate::kubernetes::volumes::Mounted;
use crate::shape::Shape::{Count, Flag, Object, Text};
use crate::shape::{Field, amended, field, warned};
use crate::status::{Reason, Verdict};

const RETIRED: &str = "has no effect: Fission has retired it";

pub(crate) const SPEC: &[Field] = &[
    field("version", Count),
    field("runtime", Object(RUNTIME)),
    field("poolsize", Count),
    field("resources", RESOURCES),
    field("keeparchive", Flag),
    field("allowedFunctionsPerContainer", Text),
    field("allowAccessToExternalNetwork", Flag),
    field("builder", BUILDER),
    warned(
        "imagepullsecret",
        Text,
        "has no effect: no image is pulled where hearth's own worker runs the functions",
    ),
    warned(
        "terminationGracePeriod",
        Count,
        "has no effect where hearth's own worker runs the functions: that stops once its last request has ended",
    ),
];

const RUNTIME: &[Field] = &[
    field("image", Text),
    field("container", CONTAINER),
    field("podspec", POD_SPEC),
    warned("loadendpointport", Count, RETIRED),
    warned("loadendpointpath", Text, RETIRED),
    warned("functionendpointport", Count, RETIRED),
];

const OVERLAYS: &[Field] = &[field("container", own::CONTAINER), field("podspec", own::POD_SPEC)];

/// Of an Environment whose images are run.
pub(crate) const SPEC_WITH_IMAGES: &[Field] = amended!(
    SPEC,
    &[
        field("runtime", Object(amended!(RUNTIME, OVERLAYS))),
        field("builder", Object(amended!(BUILDER.fields(), OVERLAYS))),
        field("imagepullsecret", Text),
        field("terminationGracePeriod", Count),
    ],
);

pub(crate) const DEFAULT_POOL_SIZE: u64 = 3;
pub(crate) const MAX_POOL_SIZE: u64 = 256;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub(crate) spec: EnvironmentSpec,
    pub(crate) runtime_annotation: Option<String>,
    /// Where no worker stands in for the images. `spec` then keeps only the main containers' overlays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_pod: Option<ImagePod>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builder_pod: Option<ImagePod>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pods: Option<EnvironmentPods>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct EnvironmentSpec {
    pub version: u64,
    pub runtime: RuntimeSpec,
    pub poolsize: u64,
    pub resources: Resources,
    pub keeparchive: bool,
    #[serde(rename = "allowedFunctionsPerContainer")]
    pub allowed_functions_per_container: String,
    pub builder: BuilderSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RuntimeSpec {
    pub image: String,
    pub container: Container,
    pub podspec: PodSpec,
}

impl Environment {
    pub fn unpacks_archives(&self) -> bool {
        !self.spec.keeparchive
    }

    /// The Secrets and ConfigMaps that its variables and volumes are read from.
    pub fn configs(&self, name: &ObjectRef) -> Vec<ObjectRef> {
        match &self.runtime_pod {
            Some(pod) => pod.configs(&name.namespace),
            None => self.spec.runtime.podspec.configs_of(self.containers(), &name.namespace),
        }
    }

    /// The same for its builds.
    pub(crate) fn builder_configs(&self, namespace: &str) -> Vec<ObjectRef> {
        match &self.builder_pod {
            Some(pod) => pod.configs(namespace),
            None => self.spec.builder.configs(namespace),
        }
    }

    pub(crate) fn mounts(&self) -> Vec<Mounted<'_>> {
        self.spec.runtime.podspec.mounts_of(self.containers())
    }

    /// Fission gives such an Environment one pod, which is never reaped and takes any number of requests.
    pub(crate) fn keeps_one_instance(&self) -> bool {
        ["infinite", "multiple"].contains(&self.spec.allowed_functions_per_container.as_str())
    }

    /// The overlays on the runtime container, weakest first.
    pub(crate) fn containers(&self) -> impl Iterator<Item = &Container> + Clone {
        std::iter::once(&self.spec.runtime.container).chain(&self.spec.runtime.podspec.containers)
    }

    pub(crate) fn image(&self) -> &str {
        let overlaid = self.containers().map(|container| &container.image).filter(|image| !image.is_empty());
        overlaid.last().unwrap_or(&self.spec.runtime.image)
    }

    /// The worker that runs its functions, or why there is none. Not for one with a `runtime_pod`.
    pub fn runtime(&self, languages: &[Language]) -> Result<Runtime, Verdict> {
        choose_runtime(self.image(), self.runtime_annotation.as_deref(), languages).map_err(
            |(Unsupported::Annotation(why) | Unsupported::Image(why))| {
                Verdict::new(Reason::RuntimeUnavailable, why)
            },
        )
    }
}
