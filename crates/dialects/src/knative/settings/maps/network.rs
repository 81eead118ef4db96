//! `config-network` and `config-domain`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

use super::keys::{Keys, at_least, boolean, one_of};
use crate::knative::wording::{invalid, invalid_key};
use crate::knative::{Domain, NameTemplate, Settings};
use crate::kubernetes::is_dns_subdomain;

const NO_ORDERS: &str = "hearth orders no certificates on a cluster; name a Secret in a DomainMapping";
const ONE_EACH: &str = "hearth orders one certificate for each host, by ACME";
const ONE_MACHINE: &str = "requests between hearth's parts never leave this machine";
const PLAIN_INSIDE: &str = "requests reach pods in plain HTTP; use a mesh or an encrypting network";

pub(super) fn read(keys: &mut Keys, settings: &mut Settings) {
    let sample = [("Name", "name"), ("Namespace", "space"), ("Domain", "example.com")];
    keys.set("domain-template", &mut settings.domain_template, |text| host_template(text, &sample));
    let sample = [("Name", "name"), ("Tag", "tag")];
    keys.set("tag-template", &mut settings.tag_template, |text| host_template(text, &sample));
    let seconds = |text: &str| at_least(0)(text).map(Duration::from_secs);
    keys.set("rollout-duration", &mut settings.rollout_duration, seconds);
    keys.set("autocreate-cluster-domain-claims", &mut settings.autocreate_cluster_domain_claims, boolean);
    let scheme = |text: &str| one_of(&[("http", "http"), ("https", "https")])(text).map(str::to_owned);
    keys.set("default-external-scheme", &mut settings.default_external_scheme, scheme);
    read_encryption(keys, settings);
    keys.pass_over(&["ingress-class", "ingress.class"], "hearth's own gateway serves every Route");
    keys.pass_over(&["enable-mesh-pod-addressability", "mesh-compatibility-mode"], "there is no mesh");
}

fn read_encryption(keys: &mut Keys, settings: &mut Settings) {
    let is_on =
        one_of(&[("enabled", true), ("true", true), ("disabled", false), ("false", false), ("", false)]);
    let is_cluster = settings.place.is_cluster();
    for key in ["external-domain-tls", "auto-tls", "autoTLS"] {
        match keys.read(key, &is_on) {
            Some(true) if is_cluster => keys.warn(key, NO_ORDERS),
            Some(true) => settings.external_domain_tls = true,
            _ => {}
        }
    }
    for key in ["cluster-local-domain-tls", "system-internal-tls", "internal-encryption"] {
        if keys.read(key, &is_on) == Some(true) {
            keys.warn(key, if is_cluster { PLAIN_INSIDE } else { ONE_MACHINE });
        }
    }
    // `disabled` is refused: to go on serving plain HTTP would open what was meant to be closed.
    let redirects = one_of(&[("enabled", false), ("redirected", true), ("", false)]);
    keys.set("http-protocol", &mut settings.redirects_http, redirects);
    keys.pass_over(&["certificate-class", "certificate.class", "namespace-wildcard-cert-selector"], ONE_EACH);
}

/// The sample has no labels, so its host may have empty parts.
fn host_template(text: &str, sample: &[(&str, &str)]) -> Result<NameTemplate, String> {
    let template = NameTemplate::parse(text).map_err(|why| invalid(text, why))?;
    let host = template.render(sample, &Value::Null).transpose().map_err(|why| invalid(text, why))?;
    let host = host.unwrap_or_default();
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte);
    if host.is_empty() || !host.bytes().all(is_allowed) {
        return Err(invalid(text, format_args!("it gives {host:?}, which cannot be a host")));
    }
    Ok(template)
}

/// A misspelt `selector` would give its domain to every Route.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DomainRule {
    selector: Option<BTreeMap<String, String>>,
    #[serde(rename = "type")]
    certificate_type: Option<String>,
}

pub(super) fn read_domains(keys: &mut Keys, settings: &mut Settings) {
    for name in keys.unread() {
        let Some(rule) = keys.read(name, |text| domain_rule(name, text)) else { continue };
        if rule.certificate_type.is_some() {
            keys.warn(&format!("{name}: type"), ONE_EACH);
        }
        settings.domains.push(Domain { name: name.to_owned(), selector: rule.selector.unwrap_or_default() });
    }
}

fn domain_rule(name: &str, text: &str) -> Result<DomainRule, String> {
    if !is_dns_subdomain(name) {
        return Err(invalid_key(name, "each key is a domain in lower case, such as example.com"));
    }
    let rule: Option<DomainRule> = serde_saphyr::from_str(text).map_err(|error| {
        let why = error.without_snippet().render_with_formatter(&UserMessageFormatter);
        format!("{why}; leave the value empty, or write `selector:` with labels below it")
    })?;
    Ok(rule.unwrap_or_default())
}
