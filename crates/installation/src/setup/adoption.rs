//! Puts hearth's CRD in the place of one that is there, whose objects stay.

use serde_json::{Value, json};

use super::Progress;
use crate::api::{Api, Name, items, text};
use crate::error::{Error, Result};
use crate::pruning::{KEEPS_FIELDS, prunes};

/// Returns whether the definition that was there dropped fields.
pub async fn adopt(api: &Api, definition: &Value, progress: &dyn Progress) -> Result<bool> {
    let name = Name::of(definition);
    let Some(present) = api.get(name).await? else { return api.apply(definition).await.map(|_| false) };
    let definition = successor(definition, &present)?;
    let is_foreign = present["metadata"]["labels"]["app.kubernetes.io/name"] != "hearth";
    if is_foreign || prunes(&present) || present["spec"]["conversion"]["strategy"] == "Webhook" {
        // An apply cannot remove what others have set.
        let mut spec = definition["spec"].clone();
        spec["conversion"] = json!({"strategy": "None", "webhook": null});
        spec["preserveUnknownFields"] = false.into();
        api.merge(name, &json!({"spec": spec})).await?;
        remarks(&definition, &present).iter().for_each(|remark| progress.warn(&format!("{name} {remark}")));
    }
    api.apply(&definition).await.map(|_| prunes(&present))
}

/// Kubernetes lets no version go in which objects may be stored.
fn successor(definition: &Value, present: &Value) -> Result<Value> {
    let (scope, present_scope) = (text(definition, "/spec/scope"), text(present, "/spec/scope"));
    if scope != present_scope {
        return Err(Error::new(format!(
            "{} has the scope {present_scope}, and hearth needs {scope}; save its objects and delete it",
            Name::of(present)
        )));
    }
    let keeps_all = json!({"type": "object", KEEPS_FIELDS: true});
    let older = older_versions(definition, present).map(
        |name| json!({"name": name, "served": false, "storage": false, "schema": {"openAPIV3Schema": keeps_all}}),
    );
    let mut successor = definition.clone();
    successor["spec"]["versions"] =
        items(definition, "/spec/versions").iter().cloned().chain(older).collect();
    Ok(successor)
}

fn older_versions<'a>(definition: &'a Value, present: &'a Value) -> impl Iterator<Item = &'a str> {
    let stored = items(present, "/status/storedVersions").iter().filter_map(Value::as_str);
    stored.filter(|version| *version != text(definition, "/spec/versions/0/name"))
}

fn remarks(definition: &Value, present: &Value) -> Vec<String> {
    let pruned = prunes(present).then(|| {
        "dropped the fields that it did not know, and no longer does; apply again any object that lost some".into()
    });
    let unconverted = older_versions(definition, present).map(|version| {
        format!("may hold objects stored as {version}, which are now read with no conversion")
    });
    pruned.into_iter().chain(unconverted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_version_stays_unserved_and_pruning_is_remarked_on() {
        let ours = json!({"spec": {"scope": "Namespaced", "versions": [{"name": "v1"}]}});
        let version =
            json!({"name": "v1", "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let present = json!({
            "spec": {"scope": "Namespaced", "versions": [version]},
            "status": {"storedVersions": ["v1alpha1", "v1"]},
        });
        let versions = successor(&ours, &present).unwrap()["spec"]["versions"].take();
        assert_eq!((&versions[1]["name"], &versions[1]["served"]), (&json!("v1alpha1"), &json!(false)));
        assert_eq!(versions.as_array().unwrap().len(), 2);
        let remarks = remarks(&ours, &present);
        assert!(remarks[0].contains("dropped the fields") && remarks[1].contains("v1alpha1"), "{remarks:?}");
    }
}
