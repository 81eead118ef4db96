//! What an update may not change, and who is on record for it.

use serde_json::Value;

use super::text;
use crate::knative::names::{AUTOSCALING, CREATOR, LAST_MODIFIER};
use crate::review::Review;

pub(super) fn check_immutable(kind: &str, object: &Value, old: &Value, review: &mut Review) {
    let (template, old_template) = (&object["spec"]["template"], &old["spec"]["template"]);
    let name = text(template, "name");
    if kind == "Revision" {
        if let Some(field) = first_difference(&object["spec"], &old["spec"], "spec") {
            let advice = "a Revision stays as it is, so change its Service or Configuration";
            review.refuse("spec", format_args!("Immutable fields changed; {field} differs, but {advice}"));
        }
    } else if !name.is_empty()
        && name == text(old_template, "name")
        && let Some(field) = first_difference(template, old_template, "spec.template")
    {
        review.refuse(
            "spec.template.metadata.name",
            format_args!(
                "Saw the following changes without a name change; {field} differs, so give the template a new name, or none"
            ),
        );
    }
}

/// Only its path, since a variable's value may be private.
fn first_difference(new: &Value, old: &Value, path: &str) -> Option<String> {
    match (new, old) {
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .filter(|key| new[key] != old[key])
            .find_map(|key| first_difference(&new[key], &old[key], &format!("{path}.{key}"))),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => (0..a.len())
            .find_map(|index| first_difference(&new[index], &old[index], &format!("{path}[{index}]"))),
        _ => (new != old).then(|| path.to_owned()),
    }
}

/// A Revision, and a Route or a Configuration that has an owner, inherit the record instead.
pub(super) fn record_user(
    kind: &str,
    object: &mut Value,
    old: Option<&Value>,
    user: Option<&str>,
    review: &mut Review,
) {
    let metadata = &object["metadata"];
    let is_owned = metadata["ownerReferences"].as_array().is_some_and(|owners| !owners.is_empty());
    let inherits = kind == "Revision" || (is_owned && ["Route", "Configuration"].contains(&kind));
    if inherits || !metadata.is_object() || metadata.get("annotations").is_some_and(|it| !it.is_object()) {
        return;
    }
    let is_changed = old.is_none_or(|old| old["spec"] != object["spec"]);
    for (key, is_renewed) in [(CREATOR, old.is_none()), (LAST_MODIFIER, is_changed)] {
        let recorded = |object: &Value| object["metadata"]["annotations"][key].clone();
        match (user, old) {
            (Some(user), _) if is_renewed => object["metadata"]["annotations"][key] = user.into(),
            // Tools that replace a whole object know nothing of these.
            (_, Some(old)) if recorded(object).is_null() && !recorded(old).is_null() => {
                object["metadata"]["annotations"][key] = recorded(old);
            }
            (_, Some(old)) if !is_renewed && recorded(old) != recorded(object) => review.refuse(
                format_args!("metadata.annotations[{key}]"),
                format_args!("annotation value is immutable; keep it at {}", recorded(old)),
            ),
            _ => {}
        }
    }
}

/// Whether an update leaves alone all that the settings limit.
pub(super) fn runs_the_same(object: &Value, old: &Value) -> bool {
    fn scaling(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
        annotations.filter(|(key, _)| key.starts_with(AUTOSCALING))
    }
    object["spec"]["template"] == old["spec"]["template"] && scaling(object).eq(scaling(old))
}
