//! What holds for archives of code and for layers, whatever the input. Property tests and a fuzz target both check it.

#![allow(clippy::unwrap_used)]

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use hearth_model::Digest;

use super::blob::Blob;
use super::job::Allowance;
use super::{layer, tree};
use crate::unpack::{self, Limits};
use crate::{Error, Folder, untar};

const LIMITS: Limits = Limits { bytes: 1 << 16, entries: 32 };
const NEIGHBOUR: &str = "untouched";

/// As a zip, a tar or a layer, the bytes change nothing outside their folder. Code also stays within the limits,
/// has no link that leads out, and is refused only as the archive's fault.
pub fn check(bytes: &[u8]) {
    let code = |extract: fn(File, &Folder, &Path) -> crate::Result<()>| {
        beside_a_neighbour(|root| {
            fs::create_dir(root).unwrap();
            let outcome = extract(file_of(bytes), &Folder::open(root).unwrap(), root);
            assert!(matches!(outcome, Ok(()) | Err(Error::Refused(_))), "{outcome:?}");
            check_code(root);
        });
    };
    code(|file, folder, root| unpack::extract(file, folder, root, LIMITS).map(drop));
    code(|file, folder, root| untar::extract(file, folder, root, LIMITS));
    beside_a_neighbour(|root| {
        let blob = Blob::whole(file_of(bytes), bytes.len() as u64);
        _ = layer::unpack(blob, Digest::of(bytes), root.to_owned(), None, &Allowance::new(LIMITS.bytes));
    });
}

fn beside_a_neighbour(fill: impl FnOnce(&Path)) {
    let outer = tempfile::tempdir().unwrap();
    // Deep enough that what did climb out would still be in the test's own folder.
    let parent = outer.path().canonicalize().unwrap().join("a/a/a/a/a/a/a/a");
    let (root, neighbour) = (parent.join("root"), parent.join("b"));
    fs::create_dir_all(&parent).unwrap();
    fs::write(&neighbour, NEIGHBOUR).unwrap();
    let before = (beneath(outer.path()), fs::metadata(&neighbour).unwrap().permissions());
    fill(&root);
    _ = tree::remove(&root);
    assert_eq!((beneath(outer.path()), fs::metadata(&neighbour).unwrap().permissions()), before);
    assert_eq!(fs::read_to_string(&neighbour).unwrap(), NEIGHBOUR);
}

fn check_code(root: &Path) {
    let paths = beneath(root);
    let files = paths.iter().map(|path| path.symlink_metadata().unwrap()).filter(fs::Metadata::is_file);
    assert!(files.map(|about| about.len()).sum::<u64>() <= LIMITS.bytes);
    assert!(paths.len() <= LIMITS.entries, "{paths:?}");
    for end in paths.iter().filter_map(|path| path.canonicalize().ok()) {
        assert!(end.starts_with(root), "{end:?}");
    }
}

fn beneath(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        paths.push(entry.path());
        if entry.file_type().unwrap().is_dir() {
            paths.extend(beneath(&entry.path()));
        }
    }
    paths.sort();
    paths
}

fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;
    use tar::EntryType;
    use zip::write::SimpleFileOptions;

    use super::*;

    /// Its kind, its path, and its target or its content.
    type Entry = (EntryType, String, String);

    fn entries() -> impl Strategy<Value = Vec<Entry>> {
        use EntryType::*;
        let path = || r"([ab]|[ab]|[ab]|\.\.|\.|\.wh\.b)([/\\]([ab]|[ab]|\.\.|\.wh\.b)){0,2}";
        let kind = prop::sample::select(&[Regular, Directory, Symlink, Symlink, Link][..]);
        prop::collection::vec((kind, path(), path()), 1..5)
    }

    fn tar_of(entries: &[Entry]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for (kind, path, text) in entries {
            let content = if kind.is_file() { text.as_bytes() } else { b"" };
            let mut header = tar::Header::new_gnu();
            // The library's own setters refuse what these tests are about.
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.as_old_mut().linkname[..text.len()].copy_from_slice(text.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o700);
            header.set_size(content.len() as u64);
            header.set_cksum();
            tar.append(&header, content).unwrap();
        }
        tar.into_inner().unwrap()
    }

    /// A name that comes twice is left out.
    fn zip_of(entries: &[Entry]) -> Vec<u8> {
        let (mut zip, options) = (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
        for (kind, path, text) in entries {
            _ = match kind {
                EntryType::Directory => zip.add_directory(path, options),
                EntryType::Symlink => zip.add_symlink(path, text, options),
                _ => zip.start_file(path, options).map(|()| zip.write_all(text.as_bytes()).unwrap()),
            };
        }
        zip.finish().unwrap().into_inner()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn no_entries_reach_outside(entries in entries(), place: prop::sample::Index, byte: u8) {
            check(&tar_of(&entries));
            let mut zip = zip_of(&entries);
            check(&zip);
            *place.get_mut(&mut zip) = byte;
            check(&zip);
        }

        #[test]
        fn files_come_out_as_they_went_in_unless_there_are_too_many(
            files in prop::collection::btree_map("([aé]{1,3}/){0,3}[x-z]{1,2}", r"\PC{0,9}", 0..20),
            is_zip: bool,
        ) {
            let entries = Vec::from_iter(files.iter().map(|(path, text)| (EntryType::Regular, path.clone(), text.clone())));
            let outer = tempfile::tempdir().unwrap();
            let (root, folder) = (outer.path(), Folder::open(outer.path()).unwrap());
            let outcome = match is_zip {
                true => unpack::extract(file_of(&zip_of(&entries)), &folder, root, LIMITS).map(drop),
                false => untar::extract(file_of(&tar_of(&entries)), &folder, root, LIMITS),
            };
            let named = files.keys().flat_map(|path| Path::new(path).ancestors()).filter(|it| *it != Path::new(""));
            prop_assert_eq!(outcome.is_ok(), std::collections::BTreeSet::from_iter(named).len() <= LIMITS.entries);
            for (path, text) in files.iter().filter(|_| outcome.is_ok()) {
                prop_assert_eq!(&fs::read_to_string(root.join(path)).unwrap(), text);
            }
        }
    }
}
