//! Finds Python entrypoints by reading lines, so that code with a syntax error still gets as far as
//! the interpreter, which explains it best.

use super::outline::{Outline, identifier};

/// What the framework calls a handler with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Request,
}

/// The likeliest entrypoints, as `module.function`.
pub fn candidates(outline: &Outline, takes: Takes) -> Vec<String> {
    if let Some(file) = outline.single_file() {
        let names = handlers(outline.text(file).unwrap_or_default(), takes);
        return if names.is_empty() {
            vec!["main".into()]
        } else {
            names.into_iter().map(Into::into).collect()
        };
    }
    let modules = entry_modules(outline);
    let mut found: Vec<_> = modules
        .iter()
        .flat_map(|(module, text)| handlers(text, takes).into_iter().map(move |name| (*module, name)))
        .collect();
    if found.iter().any(|(_, name)| *name == "main") {
        found.retain(|(_, name)| *name == "main");
    }
    if let ([], [(module, _)]) = (&found[..], &modules[..]) {
        found.push((module, "main"));
    }
    found.into_iter().map(|(module, name)| format!("{module}.{name}")).collect()
}

/// `main.py`, or else the top-level modules that no other imports.
fn entry_modules(outline: &Outline) -> Vec<(&str, &str)> {
    let is_tooling = |module: &str| {
        module.starts_with(['_', '.'])
            || module.starts_with("test_")
            || matches!(module, "setup" | "conftest")
    };
    let modules: Vec<_> = outline
        .top()
        .filter_map(|(file, text)| Some((file.strip_suffix(".py")?, text)))
        .filter(|(module, _)| !is_tooling(module))
        .collect();
    if let Some(main) = modules.iter().find(|(module, _)| *module == "main") {
        return vec![*main];
    }
    let imported: Vec<_> = modules.iter().flat_map(|(_, text)| imports(text)).collect();
    let roots: Vec<_> = modules.iter().filter(|(module, _)| !imported.contains(module)).copied().collect();
    if roots.is_empty() { modules } else { roots }
}

fn imports(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter_map(|line| match identifier(line) {
            ("import", modules) => Some(modules),
            ("from", rest) => rest.split_whitespace().next(),
            _ => None,
        })
        .flat_map(|modules| modules.split(',').map(|module| identifier(module).0))
}

/// `main` if the module has it; else its public functions, preferring those that could be called.
fn handlers(text: &str, takes: Takes) -> Vec<&str> {
    let mut functions = Vec::new();
    for line in top_level_lines(text) {
        let (keyword, rest) = identifier(line.strip_prefix("async ").unwrap_or(line));
        let (name, parameters) = identifier(rest);
        let imports_main =
            keyword == "from" && rest.split([' ', ',', '(', ')']).skip(2).any(|word| word == "main");
        let assigns_main = keyword == "main" && rest.trim_start().starts_with(['=', ':']);
        if imports_main || assigns_main || (keyword, name) == ("def", "main") {
            return vec!["main"];
        }
        if keyword == "def" && !name.is_empty() && !name.starts_with('_') {
            functions.push((name, needs_arguments(parameters) == (takes == Takes::Request)));
        }
    }
    if functions.iter().any(|(_, fits)| *fits) {
        functions.retain(|(_, fits)| *fits);
    }
    functions.dedup();
    functions.into_iter().map(|(name, _)| name).collect()
}

fn needs_arguments(parameters: &str) -> bool {
    let first = parameters.trim_start_matches([' ', '(']).split([',', ')']).next().unwrap_or_default();
    !identifier(first).0.is_empty() && !first.contains('=')
}

/// Lines that are neither indented nor inside a triple-quoted string.
fn top_level_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut open_quote: Option<&str> = None;
    text.lines().filter(move |line| {
        let is_code = open_quote.is_none();
        let toggles = |quote: &&str| line.matches(quote).count() % 2 == 1;
        open_quote = match open_quote {
            Some(quote) => Some(quote).filter(|quote| !toggles(quote)),
            None => ["\"\"\"", "'''"].into_iter().find(toggles),
        };
        is_code && !line.starts_with([' ', '\t'])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates(outline: &Outline) -> Vec<String> {
        super::candidates(outline, Takes::Nothing)
    }

    fn in_file(text: &str) -> Vec<String> {
        candidates(&Outline::of_file("f.py", text.as_bytes()))
    }

    #[test]
    fn main_wins_however_it_is_bound() {
        for main in ["def main(:", "async def main():", "main = make()", "from app import a, main"] {
            assert_eq!(in_file(&format!("def other(): ...\r\n{main}\r\n")), ["main"], "{main}");
        }
    }

    #[test]
    fn helpers_methods_and_prose_are_not_candidates() {
        let text = "'''\ndef main(): ...\n'''\ndef _a(): ...\ndef b(x): ...\nclass C:\n  def d(): ...\ndef e(n=1): ...";
        assert_eq!(in_file(text), ["e"]);
    }

    #[test]
    fn with_no_function_the_runtime_is_left_to_explain() {
        assert_eq!(in_file("df main("), ["main"]);
        assert_eq!(candidates(&Outline::of_folder(&[("app.py", "df main(")])), ["app.main"]);
    }

    #[test]
    fn a_folder_is_entered_through_main_or_the_module_that_nothing_imports() {
        let (util, test) = (("util.py", "def main(): ..."), ("test_app.py", "import app\ndef test(): ..."));
        assert_eq!(candidates(&Outline::of_folder(&[("main.py", "def main(): ..."), util])), ["main.main"]);
        let app = ("app.py", "import os, util\ndef handle(): ...");
        assert_eq!(candidates(&Outline::of_folder(&[app, util, test])), ["app.handle"]);
    }
}
