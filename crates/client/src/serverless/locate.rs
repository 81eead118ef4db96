//! Tells a serverless.yml from a manifest, whatever its name.

use std::fs;
use std::path::{Path, PathBuf};

use crate::manifest::document::Node;
use crate::manifest::{has_manifest_extension, origin};

const STEM: &str = "serverless";

pub fn is_service(document: &Node) -> bool {
    let has = |key| document.get(key).is_some();
    document.text("kind").is_empty() && (has("provider") || (has("service") && has("functions")))
}

/// The file that makes `folder` a service, of which the other YAML and JSON files are then parts: its
/// `serverless.yml`, or else its only `NAME.serverless.yml`.
pub fn locate(folder: &Path) -> Option<PathBuf> {
    let ends_well = |file: &PathBuf| {
        has_manifest_extension(file)
            && stem(file).rsplit('.').next() == Some(STEM)
            && !stem(file).starts_with('.')
    };
    // One that cannot be read is chosen, so that its error is the only one.
    let is_one =
        |file: &PathBuf| origin::read(file).ok().is_none_or(|all| all.iter().any(|it| is_service(it.node())));
    let mut files: Vec<_> =
        fs::read_dir(folder).ok()?.flatten().map(|it| it.path()).filter(ends_well).filter(is_one).collect();
    // The Framework prefers .yml to .yaml, and that to .json.
    files.sort();
    match &files[..] {
        [only] => Some(only.clone()),
        _ => files.into_iter().rfind(|file| stem(file) == STEM),
    }
}

fn stem(file: &Path) -> &str {
    file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}
