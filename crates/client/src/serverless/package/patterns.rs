//! The Framework's `exclude`, `include` and `patterns`: one list, in which the last match decides.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

#[derive(Clone)]
pub struct Rule {
    pub includes: bool,
    text: String,
    matcher: GlobMatcher,
    /// Matches the folders that it covers wholly.
    trees: Option<GlobMatcher>,
    /// What comes before the first wildcard.
    pub base: PathBuf,
}

impl Rule {
    /// A leading `!` turns it around. A folder's plain name stands for all that is in it.
    pub fn parse(text: &str, includes: bool) -> Result<Self, String> {
        let (includes, text) = text.strip_prefix('!').map_or((includes, text), |rest| (!includes, rest));
        if ["!(", "@(", "+(", "*(", "?("].iter().any(|group| text.contains(group)) || text.starts_with('(') {
            return Err(
                "has a (...) group, which hearth does not read; use {a,b}, or a pattern with !".into()
            );
        }
        let text = text.trim_start_matches("./").trim_end_matches('/');
        let is_plain = |segment: &&str| !segment.contains(WILDCARDS);
        let trees = match text.strip_suffix("/**").or(text.strip_suffix("/**/*")) {
            None if ["**", "**/*"].contains(&text) => Some("**"),
            None => Some(text).filter(|_| text.rsplit('/').next().as_ref().is_some_and(is_plain)),
            folders => folders,
        };
        Ok(Self {
            includes,
            matcher: compile(text)?,
            trees: trees.map(compile).transpose()?,
            base: text.split('/').take_while(is_plain).collect(),
            text: text.to_owned(),
        })
    }

    fn covers_tree(&self, folder: &Path) -> bool {
        let mut folders = folder.ancestors().filter(|it| !it.as_os_str().is_empty());
        self.trees.as_ref().is_some_and(|trees| folders.any(|it| trees.is_match(it)))
    }

    pub fn leaves_folder(&self) -> bool {
        self.base.components().next() == Some(Component::ParentDir)
    }
}

fn compile(text: &str) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(text).literal_separator(true).backslash_escape(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|error| format!("is not a pattern: {}", error.kind()))
}

/// Paths are relative to the service's folder. What no rule matches is packed, unless it lies outside that.
pub struct Rules(pub Vec<Rule>);

impl Rules {
    pub fn pack(&self, file: &Path) -> bool {
        let is_outside = file.starts_with("..");
        let applies = |rule: &&Rule| !is_outside || !rule.includes || rule.leaves_folder();
        let last =
            self.0.iter().filter(applies).rfind(|it| it.matcher.is_match(file) || it.covers_tree(file));
        last.map_or(!is_outside, |rule| rule.includes)
    }

    /// False only if nothing in it is packed.
    pub fn enter(&self, folder: &Path) -> bool {
        let decides = |rule: &&Rule| match rule.includes {
            true => rule.base.starts_with(folder) || folder.starts_with(&rule.base),
            false => rule.covers_tree(folder),
        };
        self.0.iter().rfind(decides).is_none_or(|rule| rule.includes)
    }

    /// Whether a file or folder is included by its name, or the start of that, and not just by a wildcard.
    pub fn ask_for(&self, name: &str) -> bool {
        let names = |segment: &str| {
            segment.find(WILDCARDS).is_none_or(|at| at > 1)
                && compile(segment).is_ok_and(|it| it.is_match(name))
        };
        self.0.iter().any(|rule| rule.includes && rule.text.split('/').any(names))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(patterns: &str) -> Rules {
        Rules(patterns.split(' ').map(|text| Rule::parse(text, true).unwrap()).collect())
    }

    #[test]
    fn the_last_match_decides() {
        let files = ["a.js", ".rc", "src/b.js", "src/b.test.js", "src/lib/c.py", "../library/d.js"];
        for (patterns, expected) in [
            ("!*", "src/b.js src/b.test.js src/lib/c.py"),
            ("!./** src/** !**/*.test.js", "src/b.js src/lib/c.py"),
            ("!src/ src/lib", "a.js .rc src/lib/c.py"),
            ("!** **/*.{py,js} !src/*", "a.js src/lib/c.py"),
            ("!** ../library/*.js", "../library/d.js"),
        ] {
            let packed: Vec<_> = files.into_iter().filter(|it| rules(patterns).pack(Path::new(it))).collect();
            assert_eq!(packed.join(" "), expected, "{patterns}");
        }
    }

    #[test]
    fn a_folder_is_entered_only_if_something_in_it_may_be_packed() {
        let rules = rules("!node_modules/** node_modules/kept/*.js");
        let entered = ["src", "node_modules", "node_modules/kept", "node_modules/other"];
        assert_eq!(entered.map(|it| rules.enter(Path::new(it))), [true, true, true, false]);
    }

    #[test]
    fn a_wildcard_alone_asks_for_nothing() {
        let asks = ["**", ".*", "!.env", "config/.env", ".env*"].map(|it| rules(it).ask_for(".env"));
        assert_eq!(asks, [false, false, false, true, true]);
    }
}
