//! Finds where a spec names a namespace or an image that a token may not use. Pure.
//!
//! It goes by the names of fields, so that a kind which is added later is covered from the start.

use serde_json::Value;

use super::Rights;
use crate::kind::FieldIssue;

/// Maps whose keys are the user's own words, and refer to nothing.
const FREE_FORM: [&str; 7] =
    ["labels", "annotations", "labelselector", "matchLabels", "nodeSelector", "selector", "functionweights"];

/// What the stored object names already is let through: the owner has put it there.
pub fn out_of_reach(rights: &Rights, object: &Value, old: Option<&Value>) -> Vec<FieldIssue> {
    let mut issues = Vec::new();
    look(rights, &object["spec"], old.map_or(&Value::Null, |old| &old["spec"]), "spec", &mut issues);
    issues
}

fn look(rights: &Rights, value: &Value, old: &Value, path: &str, issues: &mut Vec<FieldIssue>) {
    if value == old {
        return;
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        look(rights, item, &old[index], &format!("{path}[{index}]"), issues);
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let refusal = match field.as_str().filter(|text| !text.is_empty()) {
            Some(namespace) if key.eq_ignore_ascii_case("namespace") => rights.reach(namespace).err(),
            Some(image) if key.eq_ignore_ascii_case("image") && *field != old[key] => {
                rights.namespace.as_ref().and_then(|own| (rights.images)(own, image))
            }
            _ => None,
        };
        issues.extend(refusal.map(|why| FieldIssue::new(format!("{path}.{key}"), why)));
        if (field.is_object() || field.is_array()) && !FREE_FORM.contains(&key.as_str()) {
            look(rights, field, &old[key], &format!("{path}.{key}"), issues);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::rights::tests::rights;
    use super::*;

    fn refused(spec: &Value, old: &Value) -> Vec<String> {
        let issues = out_of_reach(&rights(Some("own")), &json!({"spec": spec}), Some(&json!({"spec": old})));
        issues.into_iter().map(|issue| issue.field).collect()
    }

    #[test]
    fn a_reference_is_found_at_any_depth_but_not_among_labels() {
        let spec = json!({
            "a": [{"namespace": "own"}, {"namespace": ""}, {"Namespace": "other"}],
            "b": {"containers": [{"image": "theirs"}, {"image": "public"}], "labels": {"namespace": "x"}},
        });
        assert_eq!(refused(&spec, &Value::Null), ["spec.a[2].Namespace", "spec.b.containers[0].image"]);
    }

    #[test]
    fn the_owners_reference_may_stay_but_not_move() {
        let spec =
            |name, size| json!({"to": {"namespace": "other", "name": name}, "image": "theirs", "size": size});
        assert!(refused(&spec("a", 2), &spec("a", 1)).is_empty());
        assert_eq!(refused(&spec("b", 1), &spec("a", 1)), ["spec.to.namespace"]);
    }
}
