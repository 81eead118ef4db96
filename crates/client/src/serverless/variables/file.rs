//! Reads what `${file(...)}` names.

use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

use super::Outcome;
use crate::manifest::document::Node;
use crate::manifest::parser::{self, Schema};
use crate::manifest::{has_manifest_extension, read_text};

/// `None` if it does not exist.
pub fn read(folder: &Path, name: &str) -> Outcome<Option<Node>> {
    let path = folder.join(name);
    if path.extension().is_some_and(|it| ["js", "cjs", "mjs", "ts"].iter().any(|code| it == *code)) {
        return Err(format!("hearth runs no code to read {name}; put its values in a YAML or JSON file"));
    }
    let text = match read_text(&path) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(format!("cannot read {name}: {error}")),
    };
    if !has_manifest_extension(&path) {
        return Ok(Some(Node::from_json(text.into())));
    }
    let mut documents = parser::parse(name, &text, Schema::Serverless).map_err(|it| it.to_string())?;
    if documents.len() > 1 {
        return Err(format!("{name} holds several documents; remove the lines with ---"));
    }
    // Its lines would be taken for lines of the service's file.
    Ok(Some(documents.pop().map_or(Node::from_json(Value::Null), Node::without_lines)))
}
