//! Which of hearth's workers stands in for an Environment's image, if any.

use hearth_model::{Convention, Language, Runtime};

/// On an Environment, names the language whatever its image is, or asks for the image itself.
pub const RUNTIME_ANNOTATION: &str = "hearth/runtime";
const AS_IT_IS: &str = "image";

pub(super) fn runs_as_it_is(image: &str, annotation: Option<&str>, languages: &[Language]) -> bool {
    annotation.map_or_else(|| official(image, languages).is_none(), |choice| choice == AS_IT_IS)
}

/// Whether an official image's name says that its language is older than the worker needs.
pub(super) fn is_too_old(image: &str, languages: &[Language]) -> bool {
    let numbers = |version: &str| Vec::from_iter(version.split('.').filter_map(|it| it.parse::<u16>().ok()));
    let Some(Runtime { language, version: Some(version) }) = official(image, languages) else { return false };
    // A name that gives only the first number may stand for any second one.
    let is_newer = |minimum: &str| {
        numbers(&version).into_iter().lt(numbers(minimum).into_iter().take(numbers(&version).len()))
    };
    languages.iter().any(|it| it.name == language && is_newer(it.minimum_version))
}

/// The worker that an official image selects, from any registry. `None` for Python 2.
pub fn language_of_image(image: &str, languages: &[Language]) -> Option<Runtime> {
    official(image, languages).filter(|runtime| !is_python_2(runtime))
}

/// The builder image that goes with a runtime image.
pub fn builder_image(runtime_image: &str) -> String {
    runtime_image.replacen("-env", "-builder", 1)
}

pub(super) fn is_official_builder(image: &str, languages: &[Language]) -> bool {
    ["-builder", "-build-env"]
        .iter()
        .any(|mark| image.contains(mark) && official(&image.replace(mark, "-env"), languages).is_some())
}

pub(super) enum Unsupported {
    Annotation(String),
    Image(String),
}

/// For an image that does not run as it is.
pub(super) fn choose_runtime(
    image: &str,
    annotation: Option<&str>,
    languages: &[Language],
) -> Result<Runtime, Unsupported> {
    let own = languages.iter().filter(|language| language.convention == Convention::Fission);
    let names = Vec::from_iter(own.map(|language| language.name));
    let selected = language_of_image(image, languages);
    match (annotation, selected) {
        (None, Some(runtime)) => Ok(runtime),
        (Some(name), Some(runtime)) if name == runtime.language => Ok(runtime),
        (Some(name), _) if names.contains(&name) => Ok(Runtime { language: name.to_owned(), version: None }),
        (Some(name), _) => Err(Unsupported::Annotation(format!(
            "{name:?} is not supported; use one of {} | {AS_IT_IS}",
            names.join(" | ")
        ))),
        (None, None) => Err(Unsupported::Image(format!(
            "{image} is Python 2, for which hearth has no worker; annotate the Environment with \
             `{RUNTIME_ANNOTATION}: python` to try the code on Python 3, or with \
             `{RUNTIME_ANNOTATION}: {AS_IT_IS}` to run the image"
        ))),
    }
}

fn official(image: &str, languages: &[Language]) -> Option<Runtime> {
    let (owner, file) = image.split('@').next()?.rsplit_once('/')?;
    if owner.rsplit('/').next() != Some("fission") {
        return None;
    }
    let name = file.split(':').next()?;
    let (language, suffix) = languages.iter().find_map(|language| {
        Some((language, language.image_names.iter().find_map(|known| name.strip_prefix(known))?))
    })?;
    let mut parts = suffix.split('-');
    if parts.next() != Some("") {
        return None;
    }
    let mut version = None;
    for part in parts.filter(|part| !["debian", "alpine"].contains(part)) {
        if !part.split('.').all(|number| number.parse::<u16>().is_ok()) {
            return None;
        }
        version = Some(part.to_owned());
    }
    Some(Runtime { language: language.name.to_owned(), version })
}

fn is_python_2(runtime: &Runtime) -> bool {
    runtime.language == "python" && runtime.version.as_ref().is_some_and(|version| version.starts_with('2'))
}
