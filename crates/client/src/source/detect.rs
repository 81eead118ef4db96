//! Chooses the language and the entrypoint, or says why it cannot.

use std::path::Path;

use hearth_model::{Convention, Language};

use super::{Outline, node, python};
use crate::{Error, Result};

const MAX_LISTED_CANDIDATES: usize = 12;

pub fn belongs_to(file_name: &str, language: &Language) -> bool {
    file_name == language.dependency_file || stem(file_name, language).is_some()
}

/// The path without its extension, if that is one of the language's.
pub fn stem<'a>(path: &'a str, language: &Language) -> Option<&'a str> {
    let (stem, extension) = path.rsplit_once('.')?;
    language.extensions.iter().any(|known| known.eq_ignore_ascii_case(extension)).then_some(stem)
}

pub fn language(path: &Path, outline: &Outline, entrypoint: Option<&str>) -> Result<Language> {
    let all = hearth_runtimes::languages_of(Convention::Fission);
    let has_file = |language: &Language, test: &dyn Fn(&str) -> bool| {
        outline.paths().filter_map(|path| stem(path, language)).any(test)
    };
    let named: Vec<_> = entrypoint.into_iter().flat_map(named_files).collect();
    // The strongest sign first; each later one only breaks a tie.
    let signs: [&dyn Fn(&Language) -> bool; 4] = [
        &|language| has_file(language, &|stem| named.iter().any(|name| name == stem)),
        &|language| outline.top().any(|(name, _)| belongs_to(name, language)),
        &|language| has_file(language, &|stem| matches!(stem, "main" | "index")),
        &|language| has_file(language, &|stem| !stem.contains('/')),
    ];
    let mut possible: Vec<_> = all.iter().filter(|language| has_file(language, &|_| true)).collect();
    for sign in signs {
        if possible.iter().any(|language| sign(language)) {
            possible.retain(|language| sign(language));
        }
    }
    match possible[..] {
        [language] => Ok(*language),
        [] => Err(unknown_language(path, outline, &all)),
        _ => {
            let titles: Vec<_> = possible.iter().map(|language| language.title).collect();
            Err(Error::input(
                format!("{} holds both {} code", path.display(), titles.join(" and ")),
                "say which file to run with --entrypoint FILE.FUNCTION, or deploy a folder with only one",
            ))
        }
    }
}

/// The files, without extension, that an entrypoint could mean in some language.
fn named_files(entrypoint: &str) -> [String; 2] {
    let module = entrypoint.rsplit_once('.').map_or(entrypoint, |(module, _)| module);
    [module.replace('.', "/"), entrypoint.split('.').next().unwrap_or_default().to_owned()]
}

fn unknown_language(path: &Path, outline: &Outline, all: &[Language]) -> Error {
    let known: Vec<_> = all
        .iter()
        .filter(|language| !language.extensions.is_empty())
        .map(|language| format!("{} (.{})", language.title, language.extensions.join(", .")))
        .collect();
    let hint = if outline.paths().any(|path| crate::manifest::has_manifest_extension(Path::new(path))) {
        format!("for manifests, use `hearth apply {}`", path.display())
    } else if outline.single_file().is_some() {
        "it is not a zip, the only kind of archive that is unpacked, and its extension names no language"
            .to_owned()
    } else if path.is_file() {
        "check what the zip holds".to_owned()
    } else {
        "check the path; files that git ignores are left out".to_owned()
    };
    Error::input(format!("found no {} code in {}", known.join(" or "), path.display()), hint)
}

pub fn entrypoint(
    path: &Path,
    outline: &Outline,
    language: Language,
    chosen: Option<&str>,
) -> Result<String> {
    let is_file = |name: &str| stem(name, &language).is_some() && outline.paths().any(|it| it == name);
    if let Some(chosen) = chosen.filter(|chosen| chosen.contains(':') || is_file(chosen)) {
        return Err(Error::input(
            format!("--entrypoint {chosen} does not name a function"),
            "write FILE.FUNCTION, without the file's extension, as in main.handler",
        ));
    }
    let candidates = match (language.name, chosen) {
        ("node", Some(chosen)) => return Ok(node::chosen_entrypoint(outline, &language, chosen)),
        (_, Some(chosen)) => return Ok(chosen.to_owned()),
        ("python", None) => python::candidates(outline),
        ("node", None) => node::candidates(outline, &language),
        _ => Vec::new(),
    };
    match candidates.as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Error::input(
            format!("found no function to call at the top of {}", path.display()),
            "name it with --entrypoint FILE.FUNCTION, without the file's extension",
        )),
        several => {
            let shown: Vec<_> = several.iter().take(MAX_LISTED_CANDIDATES).map(String::as_str).collect();
            let more = if several.len() > shown.len() { ", ..." } else { "" };
            Err(Error::input(
                format!("{} has several functions that could be the one to call", path.display()),
                format!("choose with --entrypoint: {}{more}", shown.join(", ")),
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[&str], entrypoint: Option<&str>) -> Option<&'static str> {
        let files: Vec<_> = files.iter().map(|path| (*path, "")).collect();
        language(Path::new("f"), &Outline::of_folder(&files), entrypoint).ok().map(|language| language.name)
    }

    #[test]
    fn the_top_of_a_folder_tells_its_language() {
        assert_eq!(detected(&["app.py", "static/index.js"], None), Some("python"));
        assert_eq!(detected(&["package.json", "src/a.mjs", "node_modules/gyp/a.py"], None), Some("node"));
        assert_eq!(detected(&["main.py", "package.json", "eslint.config.js"], None), Some("python"));
        assert_eq!(detected(&["main.go"], None), None);
    }

    #[test]
    fn an_entrypoint_settles_a_mixed_folder() {
        assert_eq!(detected(&["main.py", "index.js"], None), None);
        assert_eq!(detected(&["main.py", "index.js"], Some("index")), Some("node"));
        assert_eq!(detected(&["pkg/app.py", "index.js"], Some("pkg.app.run")), Some("python"));
    }

    #[test]
    fn a_choice_is_left_to_the_user_with_the_candidates() {
        let outline = Outline::of_folder(&[("a.py", "def one(): ...\ndef two(): ...")]);
        let python = language(Path::new("f"), &outline, None).unwrap();
        let error = entrypoint(Path::new("f"), &outline, python, None).unwrap_err();
        assert_eq!(error.hint(), Some("choose with --entrypoint: a.one, a.two"));
    }
}
