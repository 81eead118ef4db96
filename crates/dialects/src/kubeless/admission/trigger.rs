use std::net::IpAddr;

use hearth_model::{PathRewrite, PathTemplate};
use serde_json::Value;

use super::trigger_annotations::{Annotations, BEHIND_PROXY, may_restrict};
use super::{check_function_name, metadata, secret_name};
use crate::access::{self, CertificateSource, Exposure, Tls};
use crate::kubeless::HttpTrigger;
use crate::kubeless::kinds::trigger::{METHODS_ANNOTATION, SPEC, TriggerSpec};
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
    let rewrite = annotations.rewrite(&spec);
    warn_of_parameters(&spec.path, &rewrite, review);
    let tls_secret = secret_name(spec.tls_secret.clone(), "spec.tls-secret", review);
    let exposure = check_access(object, &spec, host.is_some(), &mut annotations, review);
    Some(HttpTrigger {
        host,
        path: check_path(&spec.path, review),
        methods: annotations.methods(review),
        rewrite,
        cors: annotations.cors(&spec, review),
        annotations: annotations.rest(review),
        labels: Marks::of(object).labels,
        tls_secret,
        function: spec.function_name,
        gateway: spec.gateway,
        tls: spec.tls || exposure.rules.wants_acme,
        exposure,
    })
}

fn check_access(
    object: &Value,
    spec: &TriggerSpec,
    has_host: bool,
    annotations: &mut Annotations,
    review: &mut Review,
) -> Exposure {
    let mut rules = access::check(object, &[METHODS_ANNOTATION, BEHIND_PROXY], review);
    if let Some(basic) = annotations.guard(spec, review) {
        rules.set_basic(basic, "spec.basic-auth-secret or auth-secret", review);
    }
    let has_secret = !spec.tls_secret.is_empty();
    let public = [("spec.host-name", has_host), ("spec.tls", spec.tls), ("spec.tls-secret", has_secret)];
    rules.check_private_trigger(&public, review);
    let source = if has_secret {
        rules.refuse_acme_beside("spec.tls-secret", review);
        CertificateSource::Secret(spec.tls_secret.clone())
    } else if spec.tls {
        CertificateSource::Acme(Some(format!("{}-tls", metadata(object, "name"))))
    } else if rules.wants_acme {
        CertificateSource::Acme(None)
    } else {
        CertificateSource::Unnamed
    };
    // ingress-nginx redirects wherever it has a certificate.
    let redirects = annotations.redirects(review).or((spec.gateway == "nginx").then_some(true));
    Exposure { rules, referent: None, tls: Tls { source, redirects, ..Tls::default() } }
}

/// Any other unknown field gets a warning, but without this one the route would be open to all.
fn refuse_stray_credentials(spec: &Value, review: &mut Review) {
    const KNOWN: &str = "basic-auth-secret";
    for (key, value) in spec.as_object().into_iter().flatten() {
        let lower = key.to_ascii_lowercase();
        let is_close = lower.len() <= 2 * KNOWN.len() && strsim::osa_distance(&lower, KNOWN) <= 3;
        if lower != KNOWN && (is_close || lower.contains("auth") || holds_restriction(key, value)) {
            let message = format_args!("unknown field, which would leave the route open; use {KNOWN:?}");
            review.refuse(format_args!("spec.{key}"), message);
        }
    }
}

/// Whether `key`, or one at any depth of its value, is meant to keep callers out, however it is spelt.
pub fn holds_restriction(key: &str, value: &Value) -> bool {
    const PASSWORD_KEYS: [&str; 2] = ["basicauthsecret", "basicauthsecretname"];
    let letters = key.to_ascii_lowercase().replace(['-', '_'], "");
    let is_close =
        |known: &&str| letters.len() <= 2 * known.len() && strsim::osa_distance(&letters, known) <= 3;
    // One in capitals is a variable, such as BASIC_AUTH_SECRET.
    let is_password = key.contains(char::is_lowercase)
        && (letters.starts_with("basicauth") || PASSWORD_KEYS.iter().any(is_close));
    let is_rule = access::NAMES.contains(&key);
    let restricts = is_password || is_rule || may_restrict(key) || ["authorizer", "private"].contains(&key);
    match value {
        Value::Null | Value::Bool(false) => false,
        _ if restricts => true,
        Value::Object(fields) => fields.iter().any(|(key, value)| holds_restriction(key, value)),
        Value::Array(items) => items.iter().any(|item| holds_restriction("", item)),
        _ => false,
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
    if outside_braces(path).contains(['*', '(', '[', '^']) {
        review
            .warn("spec.path", "is matched as it is written, not as a pattern; all below it matches anyway");
    }
    let template = PathTemplate::parse(&format!("/{}", path.trim_matches('/')));
    template.map_err(|why| review.refuse("spec.path", why)).unwrap_or_else(|()| PathTemplate::root())
}

fn warn_of_parameters(path: &str, rewrite: &PathRewrite, review: &mut Review) {
    if outside_braces(path).split('/').any(|segment| segment.starts_with([':', '<'])) {
        let message = "is matched as it is written; write a parameter as {name}, or end the path before it, \
                       since all below it matches anyway";
        review.warn("spec.path", message);
    }
    if path.contains('{') && !matches!(rewrite, PathRewrite::Keep) {
        let message = "has a parameter that the function cannot read, since the path is rewritten; pass the value \
                       in the query, or use a gateway (provider.ingress.class in a serverless.yml) other than \
                       nginx and no annotation that rewrites";
        review.warn("spec.path", message);
    }
}

/// The path less what its parameters hold.
fn outside_braces(path: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |c: &char| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    };
    path.chars().filter(is_outside).collect()
}
