use std::fmt;
use std::sync::{Arc, LazyLock};

use hearth_model::{Limits, ObjectRef, Runtime};
use serde::{Deserialize, Serialize};

use super::autoscaler::{AUTOSCALER, Scaling};
use super::deployment::{ClusterPod, FOR_IMAGE, FOR_WORKER};
use super::service::{SERVICE, Service};
use super::source::Source;
use crate::kubeless::{Export, Runner};
use crate::kubernetes::containers::Container;
use crate::kubernetes::variables::EnvVar;
use crate::kubernetes::{ImagePod, SECRETS};
use crate::shape::Shape::{Any, Text};
use crate::shape::{Field, amended, field, warned};

/// Where a function finds its code and what was installed for it.
pub const CODE_FOLDER: &str = "/kubeless";
/// Seconds after its last request at which an instance is stopped.
pub(crate) const IDLE_ANNOTATION: &str = "hearth/idle-timeout";
pub(crate) const DEFAULT_TIMEOUT_SECONDS: u64 = 180;

const OWN_TRIGGER: &str = "has no effect: Kubeless has retired it, and a trigger is an object of its own";

/// Of a Function that a worker runs on one machine.
pub(crate) const SPEC: &[Field] = &[
    field("runtime", Text),
    field("handler", Text),
    field("function", Text),
    field("function-content-type", Text),
    field("checksum", Text),
    field("deps", Text),
    field("timeout", Text),
    field("deployment", FOR_WORKER),
    field("service", SERVICE),
    field("horizontalPodAutoscaler", AUTOSCALER),
    warned("type", Any, OWN_TRIGGER),
    warned("topic", Any, OWN_TRIGGER),
    warned("schedule", Any, OWN_TRIGGER),
];

/// Of one that runs in a pod.
pub(crate) const SPEC_WITH_IMAGES: &[Field] = amended!(SPEC, &[field("deployment", FOR_IMAGE)]);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct FunctionSpec {
    pub runtime: String,
    pub handler: String,
    pub function: String,
    pub function_content_type: String,
    pub checksum: String,
    pub deps: String,
    pub timeout: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// `None` where its own image runs.
    pub source: Option<Source>,
    pub setup: Arc<Setup>,
    /// With `enable-build-step`.
    pub export: Option<Box<Export>>,
}

/// All of a Function but its code, with what it takes from the settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    /// ID and version, such as `nodejs14`, even if the Function has an alias.
    pub runtime: String,
    /// Empty only where its own image runs.
    pub handler: Handler,
    pub runner: Runner,
    pub timeout_seconds: u64,
    pub service: Service,
    /// Its first container is the main one, whose variables are the user's alone.
    pub pod: ImagePod,
    pub(crate) scaling: Scaling,
    pub(crate) idle_seconds: Option<u64>,
    /// As it was written, for `FUNC_MEMORY_LIMIT`.
    pub(crate) memory_limit: String,
    pub(crate) build_limits: Limits,
    pub(crate) on_cluster: Option<ClusterPod>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handler {
    /// A path in the code, less the file's suffix.
    pub module: String,
    pub function: String,
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.module, self.function)
    }
}

impl Setup {
    /// The worker that runs it, if one does.
    pub fn worker(&self) -> Option<&Runtime> {
        self.runner.as_worker().map(|worker| &worker.runtime)
    }

    /// `None` where a worker runs it.
    pub fn image_pod(&self) -> Option<&ImagePod> {
        self.worker().is_none().then_some(&self.pod)
    }

    /// The Secrets, ConfigMaps and claims that building and running it need.
    pub fn configs(&self, name: &ObjectRef) -> Vec<ObjectRef> {
        let namespace = &*name.namespace;
        match &self.runner {
            Runner::Worker(worker) => worker.configs(self.main(), namespace),
            Runner::Phases(phases) => {
                let secrets =
                    phases.installation.iter().chain(&phases.compilation).flat_map(|it| &it.secrets);
                let secrets = secrets.map(|secret| ObjectRef::new(SECRETS, namespace, secret));
                self.pod.configs(namespace).into_iter().chain(secrets).collect()
            }
            Runner::Image => self.pod.configs(namespace),
        }
    }

    pub(crate) fn main(&self) -> &Container {
        static NONE: LazyLock<Container> = LazyLock::new(Container::default);
        self.pod.containers.first().unwrap_or(&NONE)
    }

    pub(crate) fn own_variables(&self) -> &[EnvVar] {
        &self.main().env
    }

    /// Those that follow the user's in the main container.
    pub(crate) fn added_variables(&self) -> Vec<EnvVar> {
        let mut added = Vec::new();
        if self.handler != Handler::default() {
            added.extend([
                EnvVar::literal("FUNC_HANDLER", &self.handler.function),
                EnvVar::literal("MOD_NAME", &self.handler.module),
                EnvVar::literal("FUNC_TIMEOUT", &self.timeout_seconds.to_string()),
                EnvVar::literal("FUNC_RUNTIME", &self.runtime),
                EnvVar::literal("FUNC_MEMORY_LIMIT", &self.memory_limit),
            ]);
        }
        added.push(EnvVar::literal("FUNC_PORT", &self.service.target_port.to_string()));
        added.push(EnvVar::literal("KUBELESS_INSTALL_VOLUME", CODE_FOLDER));
        if let Runner::Phases(phases) = &self.runner {
            added.extend(phases.runtime.variables());
        }
        added
    }
}
