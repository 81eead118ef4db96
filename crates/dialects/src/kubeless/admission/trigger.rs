use std::net::IpAddr;

use hearth_model::PathTemplate;
use serde_json::Value;

use super::trigger_annotations::Annotations;
use super::{check_function_name, secret_name};
use crate::kubeless::HttpTrigger;
use crate::kubeless::kinds::trigger::{SPEC, TriggerSpec};
use crate::kubernetes::cluster::Marks;
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

pub(super) fn check(object: &mut Value, review: &mut Review) -> Option<HttpTrigger> {
    refuse_stray_credentials(&object["spec"], review);
    let spec: TriggerSpec = review.read_spec(object, SPEC)?;
    check_function_name(&spec.function_name, review);
    if spec.tls && !spec.tls_secret.is_empty() {
        let message =
            "asks for a new certificate, and so cannot be combined with tls-secret; remove one of them";
        review.refuse("spec.tls", message);
    }
    let host = check_host(&spec.host_name, review);
    if spec.tls && host.is_none() && review.place.is_cluster() {
        review.warn("spec.tls", "gets no certificate unless host-name is a name such as example.com");
    }
    let mut annotations = Annotations::of(object);
    Some(HttpTrigger {
        host,
        path: check_path(&spec.path, review),
        methods: annotations.methods(review),
        rewrite: annotations.rewrite(&spec),
        guard: annotations.guard(&spec, review),
        cors: annotations.cors(&spec, review),
        annotations: annotations.rest(review),
        labels: Marks::of(object).labels,
        tls_secret: secret_name(spec.tls_secret, "spec.tls-secret", review),
        function: spec.function_name,
        gateway: spec.gateway,
        tls: spec.tls,
    })
}

/// Any other unknown field gets a warning, but without this one the route would be open to all.
fn refuse_stray_credentials(spec: &Value, review: &mut Review) {
    const KNOWN: &str = "basic-auth-secret";
    for key in spec.as_object().into_iter().flatten().map(|(key, _)| key) {
        let lower = key.to_ascii_lowercase();
        let is_close = lower.len() <= 2 * KNOWN.len() && strsim::osa_distance(&lower, KNOWN) <= 3;
        if lower != KNOWN && (is_close || lower.contains("auth")) {
            let message = format_args!("unknown field, which would leave the route open; use {KNOWN:?}");
            review.refuse(format_args!("spec.{key}"), message);
        }
    }
}

/// An Ingress cannot have an address as its host, so whoever wrote one meant any.
fn check_host(host: &str, review: &mut Review) -> Option<String> {
    let host = host.to_ascii_lowercase();
    if host.is_empty() || host.parse::<IpAddr>().is_ok() {
        return None;
    }
    if !is_dns_subdomain(&host) {
        review
            .refuse("spec.host-name", "must be a host such as example.com, with no scheme, port or wildcard");
    }
    Some(host)
}

fn check_path(path: &str, review: &mut Review) -> PathTemplate {
    let is_odd = |c: char| c.is_control() || c.is_whitespace() || "?#".contains(c);
    if path.contains(is_odd) || path.split('/').any(|segment| [".", ".."].contains(&segment)) {
        review.refuse("spec.path", "must be a path such as api/users, with no space, query or \"..\"");
    }
    if !path.contains('{') && path.contains(['*', '(']) {
        review
            .warn("spec.path", "is matched as it is written, not as a pattern; all below it matches anyway");
    }
    let template = PathTemplate::parse(&format!("/{}", path.trim_matches('/')));
    template.map_err(|why| review.refuse("spec.path", why)).unwrap_or_else(|()| PathTemplate::root())
}
