//! Reads HTTPTriggers: which functions they lead to, and at which URL.

use hearth_dialects::status::Truth;
use serde_json::Value;

use crate::object::{FUNCTION, KUBELESS_FUNCTION, Key, annotation, items, text};
use crate::{kubeless, url, verdict};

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

/// A trigger with a host answers only under that name, on the gateway's port.
pub fn url(gateway: &str, trigger: &Value) -> String {
    let path = url::route(path(trigger));
    let slash = if path.starts_with('/') { "" } else { "/" };
    let host = text(trigger, if kubeless::is_its(trigger) { "/spec/host-name" } else { "/spec/host" });
    match (host, gateway.parse::<http::Uri>()) {
        (host, Ok(base)) if !host.is_empty() && !kubeless::is_address(host) => {
            let port = base.port().map(|port| format!(":{port}")).unwrap_or_default();
            format!("{}://{host}{port}{slash}{path}", base.scheme_str().unwrap_or("http"))
        }
        _ => format!("{gateway}{slash}{path}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_url_has_the_prefix_or_else_the_exact_path_and_any_host() {
        let url = |spec: Value| url("http://127.0.0.1:8080", &json!({ "spec": spec }));
        assert_eq!(url(json!({"prefix": "/a", "relativeurl": "/b"})), "http://127.0.0.1:8080/a");
        assert_eq!(
            url(json!({"prefix": "", "relativeurl": "/b", "host": "b.example"})),
            "http://b.example:8080/b"
        );
    }

    #[test]
    fn the_two_method_fields_add_up() {
        assert_eq!(methods(&json!({"spec": {"method": "GET", "methods": ["POST", "GET"]}})), ["GET", "POST"]);
    }
}
