//! Compiles the patterns of a `handlers.yaml`. Each is compiled only when it is needed, as most never are.

use std::fmt::Display;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::{Regex, RegexBuilder};

use crate::{Error, Result};

pub fn regex(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(pattern).multi_line(true).build().map_err(unsound)
}

/// Relative paths, as `.gitignore` would list them.
pub struct Paths(Gitignore);

impl Paths {
    pub fn new(lines: &[String]) -> Result<Self> {
        Self::build(&mut GitignoreBuilder::new("."), lines)
    }

    /// As extensions are.
    pub fn in_any_case(lines: &[String]) -> Result<Self> {
        Self::build(GitignoreBuilder::new(".").case_insensitive(true).map_err(unsound)?, lines)
    }

    fn build(builder: &mut GitignoreBuilder, lines: &[String]) -> Result<Self> {
        for line in lines {
            builder.add_line(None, line).map_err(unsound)?;
        }
        builder.build().map(Self).map_err(unsound)
    }

    pub fn has(&self, file: &str) -> bool {
        // A zip's names may be absolute, which the matcher cannot take.
        self.0.matched_path_or_any_parents(file.trim_start_matches('/'), false).is_ignore()
    }
}

fn unsound(error: impl Display) -> Error {
    Error::input(format!("a handlers.yaml has a bad pattern: {error}"), "correct it in the language's folder")
}
