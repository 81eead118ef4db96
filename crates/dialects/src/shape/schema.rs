//! A table of fields as an OpenAPI v3 schema, so that `kubectl explain` shows just what admission reads.

use serde_json::{Map, Value, json};

use super::{Field, Shape, Treatment};

/// What fields mean, each named by the end of its path. The longest name that fits wins.
pub(crate) type Glossary = &'static [(&'static str, &'static str)];

pub(crate) fn schema(shape: Shape, path: &str, glossaries: &[Glossary]) -> Value {
    match shape {
        Shape::Any => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Count => json!({"type": "integer", "minimum": 0}),
        Shape::Text => json!({"type": "string"}),
        Shape::Quantity => json!({"type": "string", "x-kubernetes-int-or-string": true}),
        Shape::List(item) => json!({"type": "array", "items": schema(*item, path, glossaries)}),
        Shape::Map(item) => {
            json!({"type": "object", "additionalProperties": schema(*item, path, glossaries)})
        }
        Shape::Object(fields) => {
            let properties: Map<_, _> = fields
                .iter()
                .map(|field| (field.name.to_owned(), property(field, path, glossaries)))
                .collect();
            json!({"type": "object", "properties": properties})
        }
    }
}

pub(crate) fn meaning(path: &str, glossaries: &[Glossary]) -> Option<&'static str> {
    let fits =
        |name: &str| path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let fitting = glossaries.iter().copied().flatten().filter(|(name, _)| fits(name));
    fitting.max_by_key(|(name, _)| name.len()).map(|(_, meaning)| *meaning)
}

fn property(field: &Field, parent: &str, glossaries: &[Glossary]) -> Value {
    let path = format!("{parent}.{}", field.name);
    let (description, glossaries) = match field.treatment {
        Treatment::Read => (meaning(&path, glossaries).map(str::to_owned), glossaries),
        Treatment::Warned(message) => (Some(format!("Accepted with a warning: {message}.")), &[][..]),
        Treatment::Refused(message) => (Some(format!("Refused: {message}.")), &[][..]),
    };
    let mut property = schema(field.shape, &path, glossaries);
    if let Some(description) = description {
        property["description"] = description.into();
    }
    property
}
