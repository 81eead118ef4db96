//! Reads one key of a serverless.yml, and keeps what is wrong with it.

use std::cell::RefCell;

use hearth_dialects::kubeless::holds_restriction;
use serde_json::{Map, Value};

use crate::manifest::document::{Content, Node};
use crate::manifest::origin::Origin;
use crate::{Problem, Severity};

const MAX_TYPING_SLIPS: usize = 2;
/// Without one of these, other objects or routes would be made, and the live ones deleted or opened.
const DECIDING_KEYS: [&str; 13] = [
    "functions",
    "handler",
    "events",
    "namespace",
    "stage",
    "ingress",
    "hostname",
    "path",
    "method",
    "queue",
    "topic",
    "basicAuthSecretName",
    "additionalAnnotations",
];
/// Keys that make objects, and the only place where each does.
const HOMES: [(&str, &str); 7] = [
    ("functions", "at the top"),
    ("ingress", "under provider"),
    ("handler", "under a function"),
    ("events", "under a function"),
    ("http", "in a function's events"),
    ("schedule", "in a function's events"),
    ("trigger", "in a function's events"),
];

/// A key that is absent or null has no node. A value of the wrong type is refused, and reads as absent.
#[derive(Clone)]
pub struct Setting<'a> {
    pub path: String,
    node: Option<&'a Node>,
    origin: &'a Origin,
    problems: &'a RefCell<Vec<Problem>>,
}

impl<'a> Setting<'a> {
    pub fn root(origin: &'a Origin, problems: &'a RefCell<Vec<Problem>>) -> Self {
        Self { path: String::new(), node: Some(origin.node()), origin, problems }
    }

    pub fn get(&self, name: &str) -> Self {
        let path = if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) };
        self.at(path, self.node.and_then(|node| node.get(name)))
    }

    fn at(&self, path: String, node: Option<&'a Node>) -> Self {
        Self { path, node: node.filter(|node| !node.is_null()), origin: self.origin, problems: self.problems }
    }

    pub fn is_set(&self) -> bool {
        self.node.is_some_and(|node| node.as_str() != Some(""))
    }

    pub fn is_map(&self) -> bool {
        self.node.is_some_and(|node| matches!(node.content, Content::Map(_)))
    }

    pub fn is_list(&self) -> bool {
        self.node.is_some_and(|node| matches!(node.content, Content::List(_)))
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_set() || !other.is_set() { self } else { other }
    }

    pub fn json(&self) -> Value {
        self.node.map(Node::to_json).unwrap_or_default()
    }

    /// A number or a boolean counts as text, and empty text as none.
    pub fn text(&self) -> Option<String> {
        self.typed(self.node?.to_text(), "text").filter(|text| !text.is_empty())
    }

    /// Whatever it is, as the plugin makes text of it.
    pub fn forced_text(&self) -> String {
        self.node.map(|node| node.to_text().unwrap_or_else(|| node.to_json().to_string())).unwrap_or_default()
    }

    /// Variables give text, so that counts too.
    pub fn flag(&self) -> bool {
        let flag = match self.forced_text().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" | "" => Some(false),
            _ => None,
        };
        self.typed(flag, "true or false").unwrap_or_default()
    }

    pub fn port(&self) -> Option<u16> {
        self.typed(self.text()?.parse().ok().filter(|port| *port > 0), "a number from 1 to 65535")
    }

    /// Anything but a list is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.node.map(|node| &node.content) {
            Some(Content::List(items)) => {
                let item = |(index, node)| self.at(format!("{}[{index}]", self.path), Some(node));
                items.iter().enumerate().map(item).filter(Self::is_set).collect()
            }
            _ => Vec::from_iter(self.is_set().then(|| self.clone())),
        }
    }

    /// In the file's order.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let Some(node) = self.node.filter(|_| self.is_set()) else { return Vec::new() };
        self.typed(self.is_map().then_some(()), "a map of keys and values; check the indentation");
        let counts =
            |(name, inner): &&(String, Node)| node.get(name).is_some_and(|it| std::ptr::eq(it, inner));
        node.entries().iter().filter(counts).map(|(name, _)| (name.as_str(), self.get(name))).collect()
    }

    /// For labels and annotations.
    pub fn texts(&self) -> Map<String, Value> {
        self.entries().into_iter().map(|(name, key)| (name.to_owned(), key.forced_text().into())).collect()
    }

    /// Names each key that is not among `known`.
    pub fn expect_keys(&self, known: &[&str]) {
        for (name, key) in self.entries().into_iter().filter(|(name, _)| !known.contains(name)) {
            let slips = |it: &&&str| strsim::osa_distance(&it.to_lowercase(), &name.to_lowercase());
            let close = known.iter().filter(|it| slips(it) <= MAX_TYPING_SLIPS).min_by_key(slips);
            let home = HOMES.iter().find(|(it, _)| *it == name);
            let names_guard = name.to_lowercase().contains("auth") && key.is_set() && key.json() != false;
            let is_guard = names_guard || holds_restriction(name, &key.json());
            match (close, home) {
                (_, Some((_, home))) => key.refuse(format!("is not read here; it belongs {home}, so check the indentation")),
                (Some(close), _) if DECIDING_KEYS.contains(close) && !self.get(close).is_set() => {
                    key.refuse(format!("unknown key; did you mean {close}?"))
                }
                _ if is_guard => key.refuse(
                    "would not keep anyone out, as hearth does not read it; remove it, or use provider.ingress.basicAuthSecretName",
                ),
                (Some(close), _) => key.warn(format!("unknown key, which has no effect; did you mean {close}?")),
                (None, _) => key.warn(format!(
                    "unknown key, which has no effect; here hearth reads {}",
                    known.join(", ")
                )),
            }
        }
    }

    pub fn warn_if_set(&self, message: &str) {
        if self.is_set() {
            self.warn(message);
        }
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.say(Severity::Warning, message);
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.say(Severity::Error, message);
    }

    pub fn say(&self, severity: Severity, message: impl Into<String>) {
        self.problems.borrow_mut().push(self.origin.problem(severity, &self.path, message));
    }

    fn typed<T>(&self, value: Option<T>, wanted: &str) -> Option<T> {
        if value.is_none() {
            self.refuse(format!("must be {wanted}"));
        }
        value
    }
}
