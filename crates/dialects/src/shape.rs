//! The fields that a kind has, their types, and what becomes of those that hearth cannot honour.

pub(crate) mod schema;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Place;
use crate::kubernetes::Quantity;
use crate::review::{Reading, Review};

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// Not looked into.
    Any,
    Flag,
    /// A whole number that is not negative.
    Count,
    Text,
    /// Such as a port, which has a number and may have a name.
    CountOrText,
    Quantity,
    List(&'static Shape),
    Map(&'static Shape),
    Object(&'static [Field]),
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    name: &'static str,
    shape: Shape,
    treatment: Treatment,
}

/// What is said about a field that is set.
#[derive(Clone, Copy)]
enum Treatment {
    /// Nothing: it takes effect, or its kind's admission judges it.
    Read,
    Warned(&'static str),
    Refused(&'static str),
    /// These two are said only on one machine. A cluster honours the field.
    WarnedLocally(&'static str),
    RefusedLocally(&'static str),
    /// On one machine there is no such field.
    OnCluster,
}

pub(crate) const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, treatment: Treatment::Read }
}

pub(crate) const fn warned(name: &'static str, shape: Shape, message: &'static str) -> Field {
    Field { name, shape, treatment: Treatment::Warned(message) }
}

pub(crate) const fn refused(name: &'static str, shape: Shape, message: &'static str) -> Field {
    Field { name, shape, treatment: Treatment::Refused(message) }
}

pub(crate) const fn warned_locally(name: &'static str, shape: Shape, message: &'static str) -> Field {
    Field { name, shape, treatment: Treatment::WarnedLocally(message) }
}

pub(crate) const fn refused_locally(name: &'static str, shape: Shape, message: &'static str) -> Field {
    Field { name, shape, treatment: Treatment::RefusedLocally(message) }
}

pub(crate) const fn on_cluster(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, treatment: Treatment::OnCluster }
}

impl Field {
    /// `None` where there is no such field.
    fn at(&self, place: &Place) -> Option<Self> {
        let treatment = match (self.treatment, place) {
            (Treatment::OnCluster, Place::Machine) => return None,
            (Treatment::WarnedLocally(message), Place::Machine) => Treatment::Warned(message),
            (Treatment::RefusedLocally(message), Place::Machine) => Treatment::Refused(message),
            (treatment, _) => treatment,
        };
        Some(Self { treatment, ..*self })
    }
}

/// `base`, with each of `changes` in the place of the field of its name. `N` is the length of `base`.
pub(crate) const fn replaced<const N: usize>(base: &[Field], changes: &[Field]) -> [Field; N] {
    let mut fields = [field("", Shape::Any); N];
    fields.copy_from_slice(base);
    let mut change = 0;
    while change < changes.len() {
        // A name that `base` lacks runs past its end, and so does not compile.
        let mut index = 0;
        while !fields[index].name.eq_ignore_ascii_case(changes[change].name) {
            index += 1;
        }
        fields[index] = changes[change];
        change += 1;
    }
    fields
}

/// [`replaced`], with the length worked out.
macro_rules! amended {
    ($base:expr, $changes:expr $(,)?) => {
        &const {
            const CHANGES: &[$crate::shape::Field] = $changes;
            $crate::shape::replaced::<{ $base.len() }>($base, CHANGES)
        }
    };
}
pub(crate) use amended;

/// Of the fields that get neither a warning nor a refusal.
pub(crate) fn names_in_effect(fields: &[Field], place: &Place) -> Vec<&'static str> {
    let fields = fields.iter().filter_map(|field| field.at(place));
    let is_idle = |field: &Field| matches!(field.treatment, Treatment::Warned(_) | Treatment::Refused(_));
    fields.filter(|field| !is_idle(field)).map(|field| field.name).collect()
}

/// Corrects letter case and removes unknown fields. Returns whether every value has the right type.
pub(crate) fn conform_object(object: &mut Value, spec: &'static [Field], review: &mut Review) -> bool {
    let fields = [
        field("apiVersion", Shape::Text),
        field("kind", Shape::Text),
        field("metadata", Shape::Any),
        field("spec", Shape::Object(spec)),
        field("status", Shape::Any),
    ];
    conform_document(object, &fields, review)
}

/// The same, for a document with these fields at its top.
pub(crate) fn conform_document(object: &mut Value, fields: &[Field], review: &mut Review) -> bool {
    let Some(map) = object.as_object_mut() else {
        review.refuse("(document)", format_args!("must be an object, not {}", describe(object)));
        return false;
    };
    conform_fields(map, fields, "", review)
}

pub(crate) fn conform(value: &mut Value, shape: Shape, path: &str, review: &mut Review) -> bool {
    let mut well_typed = true;
    match (shape, &mut *value) {
        (Shape::Any, _)
        | (_, Value::Null)
        | (Shape::Flag, Value::Bool(_))
        | (Shape::Text | Shape::CountOrText, Value::String(_)) => {}
        (Shape::Count | Shape::CountOrText, Value::Number(number)) if number.is_u64() => {}
        // YAML allows `1e3` and `1.0` for a whole number.
        (Shape::Count, Value::Number(number))
            if let Some(whole) = number.as_f64().filter(|float| *float >= 0.0 && float.fract() == 0.0) =>
        {
            *number = (whole as u64).into();
        }
        (Shape::Quantity, quantity) if Quantity::deserialize(&*quantity).is_ok() => {}
        (Shape::List(shape), Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                well_typed &= conform(item, *shape, &format!("{path}[{index}]"), review);
            }
        }
        (Shape::Map(shape), Value::Object(map)) => {
            for (key, item) in map {
                well_typed &= conform(item, *shape, &format!("{path}.{key}"), review);
            }
        }
        (Shape::Object(fields), Value::Object(map)) => well_typed = conform_fields(map, fields, path, review),
        (Shape::Text, found @ (Value::Number(_) | Value::Bool(_))) if review.reading != Reading::Api => {
            *found = found.to_string().into();
            review.warn(path, format_args!("counts as the string {found}; put it in quotes"));
        }
        (_, found) => {
            let hint = match (shape, &*found) {
                (Shape::Text, Value::Number(_) | Value::Bool(_)) => "; put it in quotes",
                (Shape::Count, Value::String(text)) if text.parse::<u64>().is_ok() => "; remove the quotes",
                (Shape::Flag, Value::String(text)) if text.parse::<bool>().is_ok() => "; remove the quotes",
                _ => "",
            };
            review.refuse(path, format_args!("must be {}, not {}{hint}", shape.expected(), describe(found)));
            well_typed = false;
        }
    }
    well_typed
}

fn conform_fields(map: &mut Map<String, Value>, fields: &[Field], parent: &str, review: &mut Review) -> bool {
    let fields = &Vec::from_iter(fields.iter().filter_map(|field| field.at(&review.place)));
    let path = |name: &str| if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
    let strays = map.keys().filter(|key| fields.iter().all(|field| field.name != *key));
    for key in strays.cloned().collect::<Vec<_>>() {
        let value = map.remove(&key).unwrap_or_default();
        match fields.iter().find(|field| field.name.eq_ignore_ascii_case(&key)) {
            // A patch in the user's spelling arrives beside the stored one, and is the newer.
            Some(field) => {
                let replaced = map.insert(field.name.to_owned(), value.clone());
                if replaced.is_some_and(|replaced| replaced != value) {
                    review.warn(path(field.name), format_args!("is replaced by the value of {key:?}"));
                }
            }
            None if let [place] = &places_of(&key, fields)[..] => {
                let (field, place) = (path(&key), path(place));
                if review.reading == Reading::SpecFolder {
                    review.warn(
                        field,
                        format_args!("unknown field; it is dropped here, and belongs at {place}"),
                    );
                } else {
                    review.unknown(field, format_args!("unknown field; it belongs at {place}"));
                }
            }
            None => match nearest(&key, fields) {
                Some(name) => {
                    review.unknown(path(&key), format_args!("unknown field; did you mean {name:?}?"))
                }
                None if review.reading == Reading::SpecFolder => {
                    review.warn(path(&key), "unknown field; it is dropped, as by Fission's client")
                }
                None => review.unknown(path(&key), "unknown field"),
            },
        }
    }

    let mut well_typed = true;
    for field in fields {
        let Some(value) = map.get_mut(field.name) else { continue };
        let path = path(field.name);
        well_typed &= conform(value, field.shape, &path, review);
        match field.treatment {
            Treatment::Warned(message) if field.shape.is_set(value) => review.warn(path, message),
            Treatment::Refused(message) if field.shape.is_set(value) => review.refuse(path, message),
            _ => {}
        }
    }
    well_typed
}

/// The paths, from an object with these fields, of each field of that name within it.
fn places_of(key: &str, fields: &[Field]) -> Vec<String> {
    let places = fields.iter().flat_map(|field| match field.shape {
        _ if field.name.eq_ignore_ascii_case(key) => vec![field.name.to_owned()],
        Shape::Object(inner) => {
            places_of(key, inner).iter().map(|it| format!("{}.{it}", field.name)).collect()
        }
        _ => Vec::new(),
    });
    places.collect()
}

fn nearest(key: &str, fields: &[Field]) -> Option<&'static str> {
    const MIN_SIMILARITY: f64 = 0.75;
    const MAX_KEY_BYTES: usize = 64;
    let key = (key.len() <= MAX_KEY_BYTES).then(|| key.to_ascii_lowercase())?;
    // Jaro alone would take a name for any key that starts with it.
    let is_comparable =
        |field: &&Field| field.name.len().abs_diff(key.len()) * 2 <= field.name.len().max(key.len());
    let scored = fields
        .iter()
        .filter(is_comparable)
        .map(|field| (strsim::jaro(&key, &field.name.to_ascii_lowercase()), field.name));
    scored
        .filter(|(score, _)| *score >= MIN_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

impl Shape {
    pub(crate) const fn fields(self) -> &'static [Field] {
        if let Self::Object(fields) = self { fields } else { &[] }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::Any => "anything",
            Self::Flag => "true or false",
            Self::Count => "a whole number, 0 or more",
            Self::Text => "a string",
            Self::CountOrText => "a whole number or a name",
            Self::Quantity => "a quantity such as 250m or 128Mi",
            Self::List(_) => "a list",
            Self::Map(_) | Self::Object(_) => "an object",
        }
    }

    /// Go clients write out the zero value of every field that the user left alone.
    pub(crate) fn is_set(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Null) => false,
            (Self::Flag, Value::Bool(flag)) => *flag,
            (Self::Count, Value::Number(number)) => number.as_u64() != Some(0),
            (_, Value::Bool(_) | Value::Number(_)) => true,
            (_, Value::String(text)) => !text.is_empty(),
            (_, Value::Array(items)) => !items.is_empty(),
            (_, Value::Object(map)) => map.values().any(|value| Self::Any.is_set(value)),
        }
    }
}

fn describe(value: &Value) -> String {
    const MAX_QUOTED_BYTES: usize = 40;
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) if text.len() > MAX_QUOTED_BYTES => "a string".to_owned(),
        scalar => scalar.to_string(),
    }
}
