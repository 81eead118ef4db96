//! Parses YAML or JSON as kubectl does, or as the Serverless Framework does.

use std::fmt;

use hearth_apiserver::yaml;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options, Spanned};

use super::document::{Content, Node};
use super::syntax;
use crate::Problem;

const MAX_DOCUMENTS: usize = 20_000;
const MAX_NODES: usize = 2_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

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
    let is_json = text.trim_start().starts_with('{');
    if is_json && let Some((line, excess)) = json_excess(text) {
        return Err(Problem::in_file(
            file,
            Some(line),
            format!("has more than {excess}, which is the limit; split it up"),
        ));
    }
    let documents = match serde_saphyr::from_multiple_with_options::<Spanned<Content>>(text, options(schema))
    {
        Ok(documents) => documents.into_iter().map(Node::from).collect(),
        // Several JSON objects in a row are not YAML.
        Err(_) if is_json => serde_json::Deserializer::from_str(text)
            .into_iter()
            .map(|value| value.map(Node::from_json))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| problem(Some(error.line() as u64), format!("invalid JSON: {error}")))?,
        Err(error) => {
            let line = error.location().map(|location| location.line());
            return Err(match yaml::excess(&error, &options(schema)) {
                Some(excess) => Problem::in_file(file, line, excess),
                None => problem(line, format!("invalid YAML: {}", yaml::describe(&error))),
            });
        }
    };
    Ok(documents.into_iter().filter(|node| !node.is_null()).collect())
}

/// The line where JSON passes a bound, and that bound. Its parser has none, so this counts ahead of it.
fn json_excess(text: &str) -> Option<(u64, String)> {
    let (mut line, mut nodes, mut documents, mut depth) = (1, 0, 0, 0_usize);
    let (mut is_in_string, mut is_escaped) = (false, false);
    for byte in text.bytes() {
        match byte {
            b'\n' => line += 1,
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_string,
            b'"' => (is_in_string, nodes) = (!is_in_string, nodes + usize::from(depth == 0)),
            _ if is_in_string => {}
            b'{' | b'[' => {
                (documents, nodes, depth) = (documents + usize::from(depth == 0), nodes + 1, depth + 1)
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' | b':' => nodes += 1,
            // Numbers and words can follow each other as documents too.
            b' ' | b'\t' | b'\r' => {}
            _ => nodes += usize::from(depth == 0),
        }
        if nodes > MAX_NODES {
            return Some((line, format!("{MAX_NODES} keys and values")));
        } else if documents > MAX_DOCUMENTS {
            return Some((line, format!("{MAX_DOCUMENTS} documents")));
        }
    }
    None
}

fn options(schema: Schema) -> Options {
    let mut options = yaml::options(MAX_NODES, MAX_DOCUMENTS, MAX_TEXT_BYTES);
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.strict_booleans = schema == Schema::Serverless;
    options.leading_zero_numbers_as_strings = schema == Schema::Serverless;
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
