//! The files of the languages' folders.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rust_embed::Embed;

/// Names a folder whose languages replace or join the embedded ones, for work on a worker with no rebuild.
const OVERRIDE_VARIABLE: &str = "HEARTH_WORKERS_DIR";
const LITTER: [&str; 2] = ["__pycache__", "node_modules"];

#[derive(Embed)]
#[folder = "workers"]
struct Embedded;

pub type Content = Cow<'static, [u8]>;

/// The languages' folders, in order.
pub(crate) fn folders() -> BTreeSet<String> {
    let embedded = Embedded::iter().filter_map(|path| Some(path.split_once('/')?.0.to_owned()));
    let added = std::env::var_os(OVERRIDE_VARIABLE).into_iter().flat_map(|top| names_in(Path::new(&top)));
    embedded.chain(added).collect()
}

/// One file of a language's folder.
pub fn read(folder: &str, path: &str) -> Option<Content> {
    match on_disk(folder) {
        Some(top) => fs::read(top.join(path)).ok().map(Cow::Owned),
        None => Embedded::get(&format!("{folder}/{path}")).map(|file| file.data),
    }
}

/// The files of a language's folder whose relative paths are `wanted`, in order.
pub fn list(folder: &str, wanted: impl Fn(&str) -> bool) -> Vec<(String, Content)> {
    let paths: BTreeSet<String> = match on_disk(folder) {
        Some(top) => paths_beneath(&top).into_iter().collect(),
        None => Embedded::iter()
            .filter_map(|path| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned()))
            .collect(),
    };
    let is_wanted = |path: &String| wanted(path) && !path.split('/').any(|part| LITTER.contains(&part));
    paths.into_iter().filter(is_wanted).filter_map(|path| read(folder, &path).map(|it| (path, it))).collect()
}

fn on_disk(folder: &str) -> Option<PathBuf> {
    std::env::var_os(OVERRIDE_VARIABLE).map(|top| Path::new(&top).join(folder)).filter(|it| it.is_dir())
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().into_string().ok())
        .collect()
}

fn paths_beneath(top: &Path) -> Vec<String> {
    let of_entry = |name: String| match top.join(&name) {
        path if path.is_dir() => paths_beneath(&path).iter().map(|rest| format!("{name}/{rest}")).collect(),
        _ => vec![name],
    };
    names_in(top).into_iter().flat_map(of_entry).collect()
}
