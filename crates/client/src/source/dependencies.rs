//! Tells whether a project lists dependencies that it does not bring along.

use std::path::Path;

use hearth_model::Language;
use serde_json::Value;

use super::Outline;
use super::languages::Share;
use super::patterns::Paths;
use crate::{Error, Result};

/// A list that cannot be read would otherwise show as a missing entrypoint or a missing library.
pub fn check_list(path: &Path, outline: &Outline, language: Language) -> Result<()> {
    let file = language.dependency_file;
    let json = outline.text(file).filter(|text| file.ends_with(".json") && !text.is_empty());
    match json.map(|text| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'))) {
        Some(Err(error)) => Err(Error::input(
            format!("{file} in {} is not valid JSON: {error}", path.display()),
            "correct it; JSON allows no comments and no comma after the last item",
        )),
        _ => Ok(()),
    }
}

pub fn need_installing(outline: &Outline, share: &Share) -> Result<bool> {
    let Some(file) = share.dependency_file else { return Ok(false) };
    let list = outline.text(file).unwrap_or_default();
    Ok(match file {
        "requirements.txt" => lacks_in_python(outline, list),
        "package.json" => lacks_in_node(outline, list),
        _ => {
            let vendored = Paths::new(&hearth_runtimes::handlers(share.language.name).vendored)?;
            !outline.paths().any(|path| vendored.has(path))
        }
    })
}

fn lacks_in_python(outline: &Outline, requirements: &str) -> bool {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    let folders = outline.paths().filter_map(|path| path.split_once(".dist-info/"));
    let bundled: Vec<_> = folders.filter_map(|(folder, _)| Some(normal(folder.split_once('-')?.0))).collect();
    let is_option =
        |line: &str| line.starts_with("--") && !line.starts_with("--r") && !line.starts_with("--ed");
    requirements
        .lines()
        .filter_map(|line| line.split('#').next().map(str::trim))
        .filter(|line| !line.is_empty() && !is_option(line))
        .filter_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next())
        .any(|name| !bundled.contains(&normal(name)))
}

fn lacks_in_node(outline: &Outline, package: &str) -> bool {
    let package: Value = serde_json::from_str(package).unwrap_or_default();
    let is_bundled = |name: &str| {
        let folder = format!("node_modules/{name}");
        outline
            .paths()
            .filter_map(|path| path.strip_prefix(&folder))
            .any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let lists =
        ["dependencies", "optionalDependencies"].into_iter().filter_map(|list| package[list].as_object());
    lists.flat_map(|list| list.keys()).any(|name| !is_bundled(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_listed_and_not_bundled_needs_installing() {
        let outline =
            Outline::of_folder(&[("py_yaml-6.0.dist-info/RECORD", ""), ("node_modules/a/index.js", "")]);
        assert!(!lacks_in_python(&outline, "# tools\n--no-index\nPy-YAML==6 # a\n  --hash=sha256:1\n\n"));
        for line in ["numpy>=2", "-r base.txt", "--requirement base.txt", "./a.whl", "\u{fffd}\u{fffd}a\0"] {
            assert!(lacks_in_python(&outline, line), "{line}");
        }
        assert!(!lacks_in_node(&outline, r#"{"dependencies": {"a": "1"}, "devDependencies": {"c": "1"}}"#));
        assert!(lacks_in_node(&outline, r#"{"dependencies": {"a": "1", "ab": "1"}}"#));
    }
}
