//! Reads Kubeless's objects, and calls a function as its command line does.

use std::net::IpAddr;

use hearth_dialects::kubeless::GROUP;
pub use hearth_dialects::kubeless::{METHODS_ANNOTATION, invocation_path};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value};

use crate::object::text;

const EVENT_ID_LENGTH: usize = 15;

pub fn is_its(object: &Value) -> bool {
    text(object, "/apiVersion").split('/').next() == Some(GROUP)
}

/// Such a host name stands for any host.
pub fn is_address(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// The one function that a trigger is for. A selector without this label may stand for several.
pub fn triggered(trigger: &Value) -> Option<&str> {
    let names = ["/spec/function-name", "/spec/functionSelector/matchLabels/function"];
    names.into_iter().map(|field| text(trigger, field)).find(|name| !name.is_empty())
}

pub fn main_container(function: &Value) -> &Value {
    &function["spec"]["deployment"]["spec"]["template"]["spec"]["containers"][0]
}

/// Those of `kubeless function call`, unless the user has given others.
pub fn add_event_headers(headers: &mut HeaderMap, data: Option<&str>) {
    if let Some(data) = data {
        let is_object = serde_json::from_str::<Map<String, Value>>(data).is_ok();
        let content_type = if is_object { "application/json" } else { "application/x-www-form-urlencoded" };
        let content_type =
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type)).clone();
        headers.entry("event-type").or_insert(content_type);
    }
    let id = std::iter::repeat_with(fastrand::alphanumeric).take(EVENT_ID_LENGTH).collect();
    let time = format!("{:.0}", Timestamp::now());
    for (name, text) in
        [("event-id", id), ("event-time", time), ("event-namespace", "cli.kubeless.io".to_owned())]
    {
        if let Ok(value) = HeaderValue::try_from(text) {
            headers.entry(name).or_insert(value);
        }
    }
}
