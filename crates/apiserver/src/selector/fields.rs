//! Field selectors: `metadata.name=a,type!=b`. A backslash escapes `,`, `=` and itself.

use serde_json::Value;

use crate::object::Key;

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";

pub struct Requirement {
    path: String,
    value: String,
    equal: bool,
}

impl Requirement {
    pub fn is_about_key(&self) -> bool {
        self.path == NAME || self.path == NAMESPACE
    }

    pub fn allows_key(&self, key: &Key) -> bool {
        match self.path.as_str() {
            NAME => self.accepts(&key.name),
            NAMESPACE => self.accepts(&key.namespace),
            _ => true,
        }
    }

    pub fn matches(&self, object: &Value) -> bool {
        let field = self.path.split('.').fold(object, |value, step| &value[step]);
        self.accepts(field.as_str().unwrap_or_default())
    }

    fn accepts(&self, actual: &str) -> bool {
        (actual == self.value) == self.equal
    }
}

pub fn parse(text: &str, selectable: &[&str]) -> Result<Vec<Requirement>, String> {
    let mut escaped = false;
    text.split(|c| {
        let ends_term = c == ',' && !escaped;
        escaped = c == '\\' && !escaped;
        ends_term
    })
    .filter(|term| !term.is_empty())
    .map(|term| requirement(term, selectable))
    .collect()
}

fn requirement(term: &str, selectable: &[&str]) -> Result<Requirement, String> {
    let (left, right) = term.split_once('=').ok_or_else(|| format!("expected = or != in {term:?}"))?;
    let (path, value, equal) = match left.strip_suffix('!') {
        Some(path) => (path, right, false),
        None => (left, right.strip_prefix('=').unwrap_or(right), true),
    };
    let known = [&[NAME, NAMESPACE], selectable].concat();
    if !known.contains(&path) {
        return Err(format!("field label not supported: {path}; use {}", known.join(", ")));
    }
    Ok(Requirement { path: path.into(), value: unescape(value), equal })
}

fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_compared_as_text_and_a_missing_one_is_empty() {
        let object = serde_json::json!({"metadata": {"name": "a"}, "reason": "x,y=z"});
        let selects = |text| parse(text, &["reason"]).unwrap().iter().all(|it| it.matches(&object));
        assert!(selects(r"metadata.name==a,reason=x\,y\=z,metadata.namespace="));
        assert!(!selects("metadata.name!=a"));
    }

    #[test]
    fn an_unknown_field_is_refused_with_the_known_ones() {
        let why = parse("spec.x=1", &[]).err().unwrap();
        assert_eq!(why, "field label not supported: spec.x; use metadata.name, metadata.namespace");
    }
}
