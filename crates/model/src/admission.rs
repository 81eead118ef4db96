//! What a dialect says about its kinds, and about an object that is about to be stored.

use std::fmt;

/// A namespaced kind that a dialect serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindInfo {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
    pub categories: &'static [&'static str],
}

/// Something to say about one field, such as `spec.methods[0]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldIssue {
    pub field: String,
    pub message: String,
}

impl fmt::Display for FieldIssue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// The verdict on one object. It is stored only if `errors` is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub errors: Vec<FieldIssue>,
    /// Fields that are accepted but have no effect, or a different one than upstream.
    pub warnings: Vec<FieldIssue>,
    /// Fields that the kind does not have. The client chooses whether they are errors.
    pub unknown_fields: Vec<FieldIssue>,
}
