//! Where a document came from, so that what is said about it has a file and a line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearth_model::Findings;
use serde_json::Value;

use super::document::Node;
use super::files;
use super::parser::{self, Schema};
use crate::{Place, Problem, Severity, serverless};

#[derive(Clone, Debug)]
pub struct Origin {
    /// Absolute. `None` for standard input.
    pub folder: Option<PathBuf>,
    /// What the document describes, once that is known.
    pub title: Option<String>,
    file: String,
    node: Arc<Node>,
    /// For an object that was made from the document, and so has other fields than that.
    sources: Vec<Source>,
}

/// The key of a document that a field of an object was made from.
#[derive(Clone, Debug)]
pub struct Source {
    pub field: String,
    pub key: String,
    /// Whether what lies beneath the two has the same names.
    pub is_copy: bool,
}

impl Source {
    pub fn new(field: &str, key: &str) -> Self {
        Self { field: field.to_owned(), key: key.to_owned(), is_copy: false }
    }

    fn key_of(&self, field: &str) -> Option<String> {
        let rest = field.strip_prefix(&self.field)?;
        let is_within = self.field.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']);
        is_within.then(|| format!("{}{}", self.key, if self.is_copy { rest } else { "" }))
    }
}

/// The documents of a file, with lists opened.
pub fn read(path: &Path) -> Result<Vec<Origin>, Problem> {
    let file = files::label(path);
    let text = files::read(path)
        .map_err(|error| Problem::in_file(&file, None, format!("cannot read it: {error}")))?;
    let folder = files::folder_of(path);
    let mut nodes = parser::parse(&file, &text, Schema::Kubectl)?;
    if nodes.iter().any(serverless::is_service) {
        let again = parser::parse(&file, &text, Schema::Serverless)?;
        nodes
            .iter_mut()
            .zip(again)
            .filter(|(_, it)| serverless::is_service(it))
            .for_each(|(it, again)| *it = again);
    }
    let origin = |node: Node| Origin {
        folder: folder.clone(),
        title: None,
        file: file.clone(),
        node: node.into(),
        sources: Vec::new(),
    };
    Ok(nodes.into_iter().flat_map(Node::into_objects).map(origin).collect())
}

impl Origin {
    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    pub fn with_node(&self, node: Node) -> Self {
        Self { node: node.into(), ..self.clone() }
    }

    pub fn with_sources(&self, sources: Vec<Source>) -> Self {
        Self { sources, ..self.clone() }
    }

    pub fn to_json(&self) -> Value {
        self.node.to_json()
    }

    /// Of a field at the top, whatever the letter case of its key. Empty if there is none.
    pub fn text(&self, key: &str) -> &str {
        self.node.text(key)
    }

    /// With an empty `field`, of the whole document.
    pub fn place(&self, field: &str) -> Place {
        let keys = self.sources.iter().filter_map(|it| Some((it.field.len(), it.key_of(field)?)));
        let key = keys.max_by_key(|(closeness, _)| *closeness).map(|(_, key)| key);
        let field = key.as_deref().unwrap_or(field);
        Place {
            file: self.file.clone(),
            line: self.node.line_of(field),
            object: self.title.clone(),
            field: (!field.is_empty()).then(|| field.to_owned()),
        }
    }

    pub fn problem(&self, severity: Severity, field: &str, message: impl Into<String>) -> Problem {
        Problem { severity, place: self.place(field), message: message.into() }
    }

    pub fn error(&self, field: &str, message: impl Into<String>) -> Problem {
        self.problem(Severity::Error, field, message)
    }

    pub fn warning(&self, field: &str, message: impl Into<String>) -> Problem {
        self.problem(Severity::Warning, field, message)
    }

    /// For a server's warning, which may start with a field's path.
    pub fn remark(&self, text: &str) -> Problem {
        let (field, message) =
            text.split_once(": ").filter(|(field, _)| !field.contains(' ')).unwrap_or(("", text));
        self.warning(field, message)
    }

    /// An unknown field is an error, since what it was meant to do would not happen.
    pub fn problems(&self, findings: Findings) -> Vec<Problem> {
        let errors = findings.unknown_fields.into_iter().chain(findings.errors);
        let warnings = findings.warnings.into_iter().map(|it| self.warning(&it.field, it.message));
        errors.map(|it| self.error(&it.field, it.message)).chain(warnings).collect()
    }

    /// The last value of a key wins, which loses a whole object where a separator was forgotten.
    pub fn repeated_keys(&self) -> Vec<Problem> {
        let repeated = self.node.repeated_keys("");
        if repeated.iter().any(|field| field == "kind") {
            return vec![self.error("kind", "is given twice; put a line with --- between two objects")];
        }
        repeated
            .iter()
            .map(|field| self.warning(field, "is given twice, and only this value counts"))
            .collect()
    }

    /// For a second definition of what `first` defines.
    pub fn duplicate(&self, first: &Self, is_same: bool, in_spec_folder: bool) -> Problem {
        let severity = if is_same && !in_spec_folder { Severity::Warning } else { Severity::Error };
        let (how, position) =
            (if is_same { "already defined" } else { "defined differently" }, first.place("").position());
        self.problem(severity, "", format!("is {how} at {position}; keep one of the two"))
    }
}
