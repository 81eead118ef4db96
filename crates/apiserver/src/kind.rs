//! What the embedding program registers: kinds, and the hooks that judge their objects.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::limits;
use crate::table::Column;

/// A kind of object to serve, in one version.
#[derive(Clone)]
pub struct Kind {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub namespaced: bool,
    pub merging: Merging,
    /// Whether `status` is written through `/status`, and only there.
    pub status_subresource: bool,
    /// Whether a PUT of the object may name an old version, if only the status has changed since.
    /// A cluster answers 409, but nothing is lost, as such a PUT does not write the status.
    pub forgives_missed_status: bool,
    /// Of an object, and of the body that writes it.
    pub max_bytes: usize,
    pub admit: Option<Admit>,
    /// For a kind whose clients expect a webhook's refusal: a 400 with this message, in place of a 422.
    pub refusal_wording: Option<fn(&[FieldIssue]) -> String>,
    /// For `kubectl get`.
    pub columns: Vec<Column>,
    /// OpenAPI v3 for `kubectl explain`, less the fields that every kind has. Only `admit` validates.
    pub schema: Value,
    pub status_on_write: Option<StatusOnWrite>,
}

/// Lets a write to the main resource change the status after all. It is given the admitted object, the
/// status that was sent and the stored object, and returns the status to store if that is another.
pub type StatusOnWrite = fn(&Value, &Value, Option<&Value>) -> Option<Value>;

/// Where server-side apply departs from its rule that a list has one owner and a map one for each key.
///
/// A path such as `containers.*.env` matches at any depth, and `.spec.methods` only from the top.
#[derive(Clone, Copy, Debug, Default)]
pub struct Merging {
    /// Lists whose items have owners, each with the fields that identify an item: none for a set.
    pub lists: &'static [(&'static str, &'static [&'static str])],
    /// Maps that have one owner.
    pub atomic_maps: &'static [&'static str],
}

/// Defaults and judges a new object, given the stored one if this is an update.
///
/// It runs on writes to the main resource, before the generation and no-ops are decided. Of the
/// metadata it may change labels, annotations, finalizers and owners. It runs on the store's only
/// writer, so it must not wait for anything. Server-side apply also shows it the applied configuration,
/// which may be any part of an object, to learn how fields are spelt and which are unknown.
pub type Admit = Arc<dyn Fn(&mut Value, Option<&Value>) -> Verdict + Send + Sync>;

/// A hook's judgement. The object is stored only if `errors` is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub errors: Vec<FieldIssue>,
    pub warnings: Vec<FieldIssue>,
    /// Fields that the hook has removed. The request's `fieldValidation` decides what follows.
    pub unknown_fields: Vec<FieldIssue>,
}

/// Something to say about one field, such as `spec.methods[0]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldIssue {
    pub field: String,
    pub message: String,
}

impl Kind {
    /// A namespaced kind with a `/status` subresource and no hook.
    pub fn custom(
        group: impl Into<String>,
        version: impl Into<String>,
        kind: impl Into<String>,
        plural: impl Into<String>,
    ) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            plural: plural.into(),
            short_names: Vec::new(),
            categories: Vec::new(),
            namespaced: true,
            merging: Merging::default(),
            status_subresource: true,
            forgives_missed_status: false,
            max_bytes: limits::OBJECT_BYTES,
            admit: None,
            refusal_wording: None,
            columns: vec![Column::NAME, Column::AGE],
            schema: json!({"type": "object"}),
            status_on_write: None,
        }
    }

    pub(crate) fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Such as `secrets` or `widgets.example.com`: the name in messages, and the key in the store.
    pub(crate) fn resource_name(&self) -> String {
        self.with_group(&self.plural)
    }

    pub(crate) fn with_group(&self, word: &str) -> String {
        match self.group.as_str() {
            "" => word.to_owned(),
            group => format!("{word}.{group}"),
        }
    }
}

impl Verdict {
    pub(crate) fn refuse(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.errors.push(FieldIssue::new(field, message));
    }

    pub(crate) fn note_unknown(&mut self, field: impl Into<String>) {
        self.unknown_fields.push(FieldIssue::new(field, ""));
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
        self.unknown_fields.extend(other.unknown_fields);
    }
}

impl FieldIssue {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl fmt::Display for FieldIssue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}
