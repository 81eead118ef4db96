//! Something to say about the input, and where.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub severity: Severity,
    pub place: Place,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
    /// Something that is referred to is not in the input. Only `check` says so, as `apply` has a server
    /// that may hold it.
    Absent,
    /// Something is not in the input that has to be. `check` may have been given a part and only warns,
    /// but `apply` cannot go on.
    Incomplete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    pub file: String,
    pub line: Option<u64>,
    /// Such as `Function shop/orders`.
    pub object: Option<String>,
    pub field: Option<String>,
}

impl Problem {
    /// About a file's text, where there is no object to name.
    pub(crate) fn in_file(file: &str, line: Option<u64>, message: String) -> Self {
        Self {
            severity: Severity::Error,
            place: Place { file: file.to_owned(), line, ..Place::default() },
            message,
        }
    }

    pub(crate) fn stops_apply(&self) -> bool {
        matches!(self.severity, Severity::Error | Severity::Incomplete)
    }
}

impl Place {
    /// `file:line`, as editors and terminals know it.
    pub fn position(&self) -> String {
        self.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.place.position())?;
        self.place.object.iter().chain(&self.place.field).try_for_each(|part| write!(f, "{part}: "))?;
        f.write_str(&self.message)
    }
}
