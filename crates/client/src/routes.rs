//! Reads HTTPTriggers: which functions they lead to, and at which URL.

use hearth_dialects::status::Truth;
use serde_json::Value;

use crate::object::{FUNCTION, KUBELESS_FUNCTION, Key, annotation, items, text};
use crate::{Server, kubeless, url, verdict};

pub const VISIBILITY_ANNOTATION: &str = "hearth/visibility";
/// The reason for a certificate's absence that only its owner can mend.
pub const ORDER_FAILED: &str = "OrderFailed";

/// Those whose objects have routes, in any dialect.
pub const KINDS: [&str; 4] = ["HTTPTrigger", "Service", "Route", "DomainMapping"];
/// How a condition's message tells that the host still has HTTPS.
const STILL_SHOWN: &str = "the previous certificate is shown";

/// The methods that an HTTPTrigger can name.
pub const ALL_METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

pub fn functions(trigger: &Value) -> Vec<Key> {
    if kubeless::is_its(trigger) {
        let name = kubeless::triggered(trigger);
        return Vec::from_iter(
            name.map(|it| Key::new(KUBELESS_FUNCTION, text(trigger, "/metadata/namespace"), it)),
        );
    }
    let reference = &trigger["spec"]["functionref"];
    let names = match reference["functionweights"].as_object() {
        Some(weights) if reference["type"] == "function-weights" => {
            weights.keys().map(String::as_str).collect()
        }
        _ => vec![text(reference, "/name")],
    };
    names.into_iter().map(|name| Key::new(FUNCTION, text(trigger, "/metadata/namespace"), name)).collect()
}

/// False for one that no request can match, as when it lost its path to another.
pub fn is_in_force(trigger: &Value) -> bool {
    let verdict = verdict::unchecked(trigger);
    verdict.status != Truth::False || verdict::blames_function(&verdict)
}

/// Whether another object holds its path or its host.
pub fn has_lost(object: &Value) -> bool {
    let verdict = verdict::unchecked(object);
    verdict.status == Truth::False
        && ["RouteConflict", "HostClaimed", "DomainAlreadyClaimed"].contains(&verdict.reason.as_str())
}

pub fn is_prefix(trigger: &Value) -> bool {
    kubeless::is_its(trigger) || !text(trigger, "/spec/prefix").is_empty()
}

pub fn path(trigger: &Value) -> &str {
    if kubeless::is_its(trigger) {
        return text(trigger, "/spec/path");
    }
    text(trigger, if is_prefix(trigger) { "/spec/prefix" } else { "/spec/relativeurl" })
}

pub fn methods(trigger: &Value) -> Vec<&'static str> {
    let named = items(trigger, "/spec/methods").iter().chain([&trigger["spec"]["method"]]);
    let named: Vec<_> = match annotation(trigger, kubeless::METHODS_ANNOTATION) {
        _ if !kubeless::is_its(trigger) => named.filter_map(Value::as_str).collect(),
        Some(list) => list.split(',').map(str::trim).collect(),
        None => ALL_METHODS.into(),
    };
    ALL_METHODS
        .into_iter()
        .filter(|method| named.iter().any(|named| named.eq_ignore_ascii_case(method)))
        .collect()
}

/// Whether any route's object keeps it from the public side.
pub fn is_private(object: &Value) -> bool {
    annotation(object, VISIBILITY_ANNOTATION) == Some("private")
}

/// Whether it asks for credentials.
pub fn is_guarded(object: &Value) -> bool {
    ["hearth/auth-keys", "hearth/auth-basic", "hearth/jwt-keys"]
        .iter()
        .any(|it| annotation(object, it).is_some())
}

/// The condition of any route's object, if its host has or wants a certificate.
pub fn certificate(object: &Value) -> Option<&Value> {
    items(object, "/status/conditions").iter().find(|it| it["type"] == "CertificateProvisioned")
}

pub fn truth(condition: &Value) -> Truth {
    serde_json::from_value(condition["status"].clone()).unwrap_or_default()
}

pub fn url(server: &Server, trigger: &Value) -> String {
    Front { http: &server.gateway, https: server.https.as_deref(), domain: server.domain.as_deref() }
        .url(trigger)
}

/// Where a server's public side is.
#[derive(Clone, Copy)]
struct Front<'a> {
    http: &'a str,
    https: Option<&'a str>,
    domain: Option<&'a str>,
}

impl Front<'_> {
    /// A trigger with a host answers only under that name, on the gateway's port.
    fn url(self, trigger: &Value) -> String {
        let path = url::route(path(trigger));
        let slash = if path.starts_with('/') { "" } else { "/" };
        let host = text(trigger, if kubeless::is_its(trigger) { "/spec/host-name" } else { "/spec/host" });
        let host = Some(host).filter(|it| !it.is_empty() && !kubeless::is_address(it));
        let is_secure = host.or(self.domain) == self.domain
            || certificate(trigger)
                .is_some_and(|it| truth(it) != Truth::False || text(it, "/message").contains(STILL_SHOWN));
        let base = match host.or(self.domain) {
            _ if is_private(trigger) => format!("http://{}", host.unwrap_or("router.fission")),
            Some(host) => url::at_host(self.https.filter(|_| is_secure).unwrap_or(self.http), host),
            None => self.http.to_owned(),
        };
        format!("{base}{slash}{path}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PLAIN: Front = Front { http: "http://127.0.0.1:8080", https: None, domain: None };

    #[test]
    fn a_url_has_the_prefix_or_else_the_exact_path_and_any_host() {
        let url = |spec: Value| PLAIN.url(&json!({ "spec": spec }));
        assert_eq!(url(json!({"prefix": "/a", "relativeurl": "/b"})), "http://127.0.0.1:8080/a");
        assert_eq!(
            url(json!({"prefix": "", "relativeurl": "/b", "host": "b.example"})),
            "http://b.example:8080/b"
        );
    }

    #[test]
    fn a_url_is_https_at_the_domain_and_wherever_a_certificate_is_there_or_coming() {
        let front = Front { https: Some("https://127.0.0.1:443"), domain: Some("d.example"), ..PLAIN };
        let url = |host: &str, status: &str| {
            let conditions = json!([{"type": "CertificateProvisioned", "status": status}]);
            front.url(&json!({"spec": {"prefix": "/a", "host": host}, "status": {"conditions": conditions}}))
        };
        assert_eq!(url("", "False"), "https://d.example/a");
        assert_eq!([url("b.example", "True"), url("b.example", "Unknown")], ["https://b.example/a"; 2]);
        assert_eq!(url("b.example", "False"), "http://b.example:8080/a");
    }

    #[test]
    fn the_two_method_fields_add_up() {
        assert_eq!(methods(&json!({"spec": {"method": "GET", "methods": ["POST", "GET"]}})), ["GET", "POST"]);
    }
}
