use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_model::{Cors, Destination, Methods, ObjectRef, PathRewrite, PathTemplate};
use http::Method;
use serde::Deserialize;

use super::{FUNCTIONS, RETIRED};
use crate::access::{Exposure, Rules};
use crate::shape::Shape::{Any, Flag, Text};
use crate::shape::{Field, field, warned};

pub const METHODS_ANNOTATION: &str = "hearth/methods";
pub(crate) const METHODS: [Method; 8] = [
    Method::GET,
    Method::HEAD,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
    Method::OPTIONS,
    Method::TRACE,
];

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

#[derive(Clone, Debug, PartialEq)]
pub struct HttpTrigger {
    /// In the trigger's own namespace, as its Secrets are.
    pub function: String,
    /// `None` for any.
    pub host: Option<String>,
    pub path: PathTemplate,
    pub(crate) methods: Methods,
    pub(crate) rewrite: PathRewrite,
    pub(crate) exposure: Exposure,
    pub(crate) cors: Option<Arc<Cors>>,
    /// From here on they are for its Ingress.
    pub(crate) gateway: String,
    pub(crate) tls: bool,
    pub(crate) tls_secret: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
}

impl HttpTrigger {
    pub fn rules(&self) -> &Rules {
        &self.exposure.rules
    }

    /// `name` is the trigger's own.
    pub fn destination(&self, name: &ObjectRef) -> Destination {
        Destination { target: ObjectRef::new(FUNCTIONS, &name.namespace, &self.function), weight: 1 }
    }
}
