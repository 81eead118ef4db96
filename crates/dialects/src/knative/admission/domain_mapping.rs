use serde_json::Value;

use super::text;
use crate::knative::wording::{DISALLOWED, MISSING, invalid};
use crate::knative::{DomainMapping, Settings};
use crate::kubernetes::{is_dns_label, is_dns_subdomain};
use crate::review::Review;

pub(super) fn check(object: &Value, settings: &Settings, review: &mut Review) -> Option<DomainMapping> {
    let (host, cluster_domain) = (text(object, "name"), &settings.cluster_domain);
    if !text(object, "generateName").is_empty() {
        review.refuse("metadata.generateName", format_args!("{DISALLOWED}; the name is the host"));
    } else if !host.contains('.') || !host.split('.').all(is_dns_label) {
        review.refuse("metadata.name", invalid(host, "the name is the host, such as shop.example.com"));
    } else if format!(".{host}").ends_with(&format!(".{cluster_domain}")) {
        review.refuse("metadata.name", invalid(host, format_args!("use a host outside {cluster_domain}")));
    }

    let mapping: DomainMapping = review.read(object["spec"].clone(), "spec")?;
    let target = &mapping.target;
    for (field, value) in
        [("apiVersion", &target.api_version), ("kind", &target.kind), ("name", &target.name)]
    {
        if value.is_empty() {
            review.refuse(format_args!("spec.ref.{field}"), MISSING);
        }
    }
    if target.namespace != text(object, "namespace") {
        review.refuse("spec.ref.namespace", "mismatched namespaces; a DomainMapping lives beside its target");
    }
    if let Some(tls) = mapping.tls.as_ref().filter(|tls| !is_dns_subdomain(&tls.secret_name)) {
        review.refuse("spec.tls.secretName", invalid(&tls.secret_name, "name a Secret"));
    }
    Some(mapping)
}
