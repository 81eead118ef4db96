//! What `kubectl explain` says of each kind.

use hearth_model::KindInfo;
use serde_json::Value;

use super::glossary::FISSION;
use crate::fission::kinds::{canary, environment, event_trigger, function, package, trigger};
use crate::fission::package_status;
use crate::kubernetes::glossary::KUBERNETES;
use crate::shape::Shape::Text;
use crate::shape::schema::{self, Glossary, STATUS};
use crate::shape::{Field, field};
use crate::{Place, events};

const GLOSSARIES: &[Glossary] = &[FISSION, KUBERNETES, events::GLOSSARY];

/// The fields of a kind's spec, and those of its status that other kinds lack.
fn tables(kind: &str) -> (&'static [Field], &'static [Field]) {
    match kind {
        "Environment" => (environment::SPEC, &[]),
        "Package" => (package::SPEC, package_status::FIELDS),
        "Function" => (function::SPEC, &[]),
        "HTTPTrigger" => (trigger::SPEC, &[]),
        "TimeTrigger" => (event_trigger::TIME_SPEC, events::STATUS_FIELDS),
        "MessageQueueTrigger" => (event_trigger::QUEUE_SPEC, events::STATUS_FIELDS),
        "KubernetesWatchTrigger" => (event_trigger::WATCH_SPEC, events::STATUS_FIELDS),
        "CanaryConfig" => (canary::SPEC, const { &[field("status", Text)] }),
        _ => (&[], &[]),
    }
}

/// In OpenAPI v3, less the fields that every kind has.
pub fn schema(kind: &KindInfo, place: &Place) -> Value {
    let (spec, status) = tables(kind.kind);
    schema::of_kind(kind.kind, spec, &[STATUS, status], GLOSSARIES, place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fission::KINDS;

    fn all_fields() -> Vec<(String, String)> {
        KINDS
            .iter()
            .flat_map(|kind| schema::descriptions(&schema(kind, &Place::Machine), kind.kind))
            .collect()
    }

    #[test]
    fn the_glossaries_cover_every_field_and_name_no_other() {
        let fields = all_fields();
        let unexplained = Vec::from_iter(fields.iter().filter(|(_, text)| text.is_empty()).map(|it| &it.0));
        assert!(unexplained.is_empty(), "add these to a glossary: {unexplained:#?}");
        let is_used = |meaning: &str| fields.iter().any(|(_, text)| text == meaning);
        let unused = Vec::from_iter(GLOSSARIES.concat().into_iter().filter(|(_, meaning)| !is_used(meaning)));
        assert!(unused.is_empty(), "no field has these: {unused:#?}");
        assert!(KINDS.iter().all(|kind| !tables(kind.kind).0.is_empty()));
    }

    #[test]
    fn a_field_is_explained_by_its_meaning_or_by_what_admission_says_of_it() {
        let fields = all_fields();
        let of = |path: &str| fields.iter().find(|(it, _)| it == path).unwrap().1.as_str();
        assert!(of("Function.spec.idletimeout").contains("120"));
        assert!(of("Function.spec.env.valueFrom.secretKeyRef.name").contains("Secret"));
        assert!(of("Environment.spec.imagepullsecret").starts_with("Accepted with a warning: has no effect"));
    }
}
