//! Gives a Function its zip, and sees that the handler is in that.

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_dialects::fission::{MAX_LITERAL_BYTES, archive_url};
use hearth_dialects::kubeless::Catalogue;
use serde_json::Value;

use super::draft::{Draft, Entry};
use super::package::Archive;
use crate::Severity;
use crate::object::text;
use crate::spec_folder::Upload;

/// An empty zip takes the place of code that is not there, so that the rest can be judged.
const STAND_IN: &str = "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA==";
/// The runtimes in which a handler's module is a path, by the start of their names, and its endings.
const MODULE_ENDINGS: [(&str, &[&str]); 4] = [
    ("node", &[".js", ".ts", ".cjs", ".mjs"]),
    ("python", &[".py", "/__init__.py", ".pyc"]),
    ("ruby", &[".rb"]),
    ("php", &[".php"]),
];
const INSTALL_SCRIPTS: [&str; 3] = ["preinstall", "install", "postinstall"];

pub fn add(draft: &mut Draft, entry: &Entry, archive: Option<Archive>, catalogue: &Catalogue) {
    draft.put("spec.function-content-type", "base64+zip");
    let Some(archive) = archive else { return draft.put("spec.function", STAND_IN) };
    let runtime = text(&draft.object, "/spec/runtime").to_owned();
    let dependencies = catalogue
        .dependency_file(&runtime)
        .and_then(|file| read_dependencies(&archive, file).map_err(|why| entry.own.refuse(why)).ok());
    let dependencies = dependencies.unwrap_or_default();
    let absence = missing_module(&archive, &runtime, text(&draft.object, "/spec/handler"));
    if let Some(message) = absence.filter(|_| !may_make_files(&dependencies)) {
        entry.own.get("handler").say(Severity::Incomplete, message);
    }
    draft.put("spec.deps", dependencies);

    let Archive { content, digest, .. } = archive;
    draft.put("spec.checksum", format!("sha256:{digest}"));
    if content.len() < MAX_LITERAL_BYTES {
        return draft.put("spec.function", BASE64_STANDARD.encode(content));
    }
    draft.put("spec.function-content-type", "url+zip");
    draft.put("spec.function", archive_url(digest));
    draft.upload = Some(Upload { field: "function", content, digest });
}

fn read_dependencies(archive: &Archive, file: &str) -> Result<String, String> {
    let list = archive.text(file).map_err(|error| format!("cannot read {file}: {error}"))?;
    if file.ends_with(".json") && !list.trim().is_empty() {
        serde_json::from_str::<Value>(list.trim_start_matches('\u{feff}')).map_err(|error| {
            format!(
                "{file} is not valid JSON: {error}; JSON allows no comments and no comma after the last item"
            )
        })?;
    }
    Ok(list)
}

/// Kubeless had no build for Node.js, so a package.json's scripts were used as one.
fn may_make_files(dependencies: &str) -> bool {
    let manifest: Value = serde_json::from_str(dependencies).unwrap_or_default();
    INSTALL_SCRIPTS.iter().any(|name| manifest["scripts"][name].is_string())
}

fn missing_module(archive: &Archive, runtime: &str, handler: &str) -> Option<String> {
    let (_, endings) = MODULE_ENDINGS.into_iter().find(|(start, _)| runtime.starts_with(start))?;
    // Any other form is for admission to judge.
    let (module, _) = handler.rsplit_once('.').filter(|(module, _)| !module.is_empty())?;
    let is_module = |name: &str| name.strip_prefix(module).is_some_and(|ending| endings.contains(&ending));
    let wanted =
        Vec::from_iter(endings.iter().take(2).map(|ending| format!("{module}{ending}"))).join(" or ");
    let advice = "its path starts at the folder of this file, and package must not exclude it";
    (!archive.has(is_module)).then(|| format!("the service's zip has no {wanted}; {advice}"))
}
