//! Reads each folder's `catalogue.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::{Worker, files};

pub(crate) const FILE: &str = "catalogue.yaml";

static WORKERS: LazyLock<Vec<Worker>> = LazyLock::new(|| {
    let of_folder = |folder: String| {
        // A test reads the embedded ones, so this is somebody's work in progress.
        read(&folder).inspect_err(|error| eprintln!("warning: {folder}/{FILE} is left out: {error}"))
    };
    files::folders().into_iter().flat_map(of_folder).flatten().collect()
});

pub fn catalogue() -> &'static [Worker] {
    &WORKERS
}

fn read(folder: &str) -> Result<Vec<Worker>, String> {
    let text = files::read(folder, FILE).ok_or("there is no such file")?;
    let workers = parse(folder, &text)?;
    match workers.iter().find(|it| files::read(folder, it.builder.script).is_none()) {
        Some(worker) => Err(format!("builder.script names {}, which is not there", worker.builder.script)),
        None => Ok(workers),
    }
}

fn parse(folder: &str, text: &[u8]) -> Result<Vec<Worker>, String> {
    let entries: Vec<Value> = serde_saphyr::from_slice(text).map_err(|error| error.to_string())?;
    let folder: &'static str = folder.to_owned().leak();
    // Entries borrow their text from it, for as long as the process lives.
    let of_entry = |entry: &'static Value| {
        let mut worker = Worker::deserialize(entry).map_err(|error| format!("{}: {error}", entry["name"]))?;
        worker.folder = folder;
        match worker.unknown.keys().next() {
            Some(name) => Err(format!("{}: unknown field `{name}`", entry["name"])),
            None => Ok(worker),
        }
    };
    let entries: &'static [Value] = entries.leak();
    entries.iter().map(of_entry).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use hearth_model::Convention;

    use super::*;

    #[test]
    fn every_folder_has_entries_and_nothing_selects_two_workers() {
        for folder in files::folders() {
            assert_eq!(read(&folder).map(|workers| workers.is_empty()), Ok(false), "{folder}");
        }
        let mut taken = HashSet::new();
        for language in crate::languages() {
            let images = language.image_names.iter().map(|it| ("image", *it));
            let ids = language.runtime_ids.iter().map(|it| ("runtime", it.id));
            for selector in images.chain(ids).chain([("name", language.name)]) {
                assert!(taken.insert(selector), "{selector:?}");
            }
            let of_the_other = match language.convention {
                Convention::Fission => language.runtime_ids.len(),
                _ => language.image_names.len(),
            };
            assert_eq!(of_the_other, 0, "{}", language.name);
        }
    }

    #[test]
    fn a_misspelt_field_is_named() {
        let entry = "- {name: a, family: a, convention: fission, title: A, defaultImage: a, \
                     requestsPerInstance: 1, command: [a], builder: {script: b}";
        assert!(parse("a", format!("{entry}}}").as_bytes()).is_ok());
        let error = parse("a", format!("{entry}, isCompild: true}}").as_bytes()).unwrap_err();
        assert!(error.contains("isCompild"), "{error}");
    }
}
