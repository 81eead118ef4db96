//! The ClusterDomainClaim, by which an operator gives a host to a namespace. It has no namespace itself.

use hearth_model::{Findings, KindInfo};
use serde_json::Value;

use super::wording::invalid;
use crate::Place;
use crate::columns::{Column, copied};
use crate::kubernetes::is_dns_label;
use crate::review::Review;
use crate::shape::Shape::Text;
use crate::shape::{self, Field, field, schema};

/// As in an `ObjectRef`.
pub const DOMAIN_CLAIMS: &str = "clusterdomainclaims.networking.internal.knative.dev";

pub const KIND: KindInfo = KindInfo {
    group: "networking.internal.knative.dev",
    version: "v1alpha1",
    kind: "ClusterDomainClaim",
    plural: "clusterdomainclaims",
    short_names: &["cdc"],
    categories: &["knative-internal", "networking"],
};

pub const HOLDER: Column = copied!("Namespace", ".spec.namespace");

const SPEC: &[Field] = &[field("namespace", Text)];

const GLOSSARY: schema::Glossary = &[
    ("ClusterDomainClaim", "Gives the host that is its name to the DomainMappings of one namespace."),
    ("spec", "Who may map the host."),
    ("spec.namespace", "The only namespace whose DomainMapping for this host is served."),
    ("status", "Has no fields. The DomainMapping says whether the host is served."),
];

pub fn schema() -> Value {
    schema::of_kind(KIND.kind, SPEC, &[], &[GLOSSARY], &Place::Machine)
}

pub fn admit(object: &mut Value) -> Findings {
    let mut review = Review::default();
    if shape::conform_object(object, SPEC, &mut review) {
        let namespace = object["spec"]["namespace"].as_str().unwrap_or_default();
        if !is_dns_label(namespace) {
            review.refuse("spec.namespace", invalid(namespace, "name the namespace that may use this host"));
        }
    }
    review.findings
}
