//! For each kind, a table of all its fields, and a type that holds what an object of it declares.

pub(super) mod domain_mapping;
pub(super) mod revision;
pub(super) mod route;

use hearth_model::KindInfo;

use super::{DomainMapping, Revision, Routing};
use crate::shape::Field;

pub const GROUP: &str = "serving.knative.dev";

/// As in an `ObjectRef`.
pub const SERVICES: &str = "services.serving.knative.dev";
pub const CONFIGURATIONS: &str = "configurations.serving.knative.dev";
pub const REVISIONS: &str = "revisions.serving.knative.dev";
pub const ROUTES: &str = "routes.serving.knative.dev";
pub const DOMAIN_MAPPINGS: &str = "domainmappings.serving.knative.dev";

/// Each comes after the kinds that it refers to, and after its owner's.
pub static KINDS: [KindInfo; 5] = [
    kind("v1", "Service", "services", &["kservice", "ksvc"]),
    kind("v1", "Configuration", "configurations", &["config", "cfg"]),
    kind("v1", "Revision", "revisions", &["rev"]),
    kind("v1", "Route", "routes", &["rt"]),
    kind("v1beta1", "DomainMapping", "domainmappings", &["dm"]),
];

const fn kind(
    version: &'static str,
    kind: &'static str,
    plural: &'static str,
    short_names: &'static [&'static str],
) -> KindInfo {
    KindInfo { group: GROUP, version, kind, plural, short_names, categories: &["all", "knative", "serving"] }
}

pub(super) fn spec_fields(kind: &str) -> &'static [Field] {
    match kind {
        "Service" => &[revision::TEMPLATE, route::TRAFFIC],
        "Configuration" => &[revision::TEMPLATE],
        "Revision" => revision::SPEC,
        "Route" => &[route::TRAFFIC],
        _ => domain_mapping::SPEC,
    }
}

/// What a valid object asks for, with every default applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Declared {
    Service { template: Revision, routing: Routing },
    Configuration { template: Revision },
    Revision(Revision),
    Route(Routing),
    DomainMapping(DomainMapping),
}
