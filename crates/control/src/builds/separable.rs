//! Tells whether a default build of Python or Node.js reads nothing but the lists of dependencies. Its
//! result for those lists alone then fits any code.

use std::fs;
use std::path::Path;

use hearth_model::{Build, DEFAULT_BUILD, Digest, Toolchain};
use serde_json::Value;

const MAX_LIST_BYTES: u64 = 16 << 20;
const REQUIREMENTS: &str = "requirements.txt";
const PACKAGE: &str = "package.json";
const NPM_FILES: [&str; 5] = [PACKAGE, "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", ".npmrc"];
const NPM_SCRIPTS: [&str; 7] =
    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];
/// Those that name no file.
const PIP_OPTIONS: [&str; 9] = [
    "-i",
    "--index-url",
    "--extra-index-url",
    "--trusted-host",
    "--hash",
    "--require-hashes",
    "--pre",
    "--no-binary",
    "--only-binary",
];
const ARCHIVE_ENDINGS: [&str; 6] = [".whl", ".zip", ".gz", ".tgz", ".bz2", ".tar"];

/// The files that decide what is installed.
pub struct Lists {
    pub names: Vec<&'static str>,
    pub digest: Digest,
}

/// Blocks. `source` is unpacked. The error says why all of it must be built.
pub fn lists(build: &Build, source: &Path) -> Result<Lists, String> {
    let language = match &build.toolchain {
        Toolchain::Language(runtime) => runtime.language.split('-').next().unwrap_or_default(),
        Toolchain::Image(_) | Toolchain::Steps(_) => return Err("an image builds it".into()),
    };
    let candidates = match language {
        "python" => &[REQUIREMENTS][..],
        "node" => &NPM_FILES,
        _ => return Err("it is neither Python nor Node.js".into()),
    };
    let command: Vec<_> = build.command.iter().map(String::as_str).collect();
    if !build.packs_result || !matches!(command[..], [DEFAULT_BUILD] | [DEFAULT_BUILD, "--omit=dev"]) {
        return Err("it has a build command of its own".into());
    }
    let has = |name: &str| source.join(name).symlink_metadata().is_ok();
    let mut files = Vec::new();
    for name in candidates.iter().copied().filter(|name| has(name)) {
        let text = read(&source.join(name)).ok_or_else(|| format!("{name} is not a plain text file"))?;
        if let Some(cause) = reach_into_code(name, &text) {
            return Err(format!("{name} {cause}"));
        }
        files.push((name, text));
    }
    if !files.iter().any(|(name, _)| [REQUIREMENTS, PACKAGE].contains(name)) {
        return Err("no dependencies are listed at its top".into());
    }
    if language == "node" {
        let handler = build.env.get("MOD_NAME").map(|module| format!("{}.ts", module.0));
        if let Some(name) = ["node_modules", "binding.gyp"].into_iter().find(|name| has(name)) {
            return Err(format!("it holds {name}"));
        } else if handler.is_some_and(|file| has(&file)) {
            return Err("its handler is TypeScript".into());
        }
    }
    let digest = Digest::of(&serde_json::to_vec(&files).unwrap_or_default());
    Ok(Lists { names: files.into_iter().map(|(name, _)| name).collect(), digest })
}

fn read(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_LIST_BYTES)?;
    fs::read_to_string(path).ok()
}

/// How a list may make the package manager read other files of the source.
fn reach_into_code(name: &str, text: &str) -> Option<&'static str> {
    const NAMES_FILES: &str = "names other files";
    let text = text.trim_start_matches('\u{feff}');
    match name {
        REQUIREMENTS => text.lines().any(is_local_requirement).then_some(NAMES_FILES),
        PACKAGE => {
            let Ok(package) = serde_json::from_str::<Value>(text) else { return Some("is not valid JSON") };
            if NPM_SCRIPTS.iter().any(|script| !package["scripts"][script].is_null()) {
                return Some("has a script that runs on install");
            }
            let fields = ["dependencies", "optionalDependencies", "devDependencies", "overrides"];
            let is_local = fields.iter().any(|field| is_local_version(&package[field]));
            (is_local || !package["workspaces"].is_null()).then_some(NAMES_FILES)
        }
        ".npmrc" => text.contains("file").then_some(NAMES_FILES),
        _ => text.contains("\"file:").then_some(NAMES_FILES),
    }
}

fn is_local_requirement(line: &str) -> bool {
    let line = line.split('#').next().unwrap_or_default().trim();
    let first = line.split([' ', '\t', '=', ';', '[']).next().unwrap_or_default();
    match line {
        _ if line.contains("file:") => true,
        _ if line.starts_with('-') => !PIP_OPTIONS.contains(&first),
        _ if line.contains("://") => false,
        _ => line.starts_with('.') || line.contains('/') || is_archive(first),
    }
}

fn is_local_version(version: &Value) -> bool {
    match version {
        Value::Object(all) => all.values().any(is_local_version),
        Value::String(it) if it.contains("file:") => true,
        Value::String(it) if it.contains("://") => false,
        Value::String(it) => {
            ["link:", ".", "/", "~/"].iter().any(|start| it.starts_with(start))
                || it.matches('/').count() > 1
                || is_archive(it)
        }
        _ => false,
    }
}

fn is_archive(name: &str) -> bool {
    ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_from_an_index_or_a_url_need_no_code() {
        let remote =
            "# a/b\n-i https://i/simple\nflask[async]==3 \\\n  --hash=sha256:1\nx @ https://h/x.whl\n";
        assert_eq!(reach_into_code(REQUIREMENTS, remote), None);
        for line in ["-r base.txt", "-e .", ".", "libs/a", "a-1.whl", "a @ file:///a", "--find-links=wheels"]
        {
            assert!(reach_into_code(REQUIREMENTS, line).is_some(), "{line}");
        }
    }

    #[test]
    fn a_package_with_scripts_or_local_dependencies_needs_its_code() {
        let remote = r#"{"scripts": {"test": "t"}, "dependencies": {"@a/b": "^1", "c": "https://h/c.tgz"}}"#;
        assert_eq!(reach_into_code(PACKAGE, remote), None);
        for local in [
            r#"{"scripts": {"postinstall": "tsc"}}"#,
            r#"{"workspaces": ["a"]}"#,
            r#"{"dependencies": {"a": "file:a"}}"#,
            r#"{"overrides": {"a": {"b": "./b"}}}"#,
        ] {
            assert!(reach_into_code(PACKAGE, local).is_some(), "{local}");
        }
    }
}
