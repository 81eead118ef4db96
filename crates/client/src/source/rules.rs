//! Applies the rules of a `handlers.yaml` to code.

use std::collections::{HashMap, HashSet};

use hearth_runtimes::Rule;
use regex::Regex;

use super::code::Code;
use super::patterns::{Paths, regex};
use crate::Result;

#[derive(Debug, Default)]
pub struct Match {
    pub path: String,
    /// Empty if the rule's pattern has no such group.
    pub name: String,
    pub qualified: String,
}

impl Match {
    pub fn fill(&self, template: &str) -> String {
        let module = self.path.rsplit_once('.').map_or(&*self.path, |(module, _)| module);
        let value = |key| match key {
            "name" => self.name.clone(),
            "qualified" => self.qualified.clone(),
            "path" => self.path.clone(),
            "stem" => module.rsplit('/').next().unwrap_or_default().to_owned(),
            "module" => module.replace('/', "."),
            text => text.to_owned(),
        };
        let pieces = template.split(['{', '}']).enumerate();
        pieces.map(|(index, piece)| if index % 2 == 1 { value(piece) } else { piece.to_owned() }).collect()
    }
}

pub struct Matcher {
    pub rule: &'static Rule,
    files: Paths,
    pattern: Option<Regex>,
    file_has: Vec<Regex>,
}

impl Matcher {
    pub fn new(rule: &'static Rule) -> Result<Self> {
        Ok(Self {
            rule,
            files: Paths::in_any_case(&rule.files)?,
            pattern: rule.pattern.as_deref().map(regex).transpose()?,
            file_has: rule.file_has.iter().map(|it| regex(it)).collect::<Result<_>>()?,
        })
    }

    /// With helpers.
    pub fn in_file(&self, code: &Code) -> Vec<Match> {
        let applies = self.rule.files.is_empty() || self.files.has(code.path);
        if !applies || !self.file_has.iter().all(|it| it.is_match(&code.text)) {
            return Vec::new();
        }
        let Some(pattern) = &self.pattern else {
            return vec![Match { path: code.path.to_owned(), ..Match::default() }];
        };
        let matched = |found: regex::Captures| {
            let (offset, name) =
                found.name("name").map_or((found.get_match().start(), ""), |it| (it.start(), it.as_str()));
            Some(Match {
                path: code.path.to_owned(),
                name: name.to_owned(),
                qualified: code.qualified(offset, name)?,
            })
        };
        pattern.captures_iter(&code.bare).filter_map(matched).collect()
    }

    pub fn in_project(&self, files: &[Code]) -> Vec<Match> {
        let mut matches: Vec<_> = files.iter().flat_map(|code| self.in_file(code)).collect();
        if self.rule.drops_helpers && !matches.is_empty() {
            let uses = Uses::of(files);
            matches.retain(|it| !uses.is_helper(it));
        }
        matches
    }
}

/// The rule that decides, with what it matched.
pub fn first_match(rules: &'static [Rule], files: &[Code]) -> Result<Option<(&'static Rule, Vec<Match>)>> {
    for rule in rules {
        let matches = Matcher::new(rule)?.in_project(files);
        if !matches.is_empty() {
            return Ok(Some((rule, matches)));
        }
    }
    Ok(None)
}

/// What a project's files call and mention.
#[derive(Default)]
struct Uses<'a> {
    called: HashSet<&'a str>,
    /// File names, each with the paths that mention it.
    mentioned: HashMap<&'a str, HashSet<&'a str>>,
}

impl<'a> Uses<'a> {
    fn of(files: &'a [Code]) -> Self {
        let mut uses = Self::default();
        for code in files {
            uses.called.extend(code.text.lines().flat_map(calls));
            for name in file_names(&code.text) {
                uses.mentioned.entry(name).or_default().insert(code.path);
            }
        }
        uses
    }

    fn is_helper(&self, found: &Match) -> bool {
        if !found.name.is_empty() {
            return self.called.contains(found.name.as_str());
        }
        let name = found.path.rsplit('/').next().unwrap_or_default();
        self.mentioned.get(name).is_some_and(|paths| paths.iter().any(|path| *path != found.path))
    }
}

/// The names in `name(`, but for methods of an object and for definitions, which follow a word such as `def`.
fn calls(line: &str) -> impl Iterator<Item = &str> {
    const BEFORE_AN_EXPRESSION: [&str; 9] =
        ["return", "echo", "print", "puts", "if", "unless", "go", "defer", "yield"];
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    line.match_indices('(').filter_map(move |(at, _)| {
        let before = line[..at].trim_end_matches(is_in_word);
        let previous_word = before.trim_end().rsplit(|it| !is_in_word(it)).next().unwrap_or_default();
        let is_method = [".", "->", "::", "$"].iter().any(|mark| before.ends_with(mark));
        let is_call =
            !is_method && (previous_word.is_empty() || BEFORE_AN_EXPRESSION.contains(&previous_word));
        is_call.then(|| &line[before.len()..at])
    })
}

/// The last parts of words that have a slash or a dot.
fn file_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && !"/._-".contains(it))
        .filter(|word| word.contains(['/', '.']))
        .filter_map(|word| word.rsplit('/').next())
}
