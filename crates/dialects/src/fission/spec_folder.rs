//! The two kinds that exist only in a spec folder, and are never sent to a server.

use hearth_model::Findings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::review::{Reading, Review};
use crate::shape::Shape::{Any, List, Text};
use crate::shape::{self, Field, field};

pub const DEPLOYMENT_CONFIG: &str = "DeploymentConfig";
pub const ARCHIVE_UPLOAD_SPEC: &str = "ArchiveUploadSpec";

/// The annotations by which an object belongs to a spec folder.
pub const NAME_ANNOTATION: &str = "fission-name";
pub const UID_ANNOTATION: &str = "fission-uid";

/// Goes before an [`ArchiveUploadSpec`]'s name, in a Package's `url`.
pub const ARCHIVE_SCHEME: &str = "archive://";

const COMMON: [Field; 3] = [field("apiVersion", Any), field("kind", Any), field("name", Text)];

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct DeploymentConfig {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ArchiveUploadSpec {
    pub name: String,
    pub rootdir: String,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

pub fn read_deployment_config(document: Value) -> (Option<DeploymentConfig>, Findings) {
    read(document, &[field("uid", Text)], |config: &DeploymentConfig, review| {
        if config.uid.is_empty() {
            review.refuse("uid", "is required: it tells this folder's objects from all others; use any UUID");
        }
    })
}

pub fn read_archive_upload_spec(document: Value) -> (Option<ArchiveUploadSpec>, Findings) {
    let fields = [field("rootdir", Text), field("include", List(&Text)), field("exclude", List(&Text))];
    read(document, &fields, |archive: &ArchiveUploadSpec, review| {
        if archive.name.is_empty() {
            review.refuse("name", "is required");
        }
        if archive.include.is_empty() {
            review.refuse("include", "is required; list the files, such as \"src/*\"");
        }
    })
}

/// There is no value if one has the wrong type.
fn read<T: DeserializeOwned>(
    mut document: Value,
    fields: &[Field],
    check: impl FnOnce(&T, &mut Review),
) -> (Option<T>, Findings) {
    let mut review = Review::new(Reading::SpecFolder);
    let well_typed = shape::conform_document(&mut document, &[&COMMON, fields].concat(), &mut review);
    let read = well_typed.then(|| review.read(document, "")).flatten();
    if let Some(read) = &read {
        check(read, &mut review);
    }
    (read, review.findings)
}
