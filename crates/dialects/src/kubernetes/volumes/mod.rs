//! A pod's `volumes` and a container's `volumeMounts`: those that need no storage outside an instance.

mod check;
mod resolve;

pub(crate) use check::{USUAL_MODE, check_mount, check_volume, is_relative};
use hearth_model::ObjectRef;
pub(crate) use resolve::{files, lower};
use serde::{Deserialize, Serialize};

use super::{CONFIG_MAPS, SECRETS};
use crate::shape::Shape::{Any, Count, Flag, List, Object, Text};
use crate::shape::{Shape, field, refused_locally, warned_locally};

const OTHER_SOURCE: &str =
    "is not supported; a volume can be a secret, a configMap, projected or an emptyDir";
pub(crate) const NO_HOST_FILES: &str = "is not allowed: instances may not see the host's files; remove it";

const ITEMS: Shape = List(&Object(&[field("key", Text), field("path", Text), field("mode", Count)]));
pub(crate) const PROJECTION: Shape =
    Object(&[field("name", Text), field("items", ITEMS), field("optional", Flag)]);

pub(crate) const SECRET_SOURCE: Shape = Object(&[
    field("secretName", Text),
    field("items", ITEMS),
    field("optional", Flag),
    field("defaultMode", Count),
]);
pub(crate) const CONFIG_MAP_SOURCE: Shape = Object(&[
    field("name", Text),
    field("items", ITEMS),
    field("optional", Flag),
    field("defaultMode", Count),
]);

const PROJECTED_SOURCE: Shape = Object(&[
    field("secret", PROJECTION),
    field("configMap", PROJECTION),
    refused_locally(
        "downwardAPI",
        Any,
        "is not supported; an instance's name and namespace are in /etc/podinfo",
    ),
    refused_locally("serviceAccountToken", Any, "is not supported: instances get no Kubernetes API token"),
    refused_locally("clusterTrustBundle", Any, OTHER_SOURCE),
    refused_locally("podCertificate", Any, OTHER_SOURCE),
]);

pub(crate) const VOLUMES: Shape = List(&Object(&[
    field("name", Text),
    field("secret", SECRET_SOURCE),
    field("configMap", CONFIG_MAP_SOURCE),
    field("projected", Object(&[field("sources", List(&PROJECTED_SOURCE)), field("defaultMode", Count)])),
    field(
        "emptyDir",
        Object(&[
            field("medium", Text),
            warned_locally("sizeLimit", Any, "has no effect: it shares the 512 MiB of the instance's /tmp"),
        ]),
    ),
    refused_locally("hostPath", Any, NO_HOST_FILES),
    refused_locally("persistentVolumeClaim", Any, OTHER_SOURCE),
    refused_locally("downwardAPI", Any, OTHER_SOURCE),
    refused_locally("ephemeral", Any, OTHER_SOURCE),
    refused_locally("csi", Any, OTHER_SOURCE),
    refused_locally("nfs", Any, OTHER_SOURCE),
    refused_locally("image", Any, OTHER_SOURCE),
]));

pub(crate) const VOLUME_MOUNTS: Shape = List(&Object(&[
    field("name", Text),
    field("mountPath", Text),
    field("subPath", Text),
    field("readOnly", Flag),
    field("recursiveReadOnly", Text),
    refused_locally("subPathExpr", Text, "is not supported; use subPath"),
    warned_locally("mountPropagation", Text, "has no effect: nothing is ever mounted inside a volume"),
]));

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    name: String,
    secret: Option<Projection>,
    config_map: Option<Projection>,
    projected: Option<Projected>,
    empty_dir: Option<EmptyDir>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct EmptyDir {}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Projected {
    sources: Vec<ProjectedSource>,
    default_mode: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProjectedSource {
    secret: Option<Projection>,
    config_map: Option<Projection>,
}

/// Keys of one Secret or ConfigMap as files: those in `items`, or else all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Projection {
    #[serde(alias = "secretName")]
    name: String,
    items: Vec<Item>,
    optional: bool,
    default_mode: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Item {
    key: String,
    path: String,
    mode: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeMount {
    pub name: String,
    pub mount_path: String,
    pub sub_path: String,
    pub read_only: bool,
}

/// A mount, and the volume that it names.
pub(crate) type Mounted<'a> = (&'a VolumeMount, &'a Volume);

impl Volume {
    fn projections(&self) -> impl Iterator<Item = (&'static str, &Projection)> {
        let sources = self.projected.iter().flat_map(|projected| &projected.sources);
        let pairs = sources.map(|source| (&source.secret, &source.config_map));
        [(&self.secret, &self.config_map)].into_iter().chain(pairs).flat_map(|(secret, config_map)| {
            secret.iter().map(|it| (SECRETS, it)).chain(config_map.iter().map(|it| (CONFIG_MAPS, it)))
        })
    }

    /// The Secrets and ConfigMaps that its files are read from.
    pub fn references(&self, namespace: &str) -> Vec<ObjectRef> {
        self.projections().map(|(resource, it)| it.source(resource, namespace)).collect()
    }
}

impl VolumeMount {
    pub fn with<'a>(&'a self, volumes: &'a [Volume]) -> Option<Mounted<'a>> {
        Some((self, volumes.iter().find(|volume| volume.name == self.name)?))
    }

    pub fn path(&self) -> String {
        format!("/{}", tidy(&self.mount_path))
    }
}

/// Without empty and `.` segments, and so with no `/` at either end.
pub(crate) fn tidy(path: &str) -> String {
    path.split('/').filter(|segment| !["", "."].contains(segment)).collect::<Vec<_>>().join("/")
}
