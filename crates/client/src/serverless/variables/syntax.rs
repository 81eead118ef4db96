//! Parses the Framework's `${...}` expressions.

use serde_json::Value;

const MAX_NESTING: usize = 16;
const UNCLOSED: &str = "a ${ is not closed; close it with }, or write \\${ for the characters themselves";

#[derive(Debug, PartialEq)]
pub enum Part {
    Text(String),
    /// The first source that has a value counts.
    Variable(Vec<Source>),
}

#[derive(Debug, PartialEq)]
pub enum Source {
    /// A number, a boolean or null.
    Literal(Value),
    /// Text in quotes, or another variable.
    Parts(Vec<Part>),
    /// `name(argument):address`
    Named { name: String, argument: Vec<Part>, address: Vec<Part> },
}

pub fn parse(text: &str) -> Result<Vec<Part>, &'static str> {
    Parser { rest: text, nesting: 0 }.parts(&[])
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl Parser<'_> {
    /// Up to the end, or to one of `stops`.
    fn parts(&mut self, stops: &[char]) -> Result<Vec<Part>, &'static str> {
        let mut parts = Vec::new();
        while let Some(next) = self.rest.chars().next().filter(|next| !stops.contains(next)) {
            if self.rest.strip_prefix("${").is_some_and(|inner| source_name(inner.trim_start()).is_some()) {
                parts.push(self.variable()?);
                continue;
            }
            let is_escape = self.eat("\\${");
            let (text, rest) =
                if is_escape { ("${", self.rest) } else { self.rest.split_at(next.len_utf8()) };
            self.rest = rest;
            match parts.last_mut() {
                Some(Part::Text(before)) => before.push_str(text),
                _ => parts.push(Part::Text(text.to_owned())),
            }
        }
        Ok(parts)
    }

    fn variable(&mut self) -> Result<Part, &'static str> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err("its variables are nested too deeply");
        }
        self.eat("${");
        let mut sources = Vec::new();
        loop {
            self.rest = self.rest.trim_start();
            sources.push(self.source()?);
            self.rest = self.rest.trim_start();
            if !self.eat(",") {
                break;
            }
        }
        self.nesting -= 1;
        self.eat("}").then_some(Part::Variable(sources)).ok_or(UNCLOSED)
    }

    fn source(&mut self) -> Result<Source, &'static str> {
        if let Some(quoted) = self.quoted()? {
            return Ok(Source::Parts(quoted));
        }
        if self.rest.starts_with("${") {
            return Ok(Source::Parts(vec![self.variable()?]));
        }
        let Some(name) = source_name(self.rest) else {
            let (word, rest) = self.rest.split_at(self.rest.find([',', '}']).ok_or(UNCLOSED)?);
            self.rest = rest;
            let literal = serde_json::from_str(word).ok().filter(|it: &Value| !it.is_array());
            return literal.map(Source::Literal).ok_or("put a fallback in quotes, as in ${env:NAME, 'text'}");
        };
        self.eat(name);
        let (mut argument, mut address) = (Vec::new(), Vec::new());
        if self.eat("(") {
            argument = self.operand(&[')'])?;
            self.eat(")").then_some(()).ok_or("a ( in a variable is not closed")?;
        }
        if self.eat(":") {
            address = self.operand(&[',', '}'])?;
        }
        Ok(Source::Named { name: name.to_owned(), argument, address })
    }

    fn operand(&mut self, stops: &[char]) -> Result<Vec<Part>, &'static str> {
        self.rest = self.rest.trim_start();
        self.quoted()?.map_or_else(|| self.parts(stops), Ok)
    }

    fn quoted(&mut self) -> Result<Option<Vec<Part>>, &'static str> {
        let Some((mark, quote)) = [("'", '\''), ("\"", '"')].into_iter().find(|it| self.eat(it.0)) else {
            return Ok(None);
        };
        let parts = self.parts(&[quote])?;
        self.eat(mark).then_some(Some(parts)).ok_or("a quote in a variable is not closed")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }
}

/// A shell's `${HOME}` and `${PORT:-80}` have none, and so stay text.
fn source_name(text: &str) -> Option<&str> {
    let (name, rest) = text.split_at(text.find(|it: char| !it.is_ascii_alphanumeric())?);
    (name.starts_with(|it: char| it.is_ascii_lowercase()) && rest.starts_with([':', '('])).then_some(name)
}
