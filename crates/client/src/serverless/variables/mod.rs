//! Resolves the Framework's variables. Only what is asked for is resolved, so a variable in some plugin's
//! settings is no obstacle.

mod file;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;
use syntax::{Part, Source};

use crate::manifest::document::{Content, Node};
use crate::manifest::has_manifest_extension;

const DEFAULT_STAGE: &str = "dev";
const SOURCES: &str = "self, env, opt, param, file, sls:stage and strToBool";
const MAX_CHAIN: usize = 32;
const MAX_DEPTH: usize = 96;
/// In bytes. A few lines that each double the one before would otherwise fill the memory.
const MAX_WORK: usize = 64 << 20;

/// What `${opt:...}` reads, by name. The stage is one of them.
pub type Options = BTreeMap<String, String>;

/// The message says what to do.
type Outcome<T> = Result<T, String>;

pub struct Resolver<'a> {
    root: &'a Node,
    folder: &'a Path,
    options: &'a Options,
    environment: fn(&str) -> Option<String>,
    files: HashMap<String, Option<Rc<Node>>>,
    /// The texts that are being evaluated, the outermost first.
    chain: Vec<String>,
    work: usize,
    pub used_options: BTreeSet<String>,
    /// The keys of `custom` that have been read.
    pub used_custom: BTreeSet<String>,
    /// Each with its key.
    pub failures: Vec<(String, String)>,
}

/// A map or a list that is found may still hold variables. Anything else is final.
enum Found {
    Value(Node),
    /// What would supply it.
    Nothing(String),
}

impl<'a> Resolver<'a> {
    pub fn new(
        root: &'a Node,
        folder: &'a Path,
        options: &'a Options,
        environment: fn(&str) -> Option<String>,
    ) -> Self {
        let (files, chain, used_options, used_custom, failures) = Default::default();
        Self {
            root,
            folder,
            options,
            environment,
            files,
            chain,
            work: 0,
            used_options,
            used_custom,
            failures,
        }
    }

    /// The document, with all resolved beneath the keys in `wanted`.
    pub fn document(&mut self, wanted: &[&str]) -> Node {
        let root = self.root;
        let entry = |(key, node): &(String, Node)| match wanted.contains(&key.as_str()) {
            true => (key.clone(), self.resolved(node, key, &mut Vec::new(), 0)),
            // Its keys are worth naming, if they can be had.
            false => (key.clone(), self.opened(node).unwrap_or_else(|_| node.clone())),
        };
        Node { line: root.line, content: Content::Map(root.entries().iter().map(entry).collect()) }
    }

    /// `within` has the texts that `node` is a part of the value of.
    fn resolved(&mut self, node: &Node, key: &str, within: &mut Vec<String>, depth: usize) -> Node {
        let text = node.as_str();
        let opened = match text.and_then(|text| circle(within, text)) {
            Some(circle) => Err(circle),
            None if depth > MAX_DEPTH => Err("is nested too deeply".to_owned()),
            None => self.opened(node),
        };
        let content = opened.map(|it| it.content).unwrap_or_else(|message| {
            if self.work <= MAX_WORK || self.failures.is_empty() {
                self.failures.push((key.to_owned(), message));
            }
            Content::Scalar(Value::Null)
        });
        let outer = within.len();
        within.extend(text.map(str::to_owned));
        let mut inner = |node: &Node, key: String| self.resolved(node, &key, within, depth + 1);
        let content = match content {
            Content::List(items) => {
                Content::List((0..).zip(&items).map(|(at, it)| inner(it, format!("{key}[{at}]"))).collect())
            }
            Content::Map(entries) => Content::Map(
                entries.iter().map(|(name, it)| (name.clone(), inner(it, format!("{key}.{name}")))).collect(),
            ),
            scalar => scalar,
        };
        within.truncate(outer);
        Node { line: node.line, content }
    }

    /// What a text stands for. Any other node is itself.
    fn opened(&mut self, node: &Node) -> Outcome<Node> {
        match self.find(node, &[])? {
            Found::Value(found) => Ok(Node { line: node.line, ..found }),
            Found::Nothing(remedy) => Err(without_value(&remedy)),
        }
    }

    /// Opens only what lies on the way, so a file may refer to its own keys through `self`.
    fn find(&mut self, node: &Node, path: &[&str]) -> Outcome<Found> {
        let evaluated = match node.as_str().filter(|text| text.contains("${")) {
            Some(text) => match self.evaluate(text)? {
                Found::Value(found) => Some(found),
                nothing => return Ok(nothing),
            },
            None => None,
        };
        let node = evaluated.as_ref().unwrap_or(node);
        let Some((key, rest)) = path.split_first() else {
            self.spend(node.size())?;
            return Ok(Found::Value(node.clone()));
        };
        let inner = match &node.content {
            Content::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            _ => node.get(key),
        };
        match inner.filter(|inner| !inner.is_null()) {
            Some(inner) => self.find(inner, rest),
            None => Ok(Found::Nothing(format!("there is no key {key:?}; add it"))),
        }
    }

    fn evaluate(&mut self, text: &str) -> Outcome<Found> {
        if let Some(circle) = circle(&self.chain, text) {
            return Err(circle);
        }
        if self.chain.len() >= MAX_CHAIN {
            return Err(format!("leads through more than {MAX_CHAIN} variables; shorten the chain"));
        }
        self.spend(text.len())?;
        let parts = syntax::parse(text)?;
        self.chain.push(text.to_owned());
        let found = self.parts(&parts);
        self.chain.pop();
        found
    }

    /// A variable that stands alone keeps its type.
    fn parts(&mut self, parts: &[Part]) -> Outcome<Found> {
        if let [Part::Variable(sources)] = parts {
            return self.first_of(sources);
        }
        let mut joined = String::new();
        for part in parts {
            match part {
                Part::Text(text) => joined += text,
                Part::Variable(sources) => match self.first_of(sources)? {
                    Found::Value(node) => joined += &as_text(&node)?,
                    nothing => return Ok(nothing),
                },
            }
        }
        Ok(scalar(joined))
    }

    fn first_of(&mut self, sources: &[Source]) -> Outcome<Found> {
        let mut first_remedy = None;
        for source in sources {
            let found = match source {
                Source::Literal(value) => scalar(value.clone()),
                Source::Parts(parts) => self.parts(parts)?,
                Source::Named { name, argument, address } => {
                    match (self.parts(argument)?, self.parts(address)?) {
                        (Found::Value(argument), Found::Value(address)) => {
                            self.named(name, as_text(&argument)?.trim(), as_text(&address)?.trim())?
                        }
                        (nothing @ Found::Nothing(_), _) | (_, nothing) => nothing,
                    }
                }
            };
            match found {
                Found::Nothing(remedy) => _ = first_remedy.get_or_insert(remedy),
                value => return Ok(value),
            }
        }
        Ok(Found::Nothing(first_remedy.unwrap_or_default()))
    }

    fn named(&mut self, name: &str, argument: &str, address: &str) -> Outcome<Found> {
        let path: Vec<_> = address.split(['.', '[', ']']).filter(|key| !key.is_empty()).collect();
        let found = match (name, address) {
            ("self", _) => self.own(&path)?,
            ("env", _) => {
                (self.environment)(address).map_or(Found::Nothing(format!("export {address}")), scalar)
            }
            ("opt", "stage") => self.option(address).unwrap_or(Found::Nothing("pass --stage NAME".into())),
            ("opt", _) => {
                self.option(address).unwrap_or(Found::Nothing(format!("pass --opt {address}=VALUE")))
            }
            ("param", _) => self.parameter(address)?,
            ("sls", "stage") => self.stage()?,
            ("file", _) => match self.file(argument)? {
                Some(node) if has_manifest_extension(Path::new(argument)) => self.find(&node, &path)?,
                Some(text) => self.spend(text.size()).map(|()| Found::Value(Node::clone(&text)))?,
                None => Found::Nothing(format!("there is no file {argument}; add it")),
            },
            ("strToBool", _) => match argument.to_ascii_lowercase().as_str() {
                "true" | "1" => scalar(true),
                "false" | "0" => scalar(false),
                _ => return Err("strToBool takes true, false, 1 or 0".into()),
            },
            _ => return Err(format!("hearth cannot resolve ${{{name}:{address}}}; it has {SOURCES}")),
        };
        Ok(match found {
            Found::Nothing(remedy) if ["self", "file"].contains(&name) && !address.is_empty() => {
                Found::Nothing(format!("for {address}, {remedy}"))
            }
            found => found,
        })
    }

    /// Older versions of the Framework filled in the stage, and took either form of `service` for the other.
    fn own(&mut self, path: &[&str]) -> Outcome<Found> {
        if let ["custom", key, ..] = path {
            self.used_custom.insert((*key).to_owned());
        }
        let is_name = matches!(path, ["service"] | ["service", "name"]);
        match self.find(self.root, if is_name { &["service", "name"] } else { path })? {
            Found::Nothing(_) if is_name => self.find(self.root, &["service"]),
            Found::Nothing(_) if path == ["provider", "stage"] => self.stage(),
            found => Ok(found),
        }
    }

    fn option(&mut self, name: &str) -> Option<Found> {
        self.used_options.insert(name.to_owned());
        self.options.get(name).cloned().map(scalar)
    }

    fn stage(&mut self) -> Outcome<Found> {
        Ok(match self.option("stage").map_or_else(|| self.find(self.root, &["provider", "stage"]), Ok)? {
            Found::Nothing(_) => scalar(DEFAULT_STAGE),
            stage => stage,
        })
    }

    fn parameter(&mut self, name: &str) -> Outcome<Found> {
        if let Some(given) = self.option(name) {
            return Ok(given);
        }
        let Found::Value(stage) = self.stage()? else { return Ok(Found::Nothing("pass --stage".into())) };
        for section in [as_text(&stage)?.as_str(), "default"] {
            if let found @ Found::Value(_) = self.find(self.root, &["params", section, name])? {
                return Ok(found);
            }
        }
        Ok(Found::Nothing(format!("add {name} to params, or pass --opt {name}=VALUE")))
    }

    fn file(&mut self, name: &str) -> Outcome<Option<Rc<Node>>> {
        if !self.files.contains_key(name) {
            self.files.insert(name.to_owned(), file::read(self.folder, name)?.map(Rc::new));
        }
        Ok(self.files.get(name).cloned().flatten())
    }

    fn spend(&mut self, work: usize) -> Outcome<()> {
        self.work += work;
        let message = || format!("its variables expand to more than {} MiB", MAX_WORK >> 20);
        (self.work <= MAX_WORK).then_some(()).ok_or_else(message)
    }
}

fn scalar(value: impl Into<Value>) -> Found {
    Found::Value(Node::from_json(value.into()))
}

fn as_text(node: &Node) -> Outcome<String> {
    node.to_text().ok_or_else(|| "a map, a list or null cannot be a part of a text".to_owned())
}

fn without_value(remedy: &str) -> String {
    format!("its variable has no value: {remedy}, or give a fallback, as in ${{env:NAME, 'text'}}")
}

fn circle(chain: &[String], text: &str) -> Option<String> {
    let members = &chain[chain.iter().position(|it| it == text)?..];
    Some(format!("its variables lead in a circle: {} -> {text}; give one a value", members.join(" -> ")))
}
