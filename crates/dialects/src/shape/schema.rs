//! A table of fields as an OpenAPI v3 schema, so that `kubectl explain` shows just what admission reads.

use serde_json::{Map, Value, json};

use super::Shape::{Count, Flag, List, Object, Text};
use super::{Field, Shape, Treatment, field};
use crate::Place;

/// What fields mean, each named by the end of its path. The longest name that fits wins.
pub(crate) type Glossary = &'static [(&'static str, &'static str)];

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

/// Those of a [`Status`](crate::status::Status).
pub(crate) const STATUS: &[Field] = &[
    field("observedGeneration", Count),
    field("conditions", List(&Object(CONDITION))),
    field("inputs", List(&Object(INPUT))),
];

/// Less the fields that every kind has. `status` is the tables that make up its status.
pub(crate) fn of_kind(
    kind: &str,
    spec: &'static [Field],
    status: &[&'static [Field]],
    glossaries: &[Glossary],
    place: &Place,
) -> Value {
    let part = |name: &str, tables: &[&'static [Field]]| {
        let path = format!("{kind}.{name}");
        let mut part = json!({"type": "object", "description": meaning(&path, glossaries)});
        for table in tables {
            let mut fields = schema(Shape::Object(table), &path, glossaries, place);
            for (name, field) in fields["properties"].as_object_mut().into_iter().flatten() {
                part["properties"][name] = field.take();
            }
        }
        part
    };
    json!({
        "type": "object",
        "description": meaning(kind, glossaries).unwrap_or_default(),
        "properties": {"spec": part("spec", &[spec]), "status": part("status", status)},
    })
}

fn schema(shape: Shape, path: &str, glossaries: &[Glossary], place: &Place) -> Value {
    match shape {
        Shape::Any => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Count => json!({"type": "integer", "minimum": 0}),
        Shape::Text => json!({"type": "string"}),
        Shape::Quantity | Shape::CountOrText => json!({"type": "string", "x-kubernetes-int-or-string": true}),
        Shape::List(item) => json!({"type": "array", "items": schema(*item, path, glossaries, place)}),
        Shape::Map(item) => {
            json!({"type": "object", "additionalProperties": schema(*item, path, glossaries, place)})
        }
        Shape::Object(fields) => {
            let properties: Map<_, _> = fields
                .iter()
                .filter_map(|field| field.at(place))
                .map(|field| (field.name.to_owned(), property(&field, path, glossaries, place)))
                .collect();
            json!({"type": "object", "properties": properties})
        }
    }
}

fn meaning(path: &str, glossaries: &[Glossary]) -> Option<&'static str> {
    let fits =
        |name: &str| path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let fitting = glossaries.iter().copied().flatten().filter(|(name, _)| fits(name));
    fitting.max_by_key(|(name, _)| name.len()).map(|(_, meaning)| *meaning)
}

fn property(field: &Field, parent: &str, glossaries: &[Glossary], place: &Place) -> Value {
    let path = format!("{parent}.{}", field.name);
    let (description, glossaries) = match field.treatment {
        Treatment::Warned(message) => (Some(format!("Accepted with a warning: {message}.")), &[][..]),
        Treatment::Refused(message) => (Some(format!("Refused: {message}.")), &[][..]),
        _ => (meaning(&path, glossaries).map(str::to_owned), glossaries),
    };
    let mut property = schema(field.shape, &path, glossaries, place);
    if let Some(description) = description {
        property["description"] = description.into();
    }
    property
}

/// The path and description of a schema and its fields, but for those beneath one that has no effect.
#[cfg(test)]
pub(crate) fn descriptions(schema: &Value, path: &str) -> Vec<(String, String)> {
    let text = schema["description"].as_str().unwrap_or_default();
    let mut found = vec![(path.to_owned(), text.to_owned())];
    if !text.starts_with("Accepted with a warning") && !text.starts_with("Refused") {
        let fields = schema.get("items").unwrap_or(schema)["properties"].as_object().into_iter().flatten();
        found.extend(fields.flat_map(|(name, field)| descriptions(field, &format!("{path}.{name}"))));
    }
    found
}
