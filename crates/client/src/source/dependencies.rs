//! Warns of dependencies that a project lists but does not bring along.

use hearth_model::Language;
use serde_json::Value;

use super::Outline;
use super::folder::IGNORE_FILE;

const MAX_LISTED: usize = 5;

pub fn warning(outline: &Outline, language: Language) -> Option<String> {
    let list = outline.text(language.dependency_file)?;
    let (missing, remedy) = match language.name {
        "python" => {
            (missing_in_python(outline, list), "run `pip install -r requirements.txt --target .`".to_owned())
        }
        "node" if outline.ignores_node_modules => (
            missing_in_node(outline, list),
            format!(
                "node_modules is left out because it is git-ignored, so add the line `!node_modules` to {IGNORE_FILE}"
            ),
        ),
        "node" => (
            missing_in_node(outline, list),
            format!(
                "run `npm install --omit=dev`, and if node_modules is git-ignored, \
                 add the line `!node_modules` to {IGNORE_FILE}"
            ),
        ),
        _ => return None,
    };
    let more = if missing.len() > MAX_LISTED { ", ..." } else { "" };
    let names = missing.iter().take(MAX_LISTED).map(String::as_str).collect::<Vec<_>>().join(", ");
    (!missing.is_empty()).then(|| {
        format!(
            "the dependencies in {} are not installed by hearth ({names}{more})\n\
             To bundle them: {remedy} in the function's folder, then deploy again.",
            language.dependency_file
        )
    })
}

fn missing_in_python(outline: &Outline, requirements: &str) -> Vec<String> {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    let folders = outline.paths().filter_map(|path| path.split_once(".dist-info/"));
    let bundled: Vec<_> = folders.filter_map(|(folder, _)| Some(normal(folder.split_once('-')?.0))).collect();
    requirements
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("--"))
        .filter_map(|line| match line.split('#').next()?.trim() {
            option if option.starts_with('-') => Some(option),
            line => line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next(),
        })
        .filter(|name| !name.is_empty() && !bundled.contains(&normal(name)))
        .map(str::to_owned)
        .collect()
}

fn missing_in_node(outline: &Outline, package: &str) -> Vec<String> {
    let package: Value = serde_json::from_str(package).unwrap_or_default();
    let is_bundled = |name: &str| {
        let folder = format!("node_modules/{name}");
        outline
            .paths()
            .filter_map(|path| path.strip_prefix(&folder))
            .any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let names = package["dependencies"].as_object().into_iter().flat_map(|dependencies| dependencies.keys());
    names.filter(|name| !is_bundled(name)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_listed_and_not_bundled_is_missing() {
        let outline =
            Outline::of_folder(&[("py_yaml-6.0.dist-info/RECORD", ""), ("node_modules/a/index.js", "")]);
        let requirements = "# tools\nPy-YAML==6\n\nnumpy>=2 # fast\n  --hash=sha256:1\n-r base.txt";
        assert_eq!(missing_in_python(&outline, requirements), ["numpy", "-r base.txt"]);
        let package = r#"{"dependencies": {"a": "1", "ab": "1"}, "devDependencies": {"c": "1"}}"#;
        assert_eq!(missing_in_node(&outline, package), ["ab"]);
    }

    #[test]
    fn an_ignored_node_modules_is_named_as_the_cause() {
        let node = hearth_runtimes::worker("node").unwrap().language;
        assert_eq!(warning(&Outline::of_folder(&[("package.json", "{}")]), node), None);
        let mut outline = Outline::of_folder(&[("package.json", r#"{"dependencies": {"a": "1"}}"#)]);
        outline.ignores_node_modules = true;
        assert!(warning(&outline, node).unwrap().contains("left out because it is git-ignored"));
    }
}
