//! What `kubectl explain` says of each kind.

use hearth_model::KindInfo;
use serde_json::{Value, json};

use super::glossary::FISSION;
use crate::fission::kinds::{canary, environment, event_trigger, function, package, trigger};
use crate::fission::package_status;
use crate::kubernetes::glossary::KUBERNETES;
use crate::shape::Shape::{Count, Flag, List, Object, Text};
use crate::shape::schema::{self, Glossary};
use crate::shape::{Field, field};

const GLOSSARIES: &[Glossary] = &[FISSION, KUBERNETES];

const CONDITION: &[Field] = &[
    field("type", Text),
    field("status", Text),
    field("reason", Text),
    field("message", Text),
    field("observedGeneration", Count),
    field("lastTransitionTime", Text),
];

const INPUT: &[Field] = &[
    field("resource", Text),
    field("namespace", Text),
    field("name", Text),
    field("uid", Text),
    field("generation", Count),
    field("resourceVersion", Text),
    field("missing", Flag),
];

const STATUS: &[Field] = &[
    field("observedGeneration", Count),
    field("conditions", List(&Object(CONDITION))),
    field("inputs", List(&Object(INPUT))),
];

/// The fields of a kind's spec, and those of its status that other kinds lack.
fn tables(kind: &str) -> (&'static [Field], &'static [Field]) {
    match kind {
        "Environment" => (environment::SPEC, &[]),
        "Package" => (package::SPEC, package_status::FIELDS),
        "Function" => (function::SPEC, &[]),
        "HTTPTrigger" => (trigger::SPEC, &[]),
        "TimeTrigger" => (event_trigger::TIME_SPEC, &[]),
        "MessageQueueTrigger" => (event_trigger::QUEUE_SPEC, &[]),
        "KubernetesWatchTrigger" => (event_trigger::WATCH_SPEC, &[]),
        "CanaryConfig" => (canary::SPEC, const { &[field("status", Text)] }),
        _ => (&[], &[]),
    }
}

/// In OpenAPI v3, less the fields that every kind has.
pub fn schema(kind: &KindInfo) -> Value {
    let (spec, status) = tables(kind.kind);
    let part = |name: &str, tables: &[&'static [Field]]| {
        let path = format!("{}.{name}", kind.kind);
        let mut part = json!({"type": "object", "description": schema::meaning(&path, GLOSSARIES)});
        for table in tables {
            let mut fields = schema::schema(Object(table), &path, GLOSSARIES);
            for (name, field) in fields["properties"].as_object_mut().into_iter().flatten() {
                part["properties"][name] = field.take();
            }
        }
        part
    };
    json!({
        "type": "object",
        "description": schema::meaning(kind.kind, GLOSSARIES).unwrap_or_default(),
        "properties": {"spec": part("spec", &[spec]), "status": part("status", &[STATUS, status])},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each field's path and description, but for those beneath one that has no effect.
    fn walk(schema: &Value, path: &str, found: &mut Vec<(String, String)>) {
        let object = schema.get("items").unwrap_or(schema);
        for (name, field) in object["properties"].as_object().into_iter().flatten() {
            let (path, text) = (format!("{path}.{name}"), field["description"].as_str().unwrap_or_default());
            found.push((path.clone(), text.to_owned()));
            if !text.starts_with("Accepted with a warning") && !text.starts_with("Refused") {
                walk(field, &path, found);
            }
        }
    }

    fn all_fields() -> Vec<(String, String)> {
        let mut found = Vec::new();
        for kind in crate::kinds() {
            let schema = schema(kind);
            found.push((kind.kind.to_owned(), schema["description"].as_str().unwrap().to_owned()));
            walk(&schema, kind.kind, &mut found);
        }
        found
    }

    #[test]
    fn the_glossaries_cover_every_field_and_name_no_other() {
        let fields = all_fields();
        let unexplained = Vec::from_iter(fields.iter().filter(|(_, text)| text.is_empty()).map(|it| &it.0));
        assert!(unexplained.is_empty(), "add these to a glossary: {unexplained:#?}");
        let is_used = |meaning: &str| fields.iter().any(|(_, text)| text == meaning);
        let unused = Vec::from_iter(GLOSSARIES.concat().into_iter().filter(|(_, meaning)| !is_used(meaning)));
        assert!(unused.is_empty(), "no field has these: {unused:#?}");
        assert!(crate::kinds().iter().all(|kind| !tables(kind.kind).0.is_empty()));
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
