//! For each kind, a table of all its fields, and a type that holds those that take effect.

pub(super) mod builder;
pub(super) mod canary;
pub(super) mod cluster;
pub(super) mod environment;
pub(super) mod event_trigger;
pub(super) mod function;
pub(super) mod package;
pub(super) mod pod;
pub(super) mod trigger;

pub use canary::Canary;
pub use environment::Environment;
pub use function::{Function, PAUSE_ANNOTATION};
use hearth_model::{KindInfo, ObjectRef};
pub use package::{MAX_LITERAL_BYTES, Package, literal_of};
use serde::{Deserialize, Serialize};
pub use trigger::HttpTrigger;

pub use crate::kubernetes::ImagePod;
use crate::shape::{Shape, field};

pub const GROUP: &str = "fission.io";

pub const ENVIRONMENTS: &str = "environments.fission.io";
pub const PACKAGES: &str = "packages.fission.io";
pub const FUNCTIONS: &str = "functions.fission.io";
pub const HTTP_TRIGGERS: &str = "httptriggers.fission.io";
pub const CANARY_CONFIGS: &str = "canaryconfigs.fission.io";

/// Each comes after the kinds that it refers to.
pub static KINDS: [KindInfo; 8] = [
    kind("Environment", "environments", &[]),
    kind("Package", "packages", &["pkg"]),
    kind("Function", "functions", &["fn"]),
    kind("HTTPTrigger", "httptriggers", &[]),
    kind("TimeTrigger", "timetriggers", &[]),
    kind("MessageQueueTrigger", "messagequeuetriggers", &[]),
    kind("KubernetesWatchTrigger", "kuberneteswatchtriggers", &[]),
    kind("CanaryConfig", "canaryconfigs", &[]),
];

const fn kind(kind: &'static str, plural: &'static str, short_names: &'static [&'static str]) -> KindInfo {
    KindInfo { group: GROUP, version: "v1", kind, plural, short_names, categories: &[] }
}

const REFERENCE: Shape = Shape::Object(&[field("name", Shape::Text), field("namespace", Shape::Text)]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reference {
    pub name: String,
    /// Empty for the namespace of the object that refers.
    pub namespace: String,
}

impl Reference {
    fn resolve(&self, resource: &str, from: &ObjectRef) -> ObjectRef {
        let namespace = if self.namespace.is_empty() { &*from.namespace } else { &self.namespace };
        ObjectRef::new(resource, namespace, &self.name)
    }
}
