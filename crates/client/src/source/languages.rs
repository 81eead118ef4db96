//! The languages that `deploy` takes, and which files are theirs.

use std::sync::LazyLock;

use hearth_model::{Convention, Language};
use hearth_runtimes::{fits, handlers};

use super::Outline;
use super::patterns::Paths;
use crate::{Error, Result};

pub fn all() -> &'static [Language] {
    static ALL: LazyLock<Vec<Language>> =
        LazyLock::new(|| hearth_runtimes::languages_of(Convention::Fission));
    &ALL
}

/// By its name or an alias, in any letter case.
pub fn language_named(name: &str) -> Result<Language> {
    let lower = name.to_ascii_lowercase();
    let is_named = |it: &&Language| it.name == lower || handlers(it.name).aliases.contains(&lower);
    all().iter().find(is_named).copied().ok_or_else(|| {
        let names: Vec<_> = all().iter().map(|it| it.name).collect();
        Error::input(format!("there is no language {name:?}"), format!("choose from {}", names.join(", ")))
    })
}

/// The path without its extension, if that is one of the language's.
pub fn stem<'a>(path: &'a str, language: &Language) -> Option<&'a str> {
    let (stem, extension) = path.rsplit_once('.')?;
    language.extensions.iter().any(|known| known.eq_ignore_ascii_case(extension)).then_some(stem)
}

pub fn has_source_extension(path: &str) -> bool {
    all().iter().any(|language| stem(path, language).is_some() && !is_ready(path, language))
}

pub fn is_dependency_file(name: &str, language: &Language) -> bool {
    !name.contains('/') && fits(name, &[language.dependency_file])
}

/// Whether it is compiled and packed already, as a jar is.
pub fn is_ready(path: &str, language: &Language) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    handlers(language.name).ready.as_ref().is_some_and(|it| it.extension.eq_ignore_ascii_case(extension))
}

pub fn has_signature(text: &str, language: &Language) -> bool {
    handlers(language.name).first_bytes.iter().any(|start| text.starts_with(start))
}

/// What some code has of one language, outside what that ignores.
pub struct Share<'a> {
    pub language: Language,
    pub sources: Vec<&'a str>,
    pub ready: Vec<&'a str>,
    pub dependency_file: Option<&'a str>,
}

impl<'a> Share<'a> {
    pub fn of(outline: &'a Outline, language: Language) -> Result<Self> {
        let is_source = |path: &&str| {
            stem(path, &language).is_some()
                || (!has_source_extension(path)
                    && has_signature(outline.text(path).unwrap_or_default(), &language))
        };
        let (mut ready, mut sources): (Vec<_>, Vec<_>) = outline
            .paths()
            .filter(|path| is_source(path) || is_ready(path, &language))
            .partition(|path| is_ready(path, &language));
        if outline.single_file().is_some() {
            return Ok(Self { language, sources, ready, dependency_file: None });
        }
        if !sources.is_empty() || !ready.is_empty() {
            let ignored = Paths::new(&handlers(language.name).ignored)?;
            sources.retain(|path| !ignored.has(path));
            ready.retain(|path| !ignored.has(path));
        }
        let dependency_file = outline.paths().find(|path| is_dependency_file(path, &language));
        Ok(Self { language, sources, ready, dependency_file })
    }

    /// A compiler may read files that hearth does not know, such as Kotlin's in a Maven project.
    pub fn is_compiled_project(&self) -> bool {
        self.language.is_compiled && self.dependency_file.is_some()
    }

    /// The ready archives, unless they are only a project's libraries.
    pub fn deployable_archives(&self) -> &[&'a str] {
        if self.sources.is_empty() && self.dependency_file.is_none() { &self.ready } else { &[] }
    }
}
