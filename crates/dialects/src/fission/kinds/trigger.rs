use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_model::{Cors, Destination, ObjectRef, PathMatch, PathRewrite};
use http::Method;
use serde::Deserialize;

use super::FUNCTIONS;
use super::cluster::Ingress;
use crate::access;
use crate::shape::Shape::{Any, Count, Flag, List, Map, Object, Text};
use crate::shape::{Field, field, warned, warned_locally};

const NO_INGRESS: &str =
    "has no effect: no Ingress is made, and the route is served on hearth's public listener";

pub(crate) const SPEC: &[Field] = &[
    field("functionref", Object(FUNCTION_REFERENCE)),
    field("relativeurl", Text),
    field("prefix", Text),
    field("keepPrefix", Flag),
    field("methods", List(&Text)),
    field("method", Text),
    field("host", Text),
    field("corsConfig", Object(CORS)),
    field("ingressconfig", Object(INGRESS)),
    warned_locally("createingress", Flag, NO_INGRESS),
    warned("routeConfig", Object(ROUTE), NO_INGRESS),
];

const CORS: &[Field] = &[
    field("allowOrigins", List(&Text)),
    field("allowMethods", List(&Text)),
    field("allowHeaders", List(&Text)),
    field("exposeHeaders", List(&Text)),
    field("allowCredentials", Flag),
    field("maxAge", Text),
];

pub(super) const FUNCTION_REFERENCE: &[Field] =
    &[field("type", Text), field("name", Text), field("functionweights", Map(&Count))];

const INGRESS: &[Field] = &[
    field("path", Text),
    field("host", Text),
    warned_locally("annotations", Map(&Text), NO_INGRESS),
    field("tls", Text),
];

const ROUTE: &[Field] = &[
    field("provider", Text),
    field("hostnames", List(&Text)),
    field("path", Text),
    field("annotations", Map(&Text)),
    field("tls", Any),
    field("gateway", Any),
];

/// An HTTPTrigger that can be routed.
#[derive(Clone, Debug, PartialEq)]
pub struct HttpTrigger {
    /// With their weights.
    pub(crate) functions: BTreeMap<String, u32>,
    pub(crate) is_weighted: bool,
    pub(crate) host: Option<String>,
    pub(crate) path: PathMatch,
    pub(crate) methods: Vec<Method>,
    pub(crate) rewrite: PathRewrite,
    pub(crate) cors: Option<Arc<Cors>>,
    pub(crate) ingress: Option<Ingress>,
    pub exposure: access::Exposure,
}

impl HttpTrigger {
    pub fn destinations(&self, name: &ObjectRef) -> Vec<Destination> {
        let target = |function| ObjectRef::new(FUNCTIONS, &name.namespace, function);
        self.functions
            .iter()
            .map(|(it, weight)| Destination { target: target(it), weight: *weight })
            .collect()
    }

    pub(crate) fn weight(&self, function: &str) -> u64 {
        self.functions.get(function).copied().unwrap_or_default().into()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TriggerSpec {
    pub functionref: FunctionReference,
    pub relativeurl: String,
    pub prefix: String,
    pub keep_prefix: bool,
    pub methods: Vec<String>,
    pub method: String,
    pub host: String,
    pub createingress: bool,
    pub ingressconfig: Exposure,
    pub route_config: Exposure,
    pub cors_config: Option<CorsConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CorsConfig {
    pub allow_origins: Vec<String>,
    pub allow_methods: Vec<String>,
    pub allow_headers: Vec<String>,
    pub expose_headers: Vec<String>,
    pub allow_credentials: bool,
    pub max_age: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct FunctionReference {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub functionweights: BTreeMap<String, u64>,
}

/// How upstream would expose the route outside the cluster.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Exposure {
    pub path: String,
    pub host: String,
    pub annotations: BTreeMap<String, String>,
    pub tls: serde_json::Value,
}

impl Exposure {
    /// The one with the certificate.
    pub fn secret(&self) -> Option<&str> {
        self.tls.as_str().filter(|secret| !secret.is_empty())
    }
}
