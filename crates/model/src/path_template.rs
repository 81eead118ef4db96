//! Paths with parameters: `{name}` is one segment, and `{name:regex}` may span several.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

const MAX_COMPILED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PathTemplate {
    text: Arc<str>,
    /// `None` for a plain path, which needs no regular expression.
    pattern: Option<Pattern>,
}

#[derive(Clone, Debug)]
struct Pattern {
    /// Each parameter's name and its capture group.
    parameters: Vec<(String, usize)>,
    whole: Regex,
    prefix: Regex,
    shape: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTemplate {
    #[error("must start with \"/\"")]
    NotAbsolute,
    #[error("has unbalanced braces; write a parameter as {{name}} or {{name:regex}}")]
    UnbalancedBraces,
    #[error("has a parameter named {0:?}; use letters, digits, \"-\", \"_\" and \".\"")]
    ParameterName(String),
    #[error("has an invalid regular expression: {0}")]
    Regex(String),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct TemplateMatch<'a> {
    /// How many bytes of the path matched.
    pub length: usize,
    pub parameters: Vec<(&'a str, &'a str)>,
}

impl TryFrom<String> for PathTemplate {
    type Error = InvalidTemplate;

    fn try_from(text: String) -> Result<Self, InvalidTemplate> {
        Self::parse(&text)
    }
}

impl From<PathTemplate> for String {
    fn from(template: PathTemplate) -> Self {
        template.text.to_string()
    }
}

impl PathTemplate {
    pub fn parse(text: &str) -> Result<Self, InvalidTemplate> {
        if !text.starts_with('/') {
            return Err(InvalidTemplate::NotAbsolute);
        }
        let pattern = text.contains(['{', '}']).then(|| Pattern::compile(text)).transpose()?;
        Ok(Self { text: text.into(), pattern })
    }

    pub fn root() -> Self {
        Self { text: "/".into(), pattern: None }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn shared_text(&self) -> Arc<str> {
        self.text.clone()
    }

    /// Equal for two templates that differ only in the names of their parameters.
    pub fn shape(&self) -> &str {
        self.pattern.as_ref().map_or(&self.text, |pattern| pattern.shape.as_str())
    }

    /// The whole segments before the first parameter, without a closing slash. Every path that
    /// matches is this, or starts with this and a slash.
    pub fn fixed_segments(&self) -> &str {
        match self.text.split_once('{') {
            Some((before, _)) => before.rsplit_once('/').map_or("", |(segments, _)| segments),
            None => self.text.strip_suffix('/').unwrap_or(&self.text),
        }
    }

    pub fn match_whole<'a>(&'a self, path: &'a str) -> Option<TemplateMatch<'a>> {
        match &self.pattern {
            Some(pattern) => pattern.capture(&pattern.whole, path),
            None => {
                (path == self.as_str()).then(|| TemplateMatch { length: path.len(), parameters: Vec::new() })
            }
        }
    }

    /// Matches up to the end of a segment.
    pub fn match_prefix<'a>(&'a self, path: &'a str) -> Option<TemplateMatch<'a>> {
        match &self.pattern {
            Some(pattern) => pattern.capture(&pattern.prefix, path),
            None => {
                let rest = path.strip_prefix(self.as_str())?;
                let ends_segment = rest.is_empty() || rest.starts_with('/') || self.text.ends_with('/');
                ends_segment.then(|| TemplateMatch { length: self.text.len(), parameters: Vec::new() })
            }
        }
    }
}

impl PartialEq for PathTemplate {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Pattern {
    fn compile(text: &str) -> Result<Self, InvalidTemplate> {
        let (mut source, mut shape) = (String::new(), String::new());
        let mut parameters = Vec::new();
        // Group 1 is all that the template matches.
        let mut next_group = 2;
        let mut rest = text;
        while let Some(start) = rest.find(['{', '}']) {
            let (literal, braced) = rest.split_at(start);
            let end = closing_brace(braced).ok_or(InvalidTemplate::UnbalancedBraces)?;
            let inner = &braced[1..end];
            let (name, expression) = inner.split_once(':').unwrap_or((inner, "[^/]+"));
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                return Err(InvalidTemplate::ParameterName(name.to_owned()));
            }
            let ascii = with_ascii_classes(expression);
            parameters.push((name.to_owned(), next_group));
            next_group += build(&ascii)?.captures_len();
            source += &format!("{}({ascii})", regex::escape(literal));
            shape += &format!("{literal}{{{expression}}}");
            rest = &braced[end + 1..];
        }
        source += &regex::escape(rest);
        shape += rest;
        let boundary = if text.ends_with('/') { "" } else { "(?:/|$)" };
        let whole = build(&format!("^({source})$"))?;
        let prefix = build(&format!("^({source}){boundary}"))?;
        Ok(Self { parameters, whole, prefix, shape })
    }

    fn capture<'a>(&'a self, regex: &Regex, path: &'a str) -> Option<TemplateMatch<'a>> {
        let captures = regex.captures(path)?;
        let value = |group| captures.get(group).map_or("", |found| found.as_str());
        let parameters = self.parameters.iter().map(|(name, group)| (name.as_str(), value(*group))).collect();
        Some(TemplateMatch { length: value(1).len(), parameters })
    }
}

fn build(source: &str) -> Result<Regex, InvalidTemplate> {
    RegexBuilder::new(source).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default();
        InvalidTemplate::Regex(cause.trim_start_matches("error: ").to_owned())
    })
}

/// The index of the brace that closes the one at the start of `text`.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return Some(index);
        }
    }
    None
}

/// Users write these expressions for Go, where `\d`, `\w` and `\s` are ASCII only.
fn with_ascii_classes(expression: &str) -> String {
    let mut result = String::new();
    let mut chars = expression.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            result.push(c);
            continue;
        }
        match chars.next() {
            Some('d') => result += "[[:digit:]]",
            Some('D') => result += "[[:^digit:]]",
            Some('w') => result += "[[:word:]]",
            Some('W') => result += "[[:^word:]]",
            Some('s') => result += "[[:space:]]",
            Some('S') => result += "[[:^space:]]",
            other => result.extend(std::iter::once('\\').chain(other)),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(text: &str) -> PathTemplate {
        PathTemplate::parse(text).unwrap()
    }

    #[test]
    fn a_prefix_ends_at_a_segment() {
        let length = |text, path| template(text).match_prefix(path).map(|found| found.length);
        assert_eq!(length("/a", "/a"), Some(2));
        assert_eq!(length("/a", "/a/b"), Some(2));
        assert_eq!(length("/a", "/ab"), None);
        assert_eq!(length("/a/", "/a"), None);
        assert_eq!(length("/a/", "/a/b"), Some(3));
        assert_eq!(length("/u/{id:[0-9]+}", "/u/12/x"), Some(5));
        assert_eq!(length("/u/{id:[0-9]+}", "/u/12x"), None);
    }

    #[test]
    fn parameters_may_span_segments_and_hold_braces_and_groups() {
        let template = template("/{kind:(a|b)}/{year:[0-9]{4}}/{user}/{rest:.*}");
        let found = template.match_whole("/b/2024/ada/x/y").unwrap();
        assert_eq!(found.parameters, [("kind", "b"), ("year", "2024"), ("user", "ada"), ("rest", "x/y")]);
        assert_eq!(template.match_whole("/b/24/ada/x"), None);
    }

    #[test]
    fn digit_and_word_classes_are_ascii() {
        let template = template(r"/{n:\d+}/{w:[\w.]+}");
        assert!(template.match_whole("/12/a_b.c").is_some());
        assert!(template.match_whole("/١٢/a").is_none());
        assert!(template.match_whole("/12/é").is_none());
    }

    #[test]
    fn fixed_segments_stop_before_the_first_parameter() {
        for (text, fixed) in [("/", ""), ("/a/b", "/a/b"), ("/a/", "/a"), ("/a/v{n}/c", "/a"), ("/{x}", "")] {
            assert_eq!(template(text).fixed_segments(), fixed);
        }
    }

    #[test]
    fn the_shape_ignores_parameter_names() {
        assert_eq!(template("/u/{id}").shape(), template("/u/{name}").shape());
        assert_ne!(template("/u/{id}").shape(), template("/u/{id:[0-9]+}").shape());
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text| PathTemplate::parse(text).unwrap_err();
        assert_eq!(error("a"), InvalidTemplate::NotAbsolute);
        assert_eq!(error("/{a"), InvalidTemplate::UnbalancedBraces);
        assert_eq!(error("/a}"), InvalidTemplate::UnbalancedBraces);
        assert_eq!(error("/{a b}"), InvalidTemplate::ParameterName("a b".into()));
        assert_eq!(error("/{a:(}"), InvalidTemplate::Regex("unclosed group".into()));
    }
}
