//! Chooses the entrypoint, or says why it cannot.

use std::collections::HashSet;
use std::path::Path;

use hearth_model::Language;
use hearth_runtimes::{Rule, handlers};

use super::code::{Code, Syntax};
use super::languages::{Share, has_source_extension};
use super::patterns::regex;
use super::rules::{Match, Matcher, first_match};
use super::{Outline, node, python, zipped};
use crate::{Error, Result};

const MAX_LISTED_CANDIDATES: usize = 12;

/// Why the language could not take it, if it could not.
pub fn entrypoint_flaw(entrypoint: &str, language: &Language) -> Option<String> {
    let form = &handlers(language.name).entrypoint;
    let is_wrong = !entrypoint.is_empty() && regex(&form.pattern).is_ok_and(|it| !it.is_match(entrypoint));
    is_wrong.then(|| format!("is not an entrypoint for {}; write {}", language.title, form.form))
}

pub fn of_source(path: &Path, outline: &Outline, share: &Share, chosen: Option<&str>) -> Result<String> {
    let search = Search { path, language: share.language };
    let entrypoint = match (share.language.name, chosen) {
        ("node", Some(chosen)) => node::chosen_entrypoint(outline, &share.language, chosen),
        ("node", None) => search.only(node::candidates(outline, &share.language))?,
        ("python" | "python-fastapi", Some(chosen)) => chosen.to_owned(),
        ("python", None) => search.only(python::candidates(outline, python::Takes::Nothing))?,
        ("python-fastapi", None) => search.only(python::candidates(outline, python::Takes::Request))?,
        _ => return search.by_rules(outline, share, chosen),
    };
    let top = share.sources.iter().copied().filter(|path| !path.contains('/'));
    search.refuse_if_matched(&search.read(outline, top)?, &entrypoint)?;
    chosen.map_or(Ok(()), |chosen| search.check_form(outline, chosen))?;
    Ok(entrypoint)
}

/// Of a jar or the like.
pub fn of_ready(path: &Path, content: &[u8], language: Language, chosen: Option<&str>) -> Result<String> {
    let search = Search { path, language };
    if let Some(chosen) = chosen {
        return search.check_form(&Outline::default(), chosen).map(|()| chosen.to_owned());
    }
    let Some(ready) = &handlers(language.name).ready else { return search.only(Vec::new()) };
    let matchers = ready.rules.iter().map(Matcher::new).collect::<Result<Vec<_>>>()?;
    let mut matched = Vec::new();
    zipped::scan(path, content, &ready.files, |name, text| {
        let code = Syntax::default().read(name, text);
        if matchers.iter().any(|it| !it.in_file(&code).is_empty()) {
            matched.push((name.to_owned(), text.to_owned()));
        }
    })?;
    let files: Vec<_> = matched.iter().map(|(name, text)| Syntax::default().read(name, text)).collect();
    search.only(search.candidates(&ready.rules, &files)?)
}

struct Search<'a> {
    path: &'a Path,
    language: Language,
}

impl Search<'_> {
    fn by_rules(&self, outline: &Outline, share: &Share, chosen: Option<&str>) -> Result<String> {
        let handlers = handlers(self.language.name);
        let files = self.read(outline, share.sources.iter().copied())?;
        if let Some(chosen) = chosen {
            let entrypoint = self.completed(&files, chosen)?;
            return self.check_form(outline, &entrypoint).map(|()| entrypoint);
        }
        let mut candidates = self.candidates(&handlers.rules, &files)?;
        if let ([], [path], Some(fallback)) =
            (&candidates[..], &share.sources[..], &handlers.entrypoint.fallback)
        {
            candidates.push(Match { path: (*path).to_owned(), ..Match::default() }.fill(fallback));
        }
        self.only(candidates)
    }

    fn read<'a>(&self, outline: &Outline, paths: impl Iterator<Item = &'a str>) -> Result<Vec<Code<'a>>> {
        let syntax = Syntax::of(handlers(self.language.name))?;
        Ok(paths.map(|path| syntax.read(path, outline.text(path).unwrap_or_default())).collect())
    }

    fn candidates(&self, rules: &'static [Rule], files: &[Code]) -> Result<Vec<String>> {
        let Some((rule, matches)) = first_match(rules, files)? else { return Ok(Vec::new()) };
        self.refuse_namesakes(rule, &matches)?;
        matches
            .iter()
            .map(|it| self.refusal(rule, it).map_or_else(|| Ok(it.fill(&rule.entrypoint)), Err))
            .collect()
    }

    /// Where a compiler would object, an interpreter lets the last definition win.
    fn refuse_namesakes(&self, rule: &Rule, matches: &[Match]) -> Result<()> {
        let [first, others @ ..] = matches else { return Ok(()) };
        let entrypoint = first.fill(&rule.entrypoint);
        let namesake =
            others.iter().find(|it| it.path != first.path && it.fill(&rule.entrypoint) == entrypoint);
        match namesake.filter(|_| !self.language.is_compiled && !entrypoint.is_empty()) {
            Some(other) => Err(Error::input(
                format!("both {} and {} define {entrypoint}", first.path, other.path),
                "deploy one of those files, or rename the function in the other",
            )),
            None => Ok(()),
        }
    }

    /// A bare name stands for the one function that has it, as `Hello` for `io.example.Hello`.
    fn completed(&self, files: &[Code], chosen: &str) -> Result<String> {
        let mut meant = Vec::new();
        for rule in handlers(self.language.name).rules.iter().filter(|it| !it.entrypoint.is_empty()) {
            let matcher = Matcher::new(rule)?;
            let matches = files.iter().flat_map(|code| matcher.in_file(code));
            let named = matches.filter(|it| !it.qualified.is_empty() && last_name(&it.qualified) == chosen);
            meant.extend(named.map(|it| it.fill(&rule.entrypoint)));
        }
        if meant.is_empty() {
            self.refuse_if_matched(files, chosen)?;
        }
        if meant.is_empty() || meant.iter().any(|it| it == chosen) {
            return Ok(chosen.to_owned());
        }
        self.only(meant)
    }

    /// Fails if the entrypoint names a function that a rule refuses.
    fn refuse_if_matched(&self, files: &[Code], entrypoint: &str) -> Result<()> {
        for rule in handlers(self.language.name).rules.iter().filter(|it| it.entrypoint.is_empty()) {
            let matcher = Matcher::new(rule)?;
            let mut matches = files.iter().flat_map(|code| matcher.in_file(code));
            let named = matches.find(|it| it.name == last_name(entrypoint));
            named.and_then(|it| self.refusal(rule, &it)).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn refusal(&self, rule: &Rule, found: &Match) -> Option<Error> {
        let (file, language) = (&found.path, self.language.name);
        let for_kubeless = |wanted| {
            Error::input(
                format!(
                    "{file} has a handler of (event, context), as Kubeless calls, but deploy makes a Fission function"
                ),
                format!(
                    "name it in a serverless.yml or a Kubeless Function, and run `hearth apply`; \
                     or write {wanted}, as `hearth new {language} NAME` does"
                ),
            )
        };
        let other = rule.refusal.as_ref().map(|it| Error::input(format!("{file} {}", it.problem), &it.hint));
        rule.kubeless.as_ref().map(for_kubeless).or(other)
    }

    fn check_form(&self, outline: &Outline, chosen: &str) -> Result<()> {
        let form = &handlers(self.language.name).entrypoint;
        let is_file = has_source_extension(chosen) && outline.text(chosen).is_some();
        // The runtime runs a lone file whatever the entrypoint calls it, so it would not notice.
        let is_astray = outline.single_file().is_some_and(|file| names_another_file(chosen, file));
        let is_wrong = if form.names_file { is_astray } else { is_file };
        if is_wrong || entrypoint_flaw(chosen, &self.language).is_some() {
            let message = format!("--entrypoint {chosen} does not name a function");
            return Err(Error::input(message, format!("write {}", form.form)));
        }
        Ok(())
    }

    fn only(&self, mut candidates: Vec<String>) -> Result<String> {
        let mut seen = HashSet::new();
        candidates.retain(|it| seen.insert(it.clone()));
        let (path, Language { name, title, .. }) = (self.path.display(), self.language);
        match candidates.as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(Error::input(
                format!("found no {title} function to call in {path}"),
                format!("pass --entrypoint with {}", handlers(name).entrypoint.form),
            )),
            several => {
                let shown: Vec<_> = several.iter().take(MAX_LISTED_CANDIDATES).map(String::as_str).collect();
                let more = if several.len() > shown.len() { ", ..." } else { "" };
                Err(Error::input(
                    format!("{path} has several functions that could be the one to call"),
                    format!("choose with --entrypoint: {}{more}", shown.join(", ")),
                ))
            }
        }
    }
}

/// One that goes on to name a function does not count, as the runtime checks that.
fn names_another_file(entrypoint: &str, file: &str) -> bool {
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let name = entrypoint.rsplit('/').next().unwrap_or_default();
    !entrypoint.contains("::") && !["", file, stem].contains(&name)
}

fn last_name(entrypoint: &str) -> &str {
    entrypoint.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or_default()
}
