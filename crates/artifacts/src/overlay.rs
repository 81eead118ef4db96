//! Lays one zip over another, without compressing or unpacking the lower one again.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Seek};
use std::path::Path;

use hearth_model::Digest;
use tempfile::TempDir;
use zip::{ZipArchive, ZipWriter};

use crate::error::{Result, failed_to};
use crate::{Listing, Store, disk};

impl Store {
    /// Stores a zip of these files at the top of the zip `source`.
    pub fn excerpt(&self, source: Digest, names: &[&str]) -> Result<Digest> {
        let (folder, staging) = (self.materialize(source, true)?, self.staging()?);
        for name in names {
            fs::copy(folder.join(name), staging.path().join(name)).map_err(failed_to("read", &folder))?;
        }
        self.put_zip(&Listing::of(staging.path(), "")?)
    }

    /// Stores and unpacks a zip of all that is at the top of either. Where both have a name, `upper` wins,
    /// unless the name is one of `from_lower`.
    pub fn overlay(&self, lower: Digest, upper: Digest, from_lower: &[&str]) -> Result<Digest> {
        let _holds = [lower, upper].map(|it| self.hold(it));
        let (below, above) = (self.materialize(lower, true)?, self.materialize(upper, true)?);
        let staging = self.staging()?;
        let tree = staging.path().join("tree");
        disk::create_folder(&tree).map_err(failed_to("create", &tree))?;

        let is_upper = |name: &OsStr| !from_lower.iter().any(|it| name == *it);
        let taken = link_all(&above, &tree, is_upper).map_err(failed_to("read", &above))?;
        let listing = Listing::of(&tree, "")?;
        // With many dependencies, each of these takes about half of the time.
        let (linked, digest) = std::thread::scope(|scope| {
            let linking = scope.spawn(|| link_all(&below, &tree, |name| !taken.contains(name)));
            let zip = merged(&listing, &self.path(lower), &taken, staging.path());
            let zip = zip.map_err(failed_to("write a zip in", self.temporaries()));
            let digest = zip.and_then(|zip| self.put_from(zip));
            (linking.join().unwrap_or_else(|_| Err(io::Error::other("its thread has crashed"))), digest)
        });
        let digest = linked.map_err(failed_to("read", &below)).and(digest)?;
        self.record_build(key_of_lower(digest), lower)?;

        // Its files are on disk already, and the journal has the new names before this rename.
        let place = self.unpacked().join(digest.to_string());
        match fs::rename(&tree, &place) {
            Err(error) if !place.exists() => return Err(failed_to("create", &place)(error)),
            _ => disk::sync(self.unpacked())?,
        }
        Ok(digest)
    }

    /// The lower zip of an overlay. It is kept as long as the overlay is, for the next one.
    pub(crate) fn lower_of(&self, overlay: Digest) -> Option<Digest> {
        crate::cache::result_of(&self.builds().join(key_of_lower(overlay).to_string()))
    }

    fn staging(&self) -> Result<TempDir> {
        TempDir::new_in(self.temporaries()).map_err(failed_to("create a folder in", self.temporaries()))
    }
}

fn key_of_lower(overlay: Digest) -> Digest {
    Digest::of(format!("beneath {overlay}").as_bytes())
}

fn merged(upper: &Listing, lower: &Path, taken: &HashSet<OsString>, folder: &Path) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    let mut zip = ZipWriter::new(BufWriter::with_capacity(1 << 18, &file));
    let mut lower = ZipArchive::new(BufReader::new(File::open(lower)?))?;
    for index in 0..lower.len() {
        let entry = lower.by_index_raw(index)?;
        if !taken.contains(OsStr::new(entry.name()?.split('/').next().unwrap_or_default())) {
            zip.raw_copy_file(entry)?;
        }
    }
    upper.add_to(&mut zip)?;
    zip.finish()?.into_inner()?;
    file.rewind()?;
    Ok(file)
}

/// Returns the names that it has linked.
fn link_all(from: &Path, to: &Path, is_wanted: impl Fn(&OsStr) -> bool) -> io::Result<HashSet<OsString>> {
    let mut names = HashSet::new();
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if is_wanted(&entry.file_name()) {
            link_tree(&entry, to)?;
            names.insert(entry.file_name());
        }
    }
    Ok(names)
}

fn link_tree(entry: &fs::DirEntry, folder: &Path) -> io::Result<()> {
    let place = folder.join(entry.file_name());
    if !entry.file_type()?.is_dir() {
        // A file may have only so many names.
        return fs::hard_link(entry.path(), &place).or_else(|error| match error.kind() {
            io::ErrorKind::TooManyLinks if entry.file_type()?.is_file() => {
                fs::copy(entry.path(), &place).and_then(|_| File::open(&place)?.sync_all())
            }
            _ => Err(error),
        });
    }
    disk::create_folder(&place)?;
    fs::read_dir(entry.path())?.try_for_each(|child| link_tree(&child?, &place))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::time::Duration;

    use super::*;

    fn stored(store: &Store, files: &[(&str, &str)]) -> Digest {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("-> ") {
                Some(target) => symlink(target, path).unwrap(),
                None => {
                    fs::write(&path, text).unwrap();
                    fs::set_permissions(path, disk::mode(text.starts_with("#!"))).unwrap();
                }
            }
        }
        store.put_zip(&Listing::of(folder.path(), "").unwrap()).unwrap()
    }

    #[test]
    fn the_linked_folder_and_the_zip_hold_the_same() {
        let top = tempfile::tempdir().unwrap();
        let store = Store::open(top.path()).unwrap();
        let lower = [("lib/tool", "#!"), ("lib/link", "-> tool"), ("bin/theirs", ""), ("lock", "settled")];
        let upper = [("main", "code"), ("bin/own", ""), ("lock", "given")];
        let both = store.overlay(stored(&store, &lower), stored(&store, &upper), &["lock"]).unwrap();
        for _ in ["as it was linked", "as the zip unpacks"] {
            let tree = store.materialize(both, true).unwrap();
            let listing = Listing::of(&tree, "").unwrap();
            assert_eq!(Vec::from_iter(listing.leaves()), ["bin/own", "lib/link", "lib/tool", "lock", "main"]);
            assert_eq!(fs::read_to_string(tree.join("lock")).unwrap(), "settled");
            assert_eq!(fs::read_link(tree.join("lib/link")).unwrap(), Path::new("tool"));
            assert_eq!(fs::metadata(tree.join("lib/tool")).unwrap().permissions().mode() & 0o777, 0o755);
            fs::remove_dir_all(tree).unwrap();
        }
    }

    #[test]
    fn the_lower_zip_lasts_as_long_as_an_overlay_is_needed() {
        let top = tempfile::tempdir().unwrap();
        let store = Store::open(top.path()).unwrap();
        let [lower, upper] = ["lib", "main"].map(|name| stored(&store, &[(name, "")]));
        let both = store.overlay(lower, upper, &[]).unwrap();
        store.collect(&[both].into(), Duration::ZERO).unwrap();
        assert_eq!([lower, upper, both].map(|it| store.contains(it)), [true, false, true]);
        store.collect(&HashSet::new(), Duration::ZERO).unwrap();
        assert!(!store.contains(lower));
    }
}
