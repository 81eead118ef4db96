//! Secrets and ConfigMaps. No message here repeats a value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::shape::Shape::{Boolean, Text, TextMap};
use super::shape::{Fields, conform};
use crate::kind::Verdict;
use crate::{limits, names};

const SECRET: Fields = &[("data", TextMap), ("stringData", TextMap), ("type", Text), ("immutable", Boolean)];
const CONFIG_MAP: Fields = &[("data", TextMap), ("binaryData", TextMap), ("immutable", Boolean)];

pub fn admit_secret(secret: &mut Value, old: Option<&Value>) -> Verdict {
    let mut verdict = conform(secret, SECRET);
    if !verdict.errors.is_empty() {
        return verdict;
    }
    fold_string_data(secret);
    if secret["type"].as_str().is_none_or(str::is_empty) {
        secret["type"] = "Opaque".into();
    }
    check_keys(secret, "data", &mut verdict);
    check_size(normalise_base64(secret, "data", &mut verdict), &mut verdict);
    for key in required_keys(secret["type"].as_str().unwrap_or_default()) {
        if secret["data"][key].is_null() {
            verdict.refuse(format!("data[{key}]"), "Required value for a Secret of this type");
        }
    }
    drop_empty_maps(secret);
    if let Some(old) = old {
        if old["type"] != secret["type"] {
            verdict.refuse("type", "field is immutable; delete the Secret and create it again");
        }
        check_immutable(secret, old, &mut verdict);
    }
    verdict
}

pub fn admit_config_map(map: &mut Value, old: Option<&Value>) -> Verdict {
    let mut verdict = conform(map, CONFIG_MAP);
    if !verdict.errors.is_empty() {
        return verdict;
    }
    check_keys(map, "data", &mut verdict);
    check_keys(map, "binaryData", &mut verdict);
    let mut size = normalise_base64(map, "binaryData", &mut verdict);
    for (key, text) in entries(&map["data"]) {
        size += text.len();
        if !map["binaryData"][key].is_null() {
            verdict.refuse(format!("data[{key}]"), "the key is also in binaryData; keep one of them");
        }
    }
    check_size(size, &mut verdict);
    drop_empty_maps(map);
    if let Some(old) = old {
        check_immutable(map, old, &mut verdict);
    }
    verdict
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)))
}

fn fold_string_data(secret: &mut Value) {
    let Some(plain) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) else { return };
    for (key, text) in entries(&plain) {
        secret["data"][key] = STANDARD.encode(text).into();
    }
}

fn required_keys(secret_type: &str) -> &'static [&'static str] {
    match secret_type {
        "kubernetes.io/tls" => &["tls.crt", "tls.key"],
        "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
        "kubernetes.io/dockercfg" => &[".dockercfg"],
        "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
        _ => &[],
    }
}

fn check_keys(object: &Value, field: &str, verdict: &mut Verdict) {
    for (key, _) in entries(&object[field]) {
        if let Err(rule) = names::data_key(key) {
            verdict.refuse(format!("{field}[{key}]"), names::violation(key, rule));
        }
    }
}

/// Removes the line breaks that `base64` writes, and returns the decoded size.
fn normalise_base64(object: &mut Value, field: &str, verdict: &mut Verdict) -> usize {
    let mut size = 0;
    for (key, value) in object.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten() {
        let Value::String(text) = value else { continue };
        text.retain(|c| c != '\r' && c != '\n');
        match STANDARD.decode(&text) {
            Ok(bytes) => size += bytes.len(),
            Err(_) => verdict.refuse(
                format!("{field}[{key}]"),
                "must be base64; plain text goes in a Secret's stringData or a ConfigMap's data",
            ),
        }
    }
    size
}

fn check_size(size: usize, verdict: &mut Verdict) {
    if size > limits::DATA_BYTES {
        let limit = limits::DATA_BYTES;
        verdict.refuse("data", format!("Too long: has {size} bytes and may have {limit}; split it up"));
    }
}

fn drop_empty_maps(object: &mut Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.as_object().is_some_and(serde_json::Map::is_empty));
    }
}

fn check_immutable(object: &Value, old: &Value, verdict: &mut Verdict) {
    for field in ["immutable", "data", "binaryData"] {
        if old["immutable"] == true && object[field] != old[field] {
            let message =
                "Forbidden: field is immutable when `immutable` is set; delete and create the object";
            verdict.refuse(field, message);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refused(verdict: Verdict) -> Vec<String> {
        verdict.errors.into_iter().map(|issue| issue.field).collect()
    }

    #[test]
    fn string_data_wins_over_data_and_is_not_kept() {
        let mut secret = json!({"data": {"a": "eA==", "b": "eA\n==\n"}, "stringData": {"a": "y"}});
        assert_eq!(admit_secret(&mut secret, None), Verdict::default());
        assert_eq!(secret, json!({"data": {"a": "eQ==", "b": "eA=="}, "type": "Opaque"}));
    }

    #[test]
    fn bad_secrets_are_refused_by_field() {
        for (mut secret, field) in [
            (json!({"data": {"a": "not base64"}}), "data[a]"),
            (json!({"stringData": {"../a": "x"}}), "data[../a]"),
            (json!({"stringData": {"port": 80}}), "stringData[port]"),
            (json!({"data": [], "stringData": {"a": "b"}}), "data"),
            (json!({"stringData": {"a": "x".repeat(limits::DATA_BYTES + 1)}}), "data"),
            (json!({"type": "kubernetes.io/tls", "data": {"tls.crt": ""}}), "data[tls.key]"),
        ] {
            assert_eq!(refused(admit_secret(&mut secret, None)), [field]);
        }
    }

    #[test]
    fn an_immutable_map_stays_immutable() {
        let old = json!({"immutable": true, "data": {"a": "1"}});
        assert_eq!(admit_config_map(&mut old.clone(), Some(&old)), Verdict::default());
        assert_eq!(
            refused(admit_config_map(&mut json!({"data": {"a": "2"}}), Some(&old))),
            ["immutable", "data"]
        );
    }

    #[test]
    fn a_key_is_text_or_binary() {
        let mut map = json!({"data": {"a": "1"}, "binaryData": {"a": "eA=="}});
        assert_eq!(refused(admit_config_map(&mut map, None)), ["data[a]"]);
    }
}
