//! Which files a project has now. Comparing two scans is right however an editor saves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::{Walk, WalkBuilder};

use crate::source::{is_editors, is_private, walk};

pub const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Scope {
    /// Files and folders, all absolute.
    pub roots: BTreeSet<PathBuf>,
    /// Whether a folder counts as `deploy` packs it. Manifests may name files that git ignores.
    pub is_source: bool,
    pub data_dir: PathBuf,
}

#[derive(Debug, Default)]
pub struct Scan {
    pub files: BTreeMap<PathBuf, Stamp>,
    /// Those in which a change can happen.
    pub folders: BTreeSet<PathBuf>,
    /// No folder would tell of its return.
    pub lacks_root: bool,
    pub is_cut_short: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    mode: u32,
}

impl Scope {
    /// Blocks.
    pub fn scan(&self) -> Scan {
        // In `hearth dev . > log`, each message would otherwise be the next change.
        let own_output =
            ["/proc/self/fd/1", "/proc/self/fd/2"].map(|it| fs::metadata(it).ok().as_ref().map(identity));
        let mut scan = Scan::default();
        for root in &self.roots {
            let Ok(real) = root.canonicalize() else {
                scan.lacks_root = true;
                continue;
            };
            if !real.is_dir() {
                scan.folders.extend([root, &real].iter().filter_map(|it| it.parent()).map(Path::to_owned));
            }
            for (count, entry) in self.walk(&real).flatten().enumerate() {
                let (Ok(about), Ok(inside)) = (fs::metadata(entry.path()), entry.path().strip_prefix(&real))
                else {
                    continue;
                };
                let path = root.components().chain(inside.components()).collect();
                if count >= MAX_ENTRIES {
                    scan.is_cut_short = true;
                    break;
                } else if about.is_dir() {
                    scan.folders.insert(path);
                } else if about.is_file() && !own_output.contains(&Some(identity(&about))) {
                    scan.files.insert(path, Stamp::of(&about));
                }
            }
        }
        scan
    }

    fn walk(&self, root: &Path) -> Walk {
        let data_dir = self.data_dir.canonicalize().unwrap_or_else(|_| self.data_dir.clone());
        if self.is_source {
            return walk(root, data_dir);
        }
        let is_wanted = move |entry: &ignore::DirEntry| {
            let (path, is_folder) = (entry.path(), entry.file_type().is_some_and(|it| it.is_dir()));
            let is_tools = ["node_modules", ".serverless"].iter().any(|name| path.ends_with(name));
            path != data_dir && !is_tools && !is_private(path, is_folder) && !is_editors(path)
        };
        WalkBuilder::new(root).standard_filters(false).filter_entry(is_wanted).build()
    }
}

impl Scan {
    /// The files that are new, other or gone since `earlier`.
    pub fn changes_since(&self, earlier: &Self) -> BTreeSet<PathBuf> {
        let all = self.files.keys().chain(earlier.files.keys());
        all.filter(|path| self.files.get(*path) != earlier.files.get(*path)).cloned().collect()
    }
}

impl Stamp {
    fn of(about: &Metadata) -> Self {
        let modified = (about.mtime(), about.mtime_nsec());
        Self { inode: about.ino(), size: about.len(), modified, mode: about.mode() }
    }
}

fn identity(about: &Metadata) -> (u64, u64) {
    (about.dev(), about.ino())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_be_deployed_is_a_change() {
        let top = tempfile::tempdir().unwrap();
        let write = |name: &str| {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "*.log").unwrap();
        };
        let scope =
            Scope { roots: [top.path().into()].into(), is_source: true, data_dir: top.path().join("data") };
        [".gitignore", "old.py"].into_iter().for_each(write);
        let before = scope.scan();
        let litter = [".a.py.swp", "a.py~", "#a.py#", "a.py___jb_tmp___", "a.log", "data/a", ".git/a"];
        litter.into_iter().chain(["lib/new.py"]).for_each(write);
        fs::remove_file(top.path().join("old.py")).unwrap();
        assert_eq!(
            scope.scan().changes_since(&before),
            ["lib/new.py", "old.py"].map(|it| top.path().join(it)).into()
        );
    }
}
