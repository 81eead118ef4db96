//! The fields of built-in kinds. One mistyped object would make a whole list unreadable to typed clients.

use serde_json::Value;

use crate::kind::Verdict;

pub type Fields = &'static [(&'static str, Shape)];

pub enum Shape {
    Any,
    Boolean,
    Int64,
    Text,
    TextMap,
    List(&'static Shape),
    Struct(Fields),
}

/// Drops null and unknown fields from an object, and reports those of the wrong type.
pub fn conform(object: &mut Value, fields: Fields) -> Verdict {
    let mut verdict = Verdict::default();
    check(object, &Shape::Struct(fields), "", &mut verdict);
    verdict
}

fn check(value: &mut Value, shape: &Shape, path: &str, verdict: &mut Verdict) {
    match (shape, value) {
        (Shape::Any, _) | (Shape::Boolean, Value::Bool(_)) | (Shape::Text, Value::String(_)) => {}
        (Shape::Int64, value) if value.is_i64() => {}
        (Shape::TextMap, Value::Object(entries)) => {
            for (key, entry) in entries {
                if entry.is_null() {
                    *entry = "".into();
                }
                check(entry, &Shape::Text, &format!("{path}[{key}]"), verdict);
            }
        }
        (Shape::List(shape), Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                check(item, shape, &format!("{path}[{index}]"), verdict);
            }
        }
        (Shape::Struct(fields), Value::Object(entries)) => entries.retain(|name, entry| {
            if path.is_empty() && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
                return true;
            }
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let Some((_, shape)) = fields.iter().find(|(known, _)| known == name) else {
                verdict.note_unknown(path);
                return false;
            };
            if !entry.is_null() {
                check(entry, shape, &path, verdict);
            }
            !entry.is_null()
        }),
        _ => verdict.refuse(path, format!("must be {}", shape.description())),
    }
}

impl Shape {
    fn description(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Boolean => "true or false",
            Self::Int64 => "an integer",
            Self::Text => "a string; put it in quotes",
            Self::List(_) => "a list",
            Self::TextMap | Self::Struct(_) => "a map",
        }
    }
}
