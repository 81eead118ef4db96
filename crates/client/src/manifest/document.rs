//! A YAML or JSON document that remembers the line of each field.

use std::collections::HashSet;

use serde_json::Value;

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
