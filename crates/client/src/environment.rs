//! Reads Environments.

use hearth_dialects::fission::{RUNTIME_ANNOTATION, language_of_image};
use hearth_model::{Convention, Language};
use serde_json::Value;

use crate::object::{annotation, text};
use crate::source::Source;

pub fn language(environment: &Value) -> Option<Language> {
    let languages = hearth_runtimes::languages_of(Convention::Fission);
    let of_image = language_of_image(text(environment, "/spec/runtime/image"), &languages);
    let name = annotation(environment, RUNTIME_ANNOTATION)
        .or(of_image.as_ref().map(|runtime| &*runtime.language))?;
    languages.iter().find(|language| language.name == name).copied()
}

/// Whether it can run what `deploy` has packed. Version 1 has no entrypoints, and each language needs its
/// archives either kept or unpacked.
pub fn suits(environment: &Value, source: &Source) -> bool {
    let spec = &environment["spec"];
    language(environment) == Some(source.language)
        && (spec["version"].as_u64() >= Some(2) || source.suits_version_1())
        && (spec["keeparchive"] == true) == hearth_runtimes::handlers(source.language.name).keeps_archive
        && (!source.needs_build || !text(environment, "/spec/builder/image").is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::patched;

    #[test]
    fn only_an_environment_that_would_run_the_code_suits() {
        let python = Source::sample("python", b"");
        let plain = json!({"spec": {"version": 3, "runtime": {"image": "fission/python-env"}}});
        assert!(suits(&plain, &python));
        for change in [
            json!({"spec": {"version": 1}}),
            json!({"spec": {"keeparchive": true}}),
            json!({"spec": {"runtime": {"image": "fission/node-env"}}}),
            json!({"metadata": {"annotations": {RUNTIME_ANNOTATION: "node"}}}),
        ] {
            assert!(!suits(&patched(plain.clone(), &change), &python), "{change}");
        }
    }
}
