//! Reads each folder's `handlers.yaml`, by which `hearth deploy` knows a language's code and finds its entrypoint.
//!
//! Patterns are the `regex` crate's, with `^` and `$` at every line. Lists of paths have the syntax of
//! `.gitignore`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::files;

const FILE: &str = "handlers.yaml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Handlers {
    /// The worker's name in the catalogue.
    pub name: String,
    /// What else users call the language.
    pub aliases: Vec<String>,
    /// How its files start, for those whose extension names no language.
    pub first_bytes: Vec<String>,
    /// Whether its files say nothing of a project that also has another language's.
    pub is_last_resort: bool,
    pub variant_of: Option<Variant>,
    pub reads_utf16: bool,
    /// Whether its toolchain takes one for a part of the code.
    pub minds_byte_order_mark: bool,
    /// Paths that are deployed, but hold no entrypoint.
    pub ignored: Vec<String>,
    /// Names of folders that are not deployed, at the top or beside a dependency file.
    pub build_output: Vec<String>,
    /// Paths whose presence means that the dependencies need no installing.
    pub vendored: Vec<String>,
    /// Whether its Environment has `keeparchive`.
    pub keeps_archive: bool,
    /// Whether upstream's image speaks only version 1, which takes one file and no entrypoint.
    pub lone_file_is_version1: bool,
    /// Whether upstream has none, so that on a cluster only the installation can name one.
    pub lacks_builder_image: bool,
    #[serde(default = "Entrypoint::file")]
    pub entrypoint: Entrypoint,
    pub comments: Vec<String>,
    pub strings: Vec<String>,
    /// If there are any, a rule's match counts only where every brace around it opens one.
    pub scopes: Vec<Scope>,
    /// The first that matches anywhere decides.
    pub rules: Vec<Rule>,
    pub ready: Option<Ready>,
}

/// It takes over code of another language whose top-level files have the one pattern and lack the other.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub language: String,
    pub with: String,
    pub without: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Entrypoint {
    /// Completes "write ...".
    pub form: String,
    /// What every entrypoint matches.
    pub pattern: String,
    /// Whether a source file's path can be one.
    pub names_file: bool,
    /// For a sole source file that no rule matches, so that the toolchain gets to explain what is wrong with it.
    pub fallback: Option<String>,
}

impl Entrypoint {
    /// For a language that says nothing of its entrypoints.
    fn file() -> Self {
        Self {
            form: "the path of the function's file".to_owned(),
            pattern: String::new(),
            names_file: true,
            fallback: Some("{path}".to_owned()),
        }
    }
}

/// A package, namespace or class. It lasts to its closing brace if its match ends with `{`, else to the next.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// With a group `name`.
    pub pattern: String,
    /// What comes between its name and one inside it.
    pub separator: String,
}

/// It has one of `entrypoint`, `kubeless` and `refusal`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// The paths that it applies to, in any letter case, if not all.
    pub files: Vec<String>,
    /// It sees neither comments nor strings, and may have a group `name`. With none, a file matches once.
    pub pattern: Option<String>,
    /// Patterns that the file must have too, outside its comments.
    pub file_has: Vec<String>,
    /// Whether to pass over a `name` that is called, or with no `name`, a file that another mentions.
    pub drops_helpers: bool,
    /// With `{name}`, `{qualified}` for that after its scopes, and the file's `{path}`, `{stem}` and dotted `{module}`.
    pub entrypoint: String,
    /// The match is a handler for Kubeless, and this says what one for `deploy` is.
    pub kubeless: Option<String>,
    pub refusal: Option<Refusal>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    /// Follows the file's name.
    pub problem: String,
    pub hint: String,
}

/// A zip of compiled code, which is deployed as it is and with no build.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ready {
    pub extension: String,
    /// The entries that `rules` are tried on.
    pub files: Vec<String>,
    pub rules: Vec<Rule>,
}

static ALL: LazyLock<Vec<Handlers>> = LazyLock::new(|| {
    let of_folder = |folder: String| {
        // A test reads the embedded ones, so this is somebody's work in progress.
        read(&folder).inspect_err(|error| eprintln!("warning: {folder}/{FILE} is left out: {error}"))
    };
    files::folders().into_iter().flat_map(of_folder).flatten().collect()
});

/// A language that has none is known by its extensions, and its entrypoint is a file's path.
pub fn handlers(language: &str) -> &'static Handlers {
    static NONE: LazyLock<Handlers> =
        LazyLock::new(|| Handlers { entrypoint: Entrypoint::file(), ..Handlers::default() });
    ALL.iter().find(|it| it.name == language).unwrap_or(&NONE)
}

fn read(folder: &str) -> Result<Vec<Handlers>, String> {
    let Some(text) = files::read(folder, FILE) else { return Ok(Vec::new()) };
    let entries: Value = serde_saphyr::from_slice(&text).map_err(|error| error.to_string())?;
    serde_json::from_value(entries).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use hearth_model::Convention;

    use super::*;

    #[test]
    fn each_of_fission_s_languages_has_an_entry_and_names_of_its_own() {
        for folder in files::folders() {
            assert_eq!(read(&folder).err(), None, "{folder}");
        }
        let mut taken = HashSet::new();
        for language in crate::languages_of(Convention::Fission) {
            let Handlers { name, aliases, entrypoint, .. } = handlers(language.name);
            assert!(name == language.name && !entrypoint.form.is_empty(), "{}", language.name);
            assert!(aliases.iter().chain([name]).all(|it| taken.insert(it)), "{name}");
        }
    }

    #[test]
    fn an_entrypoint_that_is_not_described_is_a_file_s_path() {
        let bare: Handlers = serde_json::from_str(r#"{"name": "new"}"#).unwrap();
        for Handlers { entrypoint, .. } in [&bare, handlers("new")] {
            assert!(entrypoint.names_file && !entrypoint.form.is_empty());
            assert_eq!(entrypoint.fallback.as_deref(), Some("{path}"));
        }
    }

    #[test]
    fn a_rule_has_one_outcome() {
        for rule in ALL.iter().flat_map(|it| it.rules.iter().chain(it.ready.iter().flat_map(|it| &it.rules)))
        {
            let outcomes = [!rule.entrypoint.is_empty(), rule.kubeless.is_some(), rule.refusal.is_some()];
            assert_eq!(outcomes.into_iter().filter(|it| *it).count(), 1, "{rule:?}");
        }
    }
}
