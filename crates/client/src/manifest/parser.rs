//! Parses YAML or JSON as kubectl does, or as the Serverless Framework does.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, Spanned, UserMessageFormatter};

use super::document::{Content, Node};
use super::syntax;
use crate::Problem;

const MAX_DOCUMENTS: usize = 20_000;
const MAX_NODES: usize = 2_000_000;

/// Whose rules say what a word without quotes means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    Kubectl,
    /// `NO` and `0123` are text.
    Serverless,
}

/// The documents of one file, without the empty ones.
pub fn parse(file: &str, text: &str, schema: Schema) -> Result<Vec<Node>, Problem> {
    let problem = |line: Option<u64>, message| match line.and_then(|line| syntax::likely_cause(text, line)) {
        Some((line, advice)) => Problem::in_file(file, Some(line), format!("{message}; {advice}")),
        None => Problem::in_file(file, line, message),
    };
    let documents = match serde_saphyr::from_multiple_with_options::<Spanned<Content>>(text, options(schema))
    {
        Ok(documents) => documents.into_iter().map(Node::from).collect(),
        // Several JSON objects in a row are not YAML.
        Err(_) if text.trim_start().starts_with('{') => serde_json::Deserializer::from_str(text)
            .into_iter()
            .map(|value| value.map(Node::from_json))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| problem(Some(error.line() as u64), format!("invalid JSON: {error}")))?,
        Err(error) => {
            let message = format!("invalid YAML: {}", error.render_with_formatter(&UserMessageFormatter));
            return Err(problem(error.location().map(|location| location.line()), message));
        }
    };
    Ok(documents.into_iter().filter(|node| !node.is_null()).collect())
}

fn options(schema: Schema) -> Options {
    let mut budget = Budget::default();
    budget.enforce_alias_anchor_ratio = false;
    budget.max_documents = MAX_DOCUMENTS;
    budget.max_nodes = MAX_NODES;
    budget.max_events = 2 * MAX_NODES;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.legacy_octal_numbers = true;
    options.strict_booleans = schema == Schema::Serverless;
    options.leading_zero_numbers_as_strings = schema == Schema::Serverless;
    // Otherwise a few dozen in a row exhaust a budget.
    options.emit_comments = false;
    // A snippet could show a Secret's value.
    options.with_snippet = false;
    options
}

impl From<Spanned<Content>> for Node {
    fn from(spanned: Spanned<Content>) -> Self {
        Self { line: known_line(&spanned), content: spanned.value }
    }
}

fn known_line<T>(spanned: &Spanned<T>) -> Option<u64> {
    Some(spanned.referenced.line()).filter(|line| *line > 0)
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    /// `1.0` and `1e3` are integers to Kubernetes.
    fn visit_f64<E>(self, value: f64) -> Result<Content, E> {
        let whole = value as i64;
        Ok(Content::Scalar(if whole as f64 == value { whole.into() } else { value.into() }))
    }

    fn visit_str<E>(self, value: &str) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Content, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element::<Spanned<Content>>()? {
            items.push(item.into());
        }
        Ok(Content::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Content, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, content)) = access.next_entry::<Spanned<String>, Content>()? {
            let line = known_line(&key);
            fields.push((key.value, Node { line, content }));
        }
        Ok(Content::Map(fields))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(text: &str) -> Vec<Value> {
        parse("f", text, Schema::Kubectl).unwrap().iter().map(Node::to_json).collect()
    }

    #[test]
    fn yaml_reads_as_it_does_for_kubectl() {
        let text = "---\r\n# none\r\n---\r\na: &x {b: 0644, c: null}\r\nd: {<<: *x, e: 1e3, 80: '1'}\r\nf: 1\r\nf: yes\r\n---\r\n";
        assert_eq!(
            values(text),
            [json!({"a": {"b": 420}, "d": {"b": 420, "e": 1000, "80": "1"}, "f": true})]
        );
    }

    #[test]
    fn json_may_have_tabs_escapes_and_several_objects() {
        assert_eq!(values("{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}"), [json!({"a": "😀/"})]);
        assert_eq!(values("{\"a\": 1}\n{\"b\": null}"), [json!({"a": 1}), json!({})]);
    }

    #[test]
    fn a_field_is_found_on_its_line() {
        let text = "a: 1\n---\nspec:\n  Methods:\n    - GET\n    - FETCH\n  data:\n    a.b: 1\n";
        let document = &parse("f", text, Schema::Kubectl).unwrap()[1];
        let lines = ["spec.methods[1]", "spec.data[a.b]", "spec.absent", "other"]
            .map(|field| document.line_of(field));
        assert_eq!(lines, [6, 8, 3, 3].map(Some));
    }

    #[test]
    fn a_syntax_error_has_a_line_and_quotes_nothing() {
        let problem = parse("f", "a: 1\npassword: hunter2\n  b: [\n", Schema::Kubectl).unwrap_err();
        assert_eq!(problem.place.line, Some(3));
        assert!(!problem.message.contains("hunter2"), "{problem}");
    }
}
