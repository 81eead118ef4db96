//! Finds Node.js entrypoints by reading lines. An entrypoint is `file.export`, `file` for its default
//! export, or empty for that of the single file or the package's main file.

use hearth_model::Language;
use serde_json::Value;

use super::languages::stem;
use super::outline::{Outline, identifier};

const DEFAULT_EXPORT: &str = "default";

/// The likeliest entrypoints.
pub fn candidates(outline: &Outline, language: &Language) -> Vec<String> {
    let main = outline.single_file().or_else(|| main_file(outline));
    let files = main.map_or_else(|| entry_files(outline, language), |main| vec![main]);
    let mut found: Vec<_> = files
        .iter()
        .flat_map(|file| {
            exports(outline.text(file).unwrap_or_default()).into_iter().map(move |name| (*file, name))
        })
        .collect();
    if let ([], [file]) = (&found[..], &files[..]) {
        found.push((file, DEFAULT_EXPORT));
    }
    let entrypoint = |(file, export)| match export {
        DEFAULT_EXPORT if main.is_some() => String::new(),
        DEFAULT_EXPORT => module_name(outline, file, language),
        export => format!("{}.{export}", module_name(outline, file, language)),
    };
    found.into_iter().map(entrypoint).collect()
}

/// With a single file there is no file to choose, so the bare name of an export means that export.
pub fn chosen_entrypoint(outline: &Outline, language: &Language, chosen: &str) -> String {
    match outline.single_file() {
        Some(file) if named_exports(outline.text(file).unwrap_or_default()).contains(&chosen) => {
            format!("{}.{chosen}", module_name(outline, file, language))
        }
        _ => chosen.to_owned(),
    }
}

fn module_name(outline: &Outline, file: &str, language: &Language) -> String {
    let stem = stem(file, language).unwrap_or(file);
    // An entrypoint is split at its first dot, and the name of a single file is never looked up.
    if outline.single_file().is_some() { stem.replace('.', "-") } else { stem.to_owned() }
}

fn main_file(outline: &Outline) -> Option<&str> {
    let package: Value =
        serde_json::from_str(outline.text("package.json").unwrap_or_default()).unwrap_or_default();
    let main = package["main"].as_str().unwrap_or("index.js").trim_start_matches("./");
    let tried = [main.to_owned(), format!("{main}.js"), format!("{main}/index.js"), "index.js".to_owned()];
    tried.iter().find_map(|file| outline.paths().find(|path| path == file))
}

/// `index.mjs` or the like, or else the top-level files that no other imports.
fn entry_files<'a>(outline: &'a Outline, language: &Language) -> Vec<&'a str> {
    // This leaves out `eslint.config.js` and `app.test.js`, which no entrypoint could name.
    let stems = outline.top().filter_map(|(file, _)| Some((file, stem(file, language)?)));
    let files: Vec<_> = stems.filter(|(_, stem)| !stem.contains('.')).collect();
    if let Some((index, _)) = files.iter().find(|(_, stem)| *stem == "index") {
        return vec![index];
    }
    let is_imported = |stem: &str| {
        let mentions = ['\'', '"', '.'].map(|end| format!("./{stem}{end}"));
        let mut texts = files.iter().filter_map(|(file, _)| outline.text(file));
        texts.any(|text| mentions.iter().any(|mention| text.contains(mention)))
    };
    files.iter().filter(|(_, stem)| !is_imported(stem)).map(|(file, _)| *file).collect()
}

/// The default export if there is one, else the others.
fn exports(text: &str) -> Vec<&str> {
    let names = named_exports(text);
    if names.contains(&DEFAULT_EXPORT) { vec![DEFAULT_EXPORT] } else { names }
}

fn named_exports(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut rest = text;
    for line in text.split_inclusive('\n') {
        for name in statement_exports(rest.trim_start_matches([' ', '\t'])) {
            if !name.is_empty() && !name.starts_with('_') && !names.contains(&name) {
                names.push(name);
            }
        }
        rest = &rest[line.len()..];
    }
    names
}

/// What the statement at the start of `code` exports.
fn statement_exports(code: &str) -> Vec<&str> {
    if let Some(rest) = code.strip_prefix("module.exports.").or_else(|| code.strip_prefix("exports.")) {
        let (name, rest) = identifier(rest);
        return if rest.trim_start().starts_with('=') { vec![name] } else { Vec::new() };
    }
    if let Some(value) =
        code.strip_prefix("module.exports").and_then(|rest| rest.trim_start().strip_prefix('='))
    {
        let key = |member| match identifier(member) {
            ("async", rest) => identifier(rest).0,
            (name, _) => name,
        };
        return members(value).map_or(vec![DEFAULT_EXPORT], |members| members.into_iter().map(key).collect());
    }
    let Some(rest) = code.strip_prefix("export ") else { return Vec::new() };
    if let Some(members) = members(rest) {
        return members.into_iter().filter_map(|member| member.split_whitespace().last()).collect();
    }
    match identifier(rest.strip_prefix("async ").unwrap_or(rest)) {
        ("default", _) => vec![DEFAULT_EXPORT],
        ("function" | "const" | "let" | "var", rest) => vec![identifier(rest).0],
        _ => Vec::new(),
    }
}

/// The comma-separated parts of the braces at the start of `code`, as far as they are closed.
fn members(code: &str) -> Option<Vec<&str>> {
    let inside = code.trim_start().strip_prefix('{')?;
    let (mut members, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in inside.char_indices() {
        match (character, depth) {
            (',' | '}', 0) => {
                members.push(&inside[start..at]);
                start = at + 1;
                if character == '}' {
                    break;
                }
            }
            ('{' | '(' | '[', _) => depth += 1,
            ('}' | ')' | ']', _) => depth -= 1,
            _ => {}
        }
    }
    Some(members)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node() -> Language {
        hearth_runtimes::worker("node").unwrap().language
    }

    fn in_folder(files: &[(&str, &str)]) -> Vec<String> {
        candidates(&Outline::of_folder(files), &node())
    }

    #[test]
    fn exports_are_found_in_both_module_systems() {
        assert_eq!(exports("exports.a = 1;\nmodule.exports = async () => {};"), ["default"]);
        assert_eq!(
            exports("module.exports = {\n  a,\n  async b(x, y) { f(1, 2) },\n  c: [1, 2],\n};"),
            ["a", "b", "c"]
        );
        assert_eq!(
            exports("export async function a() {}\nexport const b = 1\nexport { x as c }"),
            ["a", "b", "c"]
        );
        assert_eq!(exports("// exports.a = 1\nexport { x as default };"), ["default"]);
    }

    #[test]
    fn the_main_file_of_a_package_comes_first() {
        let (package, index) =
            (("package.json", r#"{"main": "./src/app"}"#), ("index.js", "export default f"));
        assert_eq!(in_folder(&[package, index, ("src/app.js", "exports.run = f")]), ["src/app.run"]);
        assert_eq!(in_folder(&[index, ("other.js", "exports.run = f")]), [""]);
    }

    #[test]
    fn otherwise_it_is_the_file_that_nothing_imports() {
        let app = ("app.mjs", "import a from './util.js'\nexport default f");
        assert_eq!(
            in_folder(&[app, ("util.js", "exports.a = f"), ("a.config.js", "exports.b = f")]),
            ["app"]
        );
    }

    #[test]
    fn an_export_of_a_single_file_can_be_chosen_by_its_bare_name() {
        let outline = Outline::of_file("my.fn.js", b"exports.a = f\nexports.b = f");
        assert_eq!(candidates(&outline, &node()), ["my-fn.a", "my-fn.b"]);
        assert_eq!(chosen_entrypoint(&outline, &node(), "b"), "my-fn.b");
    }
}
