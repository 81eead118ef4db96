//! Works out which object a document describes.

use hearth_model::{FieldIssue, KindInfo};
use serde_json::{Value, json};

use crate::object::{Key, api_version, kinds, patched, text};

const SPEC_FOLDER_KINDS: [&str; 2] = ["DeploymentConfig", "ArchiveUploadSpec"];
const MAX_TYPING_SLIPS: usize = 2;

/// The object comes back without what an export carries along from the server that it came from.
pub fn identify(mut object: Value, default_namespace: &str) -> Result<(Key, Value), FieldIssue> {
    if !object.is_object() {
        return Err(issue(
            "",
            "this is not a manifest: expected an object with apiVersion, kind and metadata",
        ));
    }
    correct_case(&mut object, &["apiVersion", "kind", "metadata"]);
    if let Some(metadata) = object.get_mut("metadata") {
        correct_case(metadata, &["name", "namespace", "labels", "annotations"]);
    }
    let kind = kind_of(text(&object, "/apiVersion"), text(&object, "/kind"))?;
    let name = metadata_text(&object, "name")?.ok_or_else(|| issue("metadata.name", "is required"))?;
    let key = Key::new(kind, metadata_text(&object, "namespace")?.unwrap_or(default_namespace), name);
    let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
    if let Some(Err(error)) = namespace.map(|namespace| crate::check_name("namespace", namespace)) {
        return Err(issue(
            "metadata.namespace",
            format!("is not valid; {}", error.hint().unwrap_or_default()),
        ));
    }
    let metadata = json!({
        "namespace": namespace,
        "uid": null,
        "resourceVersion": null,
        "generation": null,
        "creationTimestamp": null,
        "deletionTimestamp": null,
        "deletionGracePeriodSeconds": null,
        "managedFields": null,
        "selfLink": null,
    });
    Ok((key, patched(object, &json!({"metadata": metadata, "status": null}))))
}

fn kind_of(version: &str, name: &str) -> Result<KindInfo, FieldIssue> {
    if name.is_empty() {
        return Err(issue("kind", "is missing, so this is not a manifest"));
    }
    if SPEC_FOLDER_KINDS.contains(&name) && (version.is_empty() || version.starts_with("fission.io/")) {
        let message =
            "belongs to a Fission spec folder, which hearth does not read; use `hearth deploy` on the code";
        return Err(issue("kind", format!("{name} {message}")));
    }
    if let Some(kind) = kinds().find(|kind| kind.kind == name && api_version(*kind) == version) {
        return Ok(kind);
    }
    let is_close = |kind: &KindInfo| {
        strsim::levenshtein(&kind.kind.to_lowercase(), &name.to_lowercase()) <= MAX_TYPING_SLIPS
    };
    Err(match kinds().find(is_close) {
        Some(kind) if kind.kind == name => {
            issue("apiVersion", format!("hearth serves {name} as {}, not as {version:?}", api_version(kind)))
        }
        Some(kind) => issue("kind", format!("hearth does not serve {name}; did you mean {}?", kind.kind)),
        None => {
            let served: Vec<_> = kinds().map(|kind| kind.kind).collect();
            issue("kind", format!("hearth does not serve {name}; it serves {}", served.join(", ")))
        }
    })
}

fn metadata_text<'a>(object: &'a Value, field: &str) -> Result<Option<&'a str>, FieldIssue> {
    match &object["metadata"][field] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        _ => Err(issue(&format!("metadata.{field}"), "must be a string; put it in quotes")),
    }
}

/// Fission's own client reads keys in any letter case.
fn correct_case(object: &mut Value, names: &[&str]) {
    let Some(fields) = object.as_object_mut() else { return };
    for name in names {
        let variant =
            fields.keys().find(|key| key.eq_ignore_ascii_case(name)).filter(|_| !fields.contains_key(*name));
        if let Some(value) = variant.cloned().and_then(|variant| fields.remove(&variant)) {
            fields.insert((*name).to_owned(), value);
        }
    }
}

fn issue(field: &str, message: impl Into<String>) -> FieldIssue {
    FieldIssue { field: field.to_owned(), message: message.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_becomes_a_plain_manifest() {
        let metadata = json!({"Name": "s", "namespace": "", "uid": "u", "resourceVersion": "7"});
        let (key, object) =
            identify(json!({"apiversion": "v1", "Kind": "Secret", "metadata": metadata, "status": {}}), "a")
                .unwrap();
        assert_eq!((key.to_string(), object), ("Secret a/s".into(), key.blank()));
    }

    #[test]
    fn a_kind_that_is_not_served_says_what_is() {
        let message = |version, kind| kind_of(version, kind).unwrap_err().to_string();
        assert!(message("fission.io/v1", "HttpTrigger").ends_with("did you mean HTTPTrigger?"));
        assert!(
            message("kubeless.io/v1beta1", "Function")
                .starts_with("apiVersion: hearth serves Function as fission.io/v1")
        );
        assert!(message("apps/v1", "Deployment").contains("it serves Namespace, Secret"));
        assert!(message("", "ArchiveUploadSpec").contains("spec folder"));
    }

    #[test]
    fn anything_without_a_name_is_refused() {
        for metadata in
            [json!(null), json!("s"), json!([]), json!({"name": 1}), json!({"name": "s", "namespace": "A"})]
        {
            assert!(
                identify(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}), "a").is_err()
            );
        }
        assert!(identify(json!("text"), "a").is_err());
    }
}
