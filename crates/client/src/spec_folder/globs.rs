//! Patterns as Go's `filepath.Glob` reads them: `*`, `?` and `[...]` within one segment, hidden files too.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use globset::{GlobBuilder, GlobMatcher};

pub struct Pattern(Vec<Segment>);

enum Segment {
    Name(String),
    Glob(GlobMatcher),
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let segments = text.split('/').filter(|segment| !["", "."].contains(segment));
        segments.map(Segment::parse).collect::<Result<_, _>>().map(Self)
    }

    /// In the order of their names.
    pub fn expand(&self, root: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = vec![root.to_owned()];
        for segment in &self.0 {
            let mut next = Vec::new();
            for folder in paths.iter().filter(|path| path.is_dir()) {
                match segment {
                    Segment::Name(name) => next.push(crate::manifest::clean(&folder.join(name))),
                    Segment::Glob(_) => {
                        let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
                        next.extend(
                            entries
                                .iter()
                                .filter(|it| segment.matches(&it.file_name()))
                                .map(fs::DirEntry::path),
                        );
                    }
                }
            }
            paths = next;
        }
        paths.retain(|path| path.symlink_metadata().is_ok());
        paths.sort();
        Ok(paths)
    }

    /// Whether it matches `path` or a folder around it. A single segment does so at any depth.
    pub fn covers(&self, path: &Path) -> bool {
        match &self.0[..] {
            [] => false,
            [only] => path.iter().any(|name| only.matches(name)),
            all => {
                path.iter().count() >= all.len() && all.iter().zip(path).all(|(it, name)| it.matches(name))
            }
        }
    }
}

impl Segment {
    fn parse(text: &str) -> Result<Self, String> {
        if !text.contains(['*', '?', '[', '\\']) {
            return Ok(Self::Name(text.to_owned()));
        }
        // Go has no alternatives.
        let glob =
            GlobBuilder::new(&text.replace('{', "[{]").replace('}', "[}]")).backslash_escape(true).build();
        glob.map(|glob| Self::Glob(glob.compile_matcher()))
            .map_err(|error| format!("is not a pattern: {}", error.kind()))
    }

    fn matches(&self, name: &OsStr) -> bool {
        match self {
            Self::Name(own) => name == own.as_str(),
            Self::Glob(glob) => glob.is_match(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_what_it_would_in_go() {
        let root = tempfile::tempdir().unwrap();
        for name in ["src/a.py", "src/.hidden", "src/lib/b.py", "{a,b}.py", "c.py"] {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), "").unwrap();
        }
        for (pattern, expected) in [
            ("src/*", "src/.hidden src/a.py src/lib"),
            ("./src/", "src"),
            ("**/*.py", "src/a.py"),
            ("src/lib/../?.py", "src/a.py"),
            ("[^a-b].py", "c.py"),
            ("{a,b}*", "{a,b}.py"),
            ("c.py/*", ""),
            ("absent", ""),
        ] {
            let paths = Pattern::parse(pattern).unwrap().expand(root.path()).unwrap();
            let names: Vec<_> =
                paths.iter().map(|it| it.strip_prefix(root.path()).unwrap().to_str().unwrap()).collect();
            assert_eq!(names.join(" "), expected, "{pattern}");
        }
        assert!(Pattern::parse("[a").is_err());
    }

    #[test]
    fn only_a_pattern_of_one_segment_covers_at_any_depth() {
        let covers = |pattern, path: &str| Pattern::parse(pattern).unwrap().covers(Path::new(path));
        assert!(
            covers("*.pyc", "src/lib/a.pyc")
                && covers("tests", "src/tests/a.py")
                && covers("src/t*", "src/tests/a")
        );
        assert!(
            !covers("src/*.py", "src/lib/a.py")
                && !covers("lib/a.py", "src/lib/a.py")
                && !covers("src/a", "src")
        );
    }
}
