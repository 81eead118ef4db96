//! Parses YAML or JSON as kubectl does, and remembers the line of each field.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, Spanned, UserMessageFormatter};

use super::syntax;
use crate::Problem;

const MAX_DOCUMENTS: usize = 20_000;
const MAX_NODES: usize = 2_000_000;

/// A value, with the line of its key or else its own.
#[derive(Clone, Debug)]
pub struct Node {
    pub line: Option<u64>,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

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

impl Node {
    /// A field that is null is left out, but a key of a Secret or a ConfigMap is then empty, as for a server.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(fields) => {
                let set = fields.iter().filter(|(_, node)| !node.is_null());
                let value = |key: &str, node: &Self| match key {
                    "data" | "stringData" => node.to_entries(),
                    _ => node.to_json(),
                };
                Value::Object(set.map(|(key, node)| (key.clone(), value(key, node))).collect())
            }
        }
    }

    fn to_entries(&self) -> Value {
        let Content::Map(entries) = &self.content else { return self.to_json() };
        let value = |node: &Self| if node.is_null() { "".into() } else { node.to_json() };
        entries.iter().map(|(key, node)| (key.clone(), value(node))).collect()
    }

    /// The items of a list, of a `kind: List` or of a list of one kind such as `FunctionList`; or else itself.
    pub fn into_objects(self) -> Vec<Self> {
        let items = match &self.content {
            Content::List(_) => Some(&self),
            _ => self.field("items").filter(|_| self.text("kind").ends_with("List")),
        };
        match items.map(|items| &items.content) {
            Some(Content::List(items)) => {
                let items = items.iter().filter(|item| !item.is_null());
                items.flat_map(|item| self.lend_kind(item.clone()).into_objects()).collect()
            }
            Some(Content::Scalar(Value::Null)) => Vec::new(),
            _ => vec![self],
        }
    }

    /// An API server names the kind of a `SecretList`'s items only once.
    fn lend_kind(&self, mut item: Self) -> Self {
        let kind = self.text("kind").strip_suffix("List").unwrap_or_default();
        let (is_lent, line) = (!kind.is_empty() && item.field("kind").is_none(), item.line);
        if let (true, Content::Map(fields)) = (is_lent, &mut item.content) {
            let lent = [("kind", kind), ("apiVersion", self.text("apiVersion"))];
            fields.extend(
                lent.map(|(key, text)| (key.into(), Self { line, content: Content::Scalar(text.into()) })),
            );
        }
        item
    }

    /// Of a field, whatever the letter case of its key. Empty if there is none.
    pub fn text(&self, name: &str) -> &str {
        match self.field(name).map(|node| &node.content) {
            Some(Content::Scalar(Value::String(text))) => text,
            _ => "",
        }
    }

    /// Their paths, given this node's own.
    pub fn repeated_keys(&self, path: &str) -> Vec<String> {
        let mut repeated = Vec::new();
        match &self.content {
            Content::Scalar(_) => {}
            Content::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    repeated.extend(item.repeated_keys(&format!("{path}[{index}]")));
                }
            }
            Content::Map(fields) => {
                let mut seen = HashSet::new();
                for (key, node) in fields {
                    let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                    repeated.extend(node.repeated_keys(&path));
                    repeated.extend((!seen.insert(key)).then_some(path));
                }
            }
        }
        repeated
    }

    /// The line of a field such as `spec.methods[0]`, or of the nearest one around it.
    pub fn line_of(&self, field: &str) -> Option<u64> {
        let field = field.trim_start_matches(['.', '[', ']']);
        // A key may itself hold dots, so keys are tried against the path and not the other way round.
        let after = |key: &str| {
            let (head, rest) = field.split_at_checked(key.len())?;
            (head.eq_ignore_ascii_case(key) && (rest.is_empty() || rest.starts_with(['.', '[', ']'])))
                .then_some(rest)
        };
        let inner = match &self.content {
            Content::Scalar(_) => None,
            Content::List(items) => field
                .split_once(']')
                .and_then(|(index, rest)| items.get(index.parse::<usize>().ok()?)?.line_of(rest)),
            Content::Map(fields) => fields.iter().rev().find_map(|(key, node)| node.line_of(after(key)?)),
        };
        inner.or(self.line)
    }

    fn field(&self, name: &str) -> Option<&Self> {
        let Content::Map(fields) = &self.content else { return None };
        fields.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, node)| node)
    }

    /// By its exact key.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.entries().iter().rfind(|(key, _)| key == name).map(|(_, node)| node)
    }

    /// Empty for anything but a map.
    pub fn entries(&self) -> &[(String, Self)] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    /// Of a string, a number or a boolean.
    pub fn to_text(&self) -> Option<String> {
        match &self.content {
            Content::Scalar(Value::String(text)) => Some(text.clone()),
            Content::Scalar(value) if !value.is_null() => Some(value.to_string()),
            _ => None,
        }
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        let inner = match &self.content {
            Content::Scalar(value) => value.as_str().map_or(0, str::len),
            Content::List(items) => items.iter().map(Self::size).sum(),
            Content::Map(entries) => entries.iter().map(|(key, node)| key.len() + node.size()).sum(),
        };
        size_of::<Self>() + inner
    }

    pub fn without_lines(self) -> Self {
        let content = match self.content {
            Content::List(items) => Content::List(items.into_iter().map(Self::without_lines).collect()),
            Content::Map(entries) => {
                Content::Map(entries.into_iter().map(|(key, node)| (key, node.without_lines())).collect())
            }
            scalar => scalar,
        };
        Self { line: None, content }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn from_json(value: Value) -> Self {
        let content = match value {
            Value::Array(items) => Content::List(items.into_iter().map(Self::from_json).collect()),
            Value::Object(fields) => {
                Content::Map(fields.into_iter().map(|(key, value)| (key, Self::from_json(value))).collect())
            }
            scalar => Content::Scalar(scalar),
        };
        Self { line: None, content }
    }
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
