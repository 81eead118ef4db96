//! Source text without its comments and strings. No grammar is needed for that, so code with a syntax error
//! still gets as far as the toolchain, which explains it best.

use std::collections::HashMap;

use hearth_runtimes::Handlers;
use regex::Regex;

use super::patterns::regex;
use crate::Result;

#[derive(Default)]
pub struct Syntax {
    /// Comments and strings in one pattern, since each can hold the other's opening.
    tokens: Option<Regex>,
    scopes: Vec<(Regex, &'static str)>,
}

pub struct Code<'a> {
    pub path: &'a str,
    /// With spaces in the place of comments.
    pub text: String,
    /// And of strings. Its offsets are those of `text`.
    pub bare: String,
    has_scopes: bool,
    /// By the offset of their last character.
    scopes: HashMap<usize, Scope>,
}

struct Scope {
    name: String,
    separator: &'static str,
}

impl Syntax {
    pub fn of(handlers: &'static Handlers) -> Result<Self> {
        let comments =
            (!handlers.comments.is_empty()).then(|| format!("(?<comment>{})", handlers.comments.join("|")));
        let tokens: Vec<_> = comments.iter().chain(&handlers.strings).map(String::as_str).collect();
        let scopes = handlers.scopes.iter().map(|it| Ok((regex(&it.pattern)?, it.separator.as_str())));
        Ok(Self {
            tokens: (!tokens.is_empty()).then(|| regex(&tokens.join("|"))).transpose()?,
            scopes: scopes.collect::<Result<_>>()?,
        })
    }

    pub fn read<'a>(&self, path: &'a str, source: &str) -> Code<'a> {
        let (mut text, mut bare, mut done) = (String::new(), String::new(), 0);
        for found in self.tokens.iter().flat_map(|tokens| tokens.captures_iter(source)) {
            let token = found.get_match();
            let blank: String =
                token.as_str().bytes().map(|it| if it == b'\n' { '\n' } else { ' ' }).collect();
            let before = &source[done..token.start()];
            text.extend([before, if found.name("comment").is_some() { &blank } else { token.as_str() }]);
            bare.extend([before, &blank]);
            done = token.end();
        }
        text.push_str(&source[done..]);
        bare.push_str(&source[done..]);
        let mut scopes = HashMap::new();
        for (pattern, separator) in &self.scopes {
            for found in pattern.captures_iter(&bare) {
                let name = found.name("name").map_or("", |it| it.as_str()).to_owned();
                scopes.insert(found.get_match().end().saturating_sub(1), Scope { name, separator });
            }
        }
        Code { path, text, bare, has_scopes: !self.scopes.is_empty(), scopes }
    }
}

impl Code<'_> {
    /// `name` after those of the scopes around `offset`. `None` within other braces, such as a function's.
    pub fn qualified(&self, offset: usize, name: &str) -> Option<String> {
        if !self.has_scopes {
            return Some(name.to_owned());
        }
        let (mut of_file, mut open) = (None, Vec::new());
        for (at, byte) in self.bare.bytes().enumerate().take(offset) {
            match byte {
                b'{' => open.push(self.scopes.get(&at)),
                b'}' => _ = open.pop(),
                b';' => of_file = self.scopes.get(&at).or(of_file),
                _ => {}
            }
        }
        let is_balanced = || self.bare.matches('{').count() == self.bare.matches('}').count();
        if open.iter().any(Option::is_none) && is_balanced() {
            return None;
        }
        let scopes = of_file.into_iter().chain(open.into_iter().flatten());
        let mut parts: Vec<_> = scopes.flat_map(|it| [it.name.as_str(), it.separator]).collect();
        match name {
            "" => _ = parts.pop(),
            name => parts.push(name),
        }
        Some(parts.concat())
    }
}
