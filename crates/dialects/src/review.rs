//! Collects what admission has to say about an object.

use std::fmt::Display;

use hearth_model::{FieldIssue, Findings};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Place;
use crate::shape::{self, Field};
use crate::status::{Reason, Verdict};

#[derive(Default)]
pub(crate) struct Review {
    pub findings: Findings,
    pub reading: Reading,
    pub place: Place,
}

/// Whose habits a document was written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Api,
    /// Fission's client takes a number or a boolean for a string, and drops unknown fields. Here each of
    /// those gets a warning, but a field that looks misspelt is still unknown.
    SpecFolder,
    /// Upstream has no schema, so files have stale fields and numbers for strings. Each gets a warning.
    Schemaless,
}

impl Review {
    pub fn new(reading: Reading) -> Self {
        Self { reading, ..Self::default() }
    }

    pub fn at(place: &Place) -> Self {
        Self { place: place.clone(), ..Self::default() }
    }

    pub fn refuse(&mut self, field: impl Display, message: impl Display) {
        self.findings.errors.push(issue(field, message));
    }

    pub fn warn(&mut self, field: impl Display, message: impl Display) {
        self.findings.warnings.push(issue(field, message));
    }

    pub fn unknown(&mut self, field: impl Display, message: impl Display) {
        match self.reading {
            Reading::Schemaless => self.warn(field, message),
            Reading::Api | Reading::SpecFolder => self.findings.unknown_fields.push(issue(field, message)),
        }
    }

    pub fn has_refused(&self, path_prefix: &str) -> bool {
        self.findings.errors.iter().any(|error| error.field.starts_with(path_prefix))
    }

    /// Tidies `object` and reads its spec, unless a value has the wrong type.
    pub fn read_spec<T: DeserializeOwned>(
        &mut self,
        object: &mut Value,
        spec: &'static [Field],
    ) -> Option<T> {
        if !shape::conform_object(object, spec, self) {
            return None;
        }
        if object["spec"].is_null() {
            let fields = shape::names_in_effect(spec, &self.place).join(", ");
            self.refuse("spec", format_args!("is required; its fields are {fields}"));
            return None;
        }
        self.read(object["spec"].clone(), "spec")
    }

    /// Nulls count as unset.
    pub fn read<T: DeserializeOwned>(&mut self, mut value: Value, field: &str) -> Option<T> {
        remove_nulls(&mut value);
        serde_json::from_value(value).map_err(|error| self.refuse(field, error)).ok()
    }
}

/// What `check` reads, unless it refuses something.
pub(crate) fn strictly<T>(place: &Place, check: impl FnOnce(&mut Review) -> Option<T>) -> Result<T, Verdict> {
    let mut review = Review::at(place);
    let checked = check(&mut review);
    let errors: Vec<_> = review.findings.errors.iter().map(ToString::to_string).collect();
    checked.filter(|_| errors.is_empty()).ok_or_else(|| Verdict::new(Reason::InvalidSpec, errors.join("\n")))
}

fn issue(field: impl Display, message: impl Display) -> FieldIssue {
    FieldIssue { field: field.to_string(), message: message.to_string() }
}

pub(crate) fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}
