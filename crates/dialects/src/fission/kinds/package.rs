use hearth_model::{Digest, ObjectRef};
use serde::Deserialize;
use serde_json::Value;

use super::{ENVIRONMENTS, REFERENCE, Reference};
use crate::kubernetes::decode_base64;
use crate::shape::Shape::{Any, Object, Text};
use crate::shape::{Field, field, refused, warned};

pub const MAX_LITERAL_BYTES: usize = 256 << 10;

const NO_BUILDS: &str = "has no effect: hearth does not build packages";

pub(crate) const SPEC: &[Field] = &[
    field("environment", REFERENCE),
    field("source", Object(ARCHIVE)),
    field("deployment", Object(ARCHIVE)),
    warned("buildcmd", Text, NO_BUILDS),
    warned("configmaps", Any, NO_BUILDS),
];

const ARCHIVE: &[Field] = &[
    field("type", Text),
    field("literal", Text),
    field("url", Text),
    field("checksum", Object(&[field("type", Text), field("sum", Text)])),
    refused("oci", Any, "archives in OCI images are not supported; upload the code, or give it as a literal"),
];

/// A Package that can be deployed. It holds no code, so that many can be kept in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub(in crate::fission) environment: Reference,
    pub artifact: Digest,
    /// Whether the code is in the object itself, for [`literal_of`], and not an upload.
    pub is_literal: bool,
}

impl Package {
    pub fn environment(&self, name: &ObjectRef) -> ObjectRef {
        self.environment.resolve(ENVIRONMENTS, name)
    }
}

/// The code that a stored Package carries in itself.
pub fn literal_of(package: &Value) -> Option<Vec<u8>> {
    decode_base64(package["spec"]["deployment"]["literal"].as_str()?)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::fission) struct PackageSpec {
    pub environment: Reference,
    pub source: Archive,
    pub deployment: Archive,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Archive {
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

impl Archive {
    pub fn is_empty(&self) -> bool {
        self.literal.is_empty() && self.url.is_empty()
    }
}
