use serde::Deserialize;

use crate::shape::Shape::{Object, Text};
use crate::shape::{Field, field, warned};

const BY_NAME: &str = "has no effect: the target is found by its apiVersion, kind and name";

pub(crate) const SPEC: &[Field] = &[
    field(
        "ref",
        Object(&[
            field("apiVersion", Text),
            field("kind", Text),
            field("name", Text),
            field("namespace", Text),
            warned("group", Text, BY_NAME),
            warned("address", Text, BY_NAME),
        ]),
    ),
    field("tls", Object(&[field("secretName", Text)])),
];

/// The object's name is the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct DomainMapping {
    #[serde(rename = "ref")]
    pub target: Reference,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    pub secret_name: String,
}
