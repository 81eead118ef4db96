use hearth_model::{Digest, ObjectRef};
use serde::Deserialize;
use serde_json::{Value, json};

use super::function::{MOUNTS, Mount};
use super::{ENVIRONMENTS, REFERENCE, Reference};
use crate::Archive;
use crate::fission::names::built_archive_url;
use crate::kubernetes::{CONFIG_MAPS, decode_base64};
use crate::shape::Shape::{Any, Object, Text};
use crate::shape::{Field, field, refused};

pub const MAX_LITERAL_BYTES: usize = 256 << 10;

pub(crate) const SPEC: &[Field] = &[
    field("environment", REFERENCE),
    field("source", Object(ARCHIVE)),
    field("deployment", Object(ARCHIVE)),
    field("buildcmd", Text),
    field("configmaps", MOUNTS),
];

const ARCHIVE: &[Field] = &[
    field("type", Text),
    field("literal", Text),
    field("url", Text),
    field("checksum", Object(&[field("type", Text), field("sum", Text)])),
    refused("oci", Any, "archives in OCI images are not supported; upload the code, or give it as a literal"),
];

/// A Package with at least one archive. It holds no code, so that many can be kept in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub(in crate::fission) environment: Reference,
    pub source: Option<Archive>,
    pub deployment: Option<Archive>,
    /// The key of the build that made `deployment`. `None` if the user gave it.
    pub built_by: Option<Digest>,
    pub(crate) buildcmd: String,
    pub(crate) configmaps: Vec<Mount>,
}

impl Package {
    pub fn environment(&self, name: &ObjectRef) -> ObjectRef {
        self.environment.resolve(ENVIRONMENTS, name)
    }

    /// The deployment, unless it is the result of a build.
    pub fn given_deployment(&self) -> Option<&Archive> {
        self.deployment.as_ref().filter(|_| self.built_by.is_none())
    }

    /// Always in the Package's own namespace, whatever the reference says.
    pub(crate) fn mounts(&self, name: &ObjectRef) -> impl Iterator<Item = (ObjectRef, &Mount)> {
        self.configmaps.iter().map(|mount| (ObjectRef::new(CONFIG_MAPS, &name.namespace, &mount.name), mount))
    }
}

/// The code with this digest that a stored Package carries in itself.
pub fn literal_of(package: &Value, digest: Digest) -> Option<Vec<u8>> {
    let literal = |field: &str| decode_base64(package["spec"][field]["literal"].as_str()?);
    ["deployment", "source"].into_iter().filter_map(literal).find(|code| Digest::of(code) == digest)
}

/// The merge patch that makes a build's result a Package's deployment.
pub fn deployment_patch(artifact: Digest, build: Digest) -> Value {
    let (url, checksum) = (built_archive_url(artifact, build), json!({"type": "sha256", "sum": artifact}));
    json!({"spec": {"deployment": {"type": "url", "url": url, "checksum": checksum, "literal": null}}})
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::fission) struct PackageSpec {
    pub environment: Reference,
    pub source: ArchiveSpec,
    pub deployment: ArchiveSpec,
    pub buildcmd: String,
    pub configmaps: Vec<Mount>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ArchiveSpec {
    #[serde(rename = "type")]
    pub kind: String,
    pub literal: String,
    pub url: String,
    pub checksum: Checksum,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Checksum {
    #[serde(rename = "type")]
    pub kind: String,
    pub sum: String,
}

impl ArchiveSpec {
    pub fn is_empty(&self) -> bool {
        self.literal.is_empty() && self.url.is_empty()
    }
}
