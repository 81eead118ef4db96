//! Chooses the language, or says why it cannot.

use std::path::Path;

use hearth_model::Language;
use hearth_runtimes::handlers;

use super::code::Syntax;
use super::languages::{self, Share, stem};
use super::patterns::regex;
use super::{Choices, Outline};
use crate::{Error, Result};

pub fn language<'a>(path: &Path, outline: &'a Outline, choices: &Choices) -> Result<Share<'a>> {
    let Some(language) = choices.language else {
        let share = likeliest(path, outline, choices.entrypoint.as_deref())?;
        return Ok(Share { language: variant(outline, &share)?, ..share });
    };
    let variant = handlers(language.name).variant_of.as_ref();
    let base = variant.map_or(Ok(language), |it| languages::language_named(&it.language))?;
    let mut share = Share { language, ..Share::of(outline, base)? };
    if share.sources.is_empty() && share.ready.is_empty() {
        share.sources.extend(outline.single_file());
    }
    Ok(share)
}

fn likeliest<'a>(path: &Path, outline: &'a Outline, entrypoint: Option<&str>) -> Result<Share<'a>> {
    let mut possible =
        languages::all().iter().map(|it| Share::of(outline, *it)).collect::<Result<Vec<_>>>()?;
    let has_code = |it: &Share| !it.sources.is_empty() || !it.ready.is_empty() || it.is_compiled_project();
    if possible.iter().any(has_code) {
        possible.retain(has_code);
    } else {
        // A build script can make an executable from source in any language.
        possible.retain(|it| handlers(it.language.name).is_last_resort && it.dependency_file.is_some());
    }
    let named_path = entrypoint.and_then(|it| it.trim_start_matches("./").split("::").next());
    let named_stems: Vec<_> = entrypoint.into_iter().flat_map(named_stems).collect();
    let counts = |share: &Share| !handlers(share.language.name).is_last_resort;
    let has_stem = |share: &Share, test: &dyn Fn(&str) -> bool| {
        counts(share) && share.sources.iter().filter_map(|path| stem(path, &share.language)).any(test)
    };
    let has_top_file = |share: &Share| has_stem(share, &|stem| !stem.contains('/'));
    // The strongest sign first; each later one only breaks a tie.
    let signs: [&dyn Fn(&Share) -> bool; 6] = [
        &|share| named_path.is_some_and(|path| share.sources.contains(&path)),
        &|share| has_stem(share, &|stem| named_stems.iter().any(|name| name == stem)),
        &|share| has_top_file(share) || (counts(share) && share.dependency_file.is_some()),
        &|share| has_stem(share, &|stem| matches!(stem, "main" | "index")),
        &|share| share.is_compiled_project(),
        &has_top_file,
    ];
    for sign in signs {
        if possible.iter().any(sign) {
            possible.retain(sign);
        }
    }
    if possible.len() > 1 {
        let names: Vec<_> = possible.iter().map(|it| it.language.name).collect();
        return Err(Error::input(
            format!("{} holds code of several languages", path.display()),
            format!("choose with --language: {}", names.join(", ")),
        ));
    }
    possible.pop().ok_or_else(|| unknown_language(path, outline))
}

/// The files, without extension, that an entrypoint could mean in some language.
fn named_stems(entrypoint: &str) -> [String; 2] {
    let module = entrypoint.rsplit_once('.').map_or(entrypoint, |(module, _)| module);
    [module.replace('.', "/"), entrypoint.split('.').next().unwrap_or_default().to_owned()]
}

/// Only top-level files tell, since a bundled library may support every framework.
fn variant(outline: &Outline, share: &Share) -> Result<Language> {
    for language in languages::all() {
        let handlers = handlers(language.name);
        let Some(variant) = handlers.variant_of.as_ref().filter(|it| it.language == share.language.name)
        else {
            continue;
        };
        let syntax = Syntax::of(handlers)?;
        let top = outline.top().filter(|(path, _)| share.sources.contains(path));
        let files: Vec<_> = top.map(|(path, text)| syntax.read(path, text)).collect();
        let has = |pattern| regex(pattern).map(|it| files.iter().any(|code| it.is_match(&code.bare)));
        if has(&variant.with)? && !has(&variant.without)? {
            return Ok(*language);
        }
    }
    Ok(share.language)
}

fn unknown_language(path: &Path, outline: &Outline) -> Error {
    let extensions = |language: &Language| {
        let ready = handlers(language.name).ready.as_ref().map(|it| it.extension.as_str());
        language.extensions.iter().copied().chain(ready)
    };
    let mut known: Vec<_> = languages::all().iter().flat_map(extensions).collect();
    known.sort_unstable();
    known.dedup();
    let hint = if outline.paths().any(|path| crate::manifest::has_manifest_extension(Path::new(path))) {
        format!("for manifests, use `hearth apply {}`", path.display())
    } else if outline.single_file().is_some() {
        "if it is source, pass --language; of archives, only a zip is unpacked".to_owned()
    } else if path.is_file() {
        "check what the zip holds, or pass --language and --entrypoint".to_owned()
    } else {
        "check the path, or pass --language and --entrypoint; files that git ignores are left out".to_owned()
    };
    let (path, known) = (path.display(), known.join(", ."));
    Error::input(format!("found no source (.{known}), #! script or Linux executable in {path}"), hint)
}
