//! The checks on `metadata`, which are the same for every kind.

use std::collections::HashSet;
use std::mem;

use super::deletion::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use crate::kind::Verdict;
use crate::names;
use crate::object::Metadata;
use crate::registry::Resource;

/// Exports from old clusters carry it.
const NOT_KEPT: &str = "selfLink";

pub fn drop_unknown_fields(metadata: &mut Metadata, verdict: &mut Verdict) {
    for (name, _) in mem::take(&mut metadata.unknown) {
        if name != NOT_KEPT {
            verdict.note_unknown(format!("metadata.{name}"));
        }
    }
    for (index, owner) in metadata.owner_references.iter_mut().enumerate() {
        for (name, _) in mem::take(&mut owner.unknown) {
            verdict.note_unknown(format!("metadata.ownerReferences[{index}].{name}"));
        }
    }
}

/// The fields that clients own, from `edited`, with those that the server owns from `base`.
pub fn with_edits(base: &Metadata, edited: Metadata) -> Metadata {
    let Metadata { generate_name, labels, annotations, owner_references, finalizers, .. } = edited;
    Metadata { generate_name, labels, annotations, owner_references, finalizers, ..base.clone() }
}

pub fn check(resource: &Resource, metadata: &Metadata, old: Option<&Metadata>, verdict: &mut Verdict) {
    if metadata.name.is_empty() {
        verdict.refuse("metadata.name", "Required value: name or generateName is required");
    } else {
        let grammar = if resource.is_namespace() { names::dns_label } else { names::dns_subdomain };
        check_text("metadata.name", &metadata.name, grammar, verdict);
    }
    for (key, value) in &metadata.labels {
        check_text("metadata.labels", key, names::qualified_name, verdict);
        check_text("metadata.labels", value, names::label_value, verdict);
    }
    for key in metadata.annotations.keys() {
        check_text(
            "metadata.annotations",
            key,
            |key| names::qualified_name(&key.to_ascii_lowercase()),
            verdict,
        );
    }
    check_finalizers(metadata, old, verdict);
    check_owners(metadata, verdict);
}

fn check_text(field: &str, text: &str, grammar: fn(&str) -> names::Checked, verdict: &mut Verdict) {
    if let Err(rule) = grammar(text) {
        verdict.refuse(field, names::violation(text, rule));
    }
}

fn check_finalizers(metadata: &Metadata, old: Option<&Metadata>, verdict: &mut Verdict) {
    const FIELD: &str = "metadata.finalizers";
    for finalizer in &metadata.finalizers {
        check_text(FIELD, finalizer, names::qualified_name, verdict);
    }
    let now: HashSet<&str> = metadata.finalizers.iter().map(String::as_str).collect();
    if now.contains(ORPHAN_FINALIZER) && now.contains(FOREGROUND_FINALIZER) {
        verdict.refuse(FIELD, format!("{ORPHAN_FINALIZER} and {FOREGROUND_FINALIZER} cannot both be set"));
    }
    if let Some(old) = old.filter(|old| old.deletion_timestamp.is_some())
        && !now.is_subset(&old.finalizers.iter().map(String::as_str).collect())
    {
        verdict.refuse(FIELD, "Forbidden: no new finalizers can be added if the object is being deleted");
    }
}

fn check_owners(metadata: &Metadata, verdict: &mut Verdict) {
    for (index, owner) in metadata.owner_references.iter().enumerate() {
        let required = [
            ("apiVersion", &owner.api_version),
            ("kind", &owner.kind),
            ("name", &owner.name),
            ("uid", &owner.uid),
        ];
        for (field, _) in required.iter().filter(|(_, value)| value.is_empty()) {
            verdict.refuse(format!("metadata.ownerReferences[{index}].{field}"), "Required value");
        }
    }
    if metadata.owner_references.iter().filter(|owner| owner.controller == Some(true)).count() > 1 {
        verdict.refuse("metadata.ownerReferences", "only one reference can have controller set to true");
    }
}
