use hearth_model::ObjectRef;
use jiff::Timestamp;
use md5::{Digest, Md5};
use serde_json::{Value, json};

use crate::status::Input;

/// Which object this is, and which version of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub name: ObjectRef,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// In seconds since 1970.
    pub created: i64,
}

impl Metadata {
    pub fn of(resource: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let text = |key: &str| metadata[key].as_str().unwrap_or_default();
        Self {
            name: ObjectRef::new(resource, text("namespace"), text("name")),
            uid: text("uid").to_owned(),
            resource_version: text("resourceVersion").to_owned(),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            created: text("creationTimestamp").parse().map_or(0, Timestamp::as_second),
        }
    }

    pub fn as_input(&self) -> Input {
        Input::at_generation(&self.name, &self.uid, self.generation)
    }

    /// An item of a child's `ownerReferences`.
    pub(crate) fn as_owner(&self, api_version: &str, kind: &str) -> Value {
        owner_reference(api_version, kind, &self.name.name, &self.uid)
    }
}

pub(crate) fn owner_reference(api_version: &str, kind: &str, name: &str, uid: &str) -> Value {
    json!({
        "apiVersion": api_version, "kind": kind, "name": name, "uid": uid,
        "controller": true, "blockOwnerDeletion": true,
    })
}

/// The parent's name and a short suffix. Where those are too long for a label, a hash stands for the parent.
pub(crate) fn child_name(parent: &str, suffix: &str) -> String {
    if parent.len() + suffix.len() <= 63 {
        return format!("{parent}{suffix}");
    }
    let head = &parent[..parent.floor_char_boundary(31_usize.saturating_sub(suffix.len()))];
    format!("{head}{:032x}{suffix}", u128::from_be_bytes(Md5::digest(parent).into()))
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && has_label_characters(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(has_label_characters)
}

fn has_label_characters(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

pub(crate) fn is_label(key: &str, value: &str) -> bool {
    const MAX_LABEL_BYTES: usize = 63;
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain)
        && !name.is_empty()
        && [name, value].iter().all(|word| is_word(word, MAX_LABEL_BYTES))
}

/// The empty text is one.
pub(crate) fn is_word(text: &str, max_bytes: usize) -> bool {
    const MARKS: [char; 3] = ['-', '_', '.'];
    text.len() <= max_bytes
        && text.trim_matches(MARKS) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || MARKS.contains(&c))
}
