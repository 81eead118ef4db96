//! An object's own name, labels and annotations.

use serde_json::Value;

use super::annotations::Annotations;
use super::text;
use crate::knative::names::{AUTOSCALING, owner_label};
use crate::knative::wording::{MISSING, invalid, invalid_key};
use crate::kubernetes::is_dns_label;
use crate::review::Review;

pub(super) fn check(kind: &str, object: &Value, old: Option<&Value>, review: &mut Review) {
    check_label(text(object, "name"), "metadata.name", review);
    check_owner(kind, object, old, review);
    if kind != "Revision" {
        let annotations = Annotations::of(object, "", AUTOSCALING);
        for name in annotations.names() {
            let advice = "autoscaling annotations work only in spec.template.metadata.annotations";
            review.refuse(annotations.path(name), invalid_key(&format!("{AUTOSCALING}{name}"), advice));
        }
    }
}

/// For what becomes part of a host name, if it is given.
pub(super) fn check_label(name: &str, path: &str, review: &mut Review) {
    let is_fit = is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase());
    if !name.is_empty() && !is_fit {
        let rule = "not a DNS 1035 label: use at most 63 lower-case letters, digits and \"-\", start with a \
                    letter and do not end with \"-\"";
        review.refuse(path, invalid(name, rule));
    }
}

fn check_owner(kind: &str, object: &Value, old: Option<&Value>, review: &mut Review) {
    let Some((label, owner_kind)) = owner_label(kind) else { return };
    let Some(name) = object["metadata"]["labels"][label].as_str() else { return };
    // An orphan keeps its label, and must still be able to lose a finalizer.
    if old.is_some_and(|old| old["metadata"]["labels"][label] == name) {
        return;
    }
    let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    if !owners.any(|owner| owner["kind"] == owner_kind && owner["name"] == name) {
        review.refuse(
            format_args!("metadata.labels[{label}]"),
            format_args!(
                "{MISSING}; it needs an owner reference to {owner_kind} {name}, so remove the label"
            ),
        );
    }
}
