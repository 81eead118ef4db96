//! The hosts and URLs of a Route. In each method `tag` is empty for the Route's main host.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::Settings;
use crate::kubernetes::is_dns_subdomain;

/// Browsers and curl take every name under it for this machine.
const DEFAULT_DOMAIN: &str = "localhost";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain {
    pub name: String,
    /// The labels that a Route must have to get this domain.
    pub selector: BTreeMap<String, String>,
}

impl Settings {
    /// The first label of a private host, and the name of its core Service: `NAME` or `TAG-NAME`.
    pub fn tagged_name(&self, name: &str, tag: &str) -> Result<String, String> {
        if tag.is_empty() {
            return Ok(name.to_owned());
        }
        let custom = self.tag_template.render(&[("Name", name), ("Tag", tag)], &Value::Null);
        custom
            .unwrap_or_else(|| Ok(format!("{tag}-{name}")))
            .map_err(|why| format!("the tag-template of config-network fails: {why}"))
    }

    /// `None` if `config-domain` gives the Route no domain or the cluster's own, which makes it private. The
    /// visibility label is the caller's to mind.
    pub fn public_host(&self, route: &Value, tag: &str) -> Result<Option<String>, String> {
        let metadata = &route["metadata"];
        let is_public = |domain: &&str| domain.strip_prefix("svc.") != Some(&self.cluster_domain);
        let Some(domain) = self.domain_for(&metadata["labels"]).filter(is_public) else { return Ok(None) };
        let (name, namespace) = self.name_and_namespace(route, tag)?;
        let inputs = [("Name", &*name), ("Namespace", namespace), ("Domain", domain)];
        let custom = self.domain_template.render(&inputs, metadata);
        let host = custom
            .unwrap_or_else(|| Ok(format!("{name}.{namespace}.{domain}")))
            .map_err(|why| format!("the domain-template of config-network fails: {why}"))?;
        checked(host).map(Some)
    }

    /// `NAME.NAMESPACE.svc.cluster.local`, `NAME.NAMESPACE.svc` and `NAME.NAMESPACE`, in this order.
    pub fn private_hosts(&self, route: &Value, tag: &str) -> Result<[String; 3], String> {
        let (name, namespace) = self.name_and_namespace(route, tag)?;
        let short = format!("{name}.{namespace}");
        Ok([checked(format!("{short}.svc.{}", self.cluster_domain))?, format!("{short}.svc"), short])
    }

    /// The URL of a public or a mapped host for which the gateway has no certificate. With another scheme
    /// than `http` something else is in front of it, on that scheme's own port.
    pub fn public_url(&self, host: &str) -> String {
        match (self.default_external_scheme.as_str(), self.public_port) {
            ("http", port) if port != 80 => format!("http://{host}:{port}"),
            (scheme, _) => format!("{scheme}://{host}"),
        }
    }

    fn name_and_namespace<'a>(&self, route: &'a Value, tag: &str) -> Result<(String, &'a str), String> {
        let text = |key: &str| route["metadata"][key].as_str().unwrap_or_default();
        Ok((self.tagged_name(text("name"), tag)?, text("namespace")))
    }

    /// The domain that asks for the most labels wins, and then the first in the alphabet.
    fn domain_for(&self, labels: &Value) -> Option<&str> {
        let selects = |domain: &&Domain| domain.selector.iter().all(|(key, value)| labels[key] == **value);
        let best =
            self.domains.iter().filter(selects).min_by_key(|it| (Reverse(it.selector.len()), &it.name));
        best.map(|domain| domain.name.as_str()).or((!self.place.is_cluster()).then_some(DEFAULT_DOMAIN))
    }
}

fn checked(host: String) -> Result<String, String> {
    if !is_dns_subdomain(&host) || !host.contains('.') {
        Err(format!("invalid domain name {host:?}: a host has two or more parts of a-z, 0-9 and '-'"))
    } else if let Some(label) = host.split('.').find(|label| label.len() > 63) {
        Err(format!("invalid domain name {host:?}: {label:?} is longer than 63 characters"))
    } else {
        Ok(host)
    }
}
