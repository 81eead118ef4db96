use std::collections::BTreeMap;

use serde::Deserialize;

use super::RETIRED;
use crate::shape::Shape::{Any, Flag, Text};
use crate::shape::{Field, field, warned};

pub(crate) const SPEC: &[Field] = &[
    field("function-name", Text),
    field("host-name", Text),
    field("path", Text),
    field("gateway", Text),
    field("tls", Flag),
    field("tls-secret", Text),
    field("basic-auth-secret", Text),
    field("cors-enable", Flag),
    warned("ingress-enabled", Any, RETIRED),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct TriggerSpec {
    pub function_name: String,
    pub host_name: String,
    pub path: String,
    pub gateway: String,
    pub tls: bool,
    pub tls_secret: String,
    pub basic_auth_secret: String,
    pub cors_enable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpTrigger {
    /// In the trigger's own namespace, as its Secrets are.
    pub function: String,
    /// `None` for any.
    pub host: Option<String>,
    /// It starts with a slash.
    pub path: String,
    pub gateway: String,
    pub tls: bool,
    pub tls_secret: Option<String>,
    pub basic_auth_secret: Option<String>,
    pub cors_enable: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}
