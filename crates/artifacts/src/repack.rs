//! Makes one sort of zip from code in any packing, so that equal files are one artifact.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use hearth_model::Digest;
use tempfile::TempDir;

use crate::error::{Refusal, Result, failed_to};
use crate::unpack::LIMITS;
use crate::{Folder, Listing, Store, paths, unpack, untar};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packing {
    Zip,
    /// Plain, or compressed with gzip, bzip2 or xz.
    Tar,
    /// One file, which gets this path.
    File(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Repacked {
    pub artifact: Digest,
    /// The paths of its files and links.
    pub files: BTreeSet<String>,
}

impl Store {
    /// `added` is the path and the content of a file that takes the place of any in `source`.
    pub fn repack(
        &self,
        source: Digest,
        packing: &Packing,
        added: Option<(&str, &[u8])>,
    ) -> Result<Repacked> {
        let (_hold, temporaries) = (self.hold(source), self.temporaries());
        let blob = self.materialize(source, false)?;
        let content = File::open(&blob).map_err(failed_to("open", &blob))?;
        let staging = TempDir::new_in(temporaries).map_err(failed_to("create a folder in", temporaries))?;
        let root = staging.path();
        let folder = Folder::open(root).map_err(failed_to("open", root))?;
        match packing {
            Packing::Zip => drop(unpack::extract(content, &folder, root, LIMITS)?),
            Packing::Tar => untar::extract(content, &folder, root, LIMITS)?,
            Packing::File(name) => replace(&folder, root, name, content)?,
        }
        added.into_iter().try_for_each(|(name, content)| replace(&folder, root, name, content))?;
        let listing = Listing::of(root, "")?;
        Ok(Repacked {
            artifact: self.put_zip(&listing)?,
            files: listing.leaves().map(str::to_owned).collect(),
        })
    }
}

fn replace(folder: &Folder, root: &Path, name: &str, mut content: impl Read) -> Result<()> {
    let path: PathBuf = paths::entry_path(name)?.ok_or_else(|| Refusal::InvalidName(name.to_owned()))?;
    let (clash, place) = (|_| Refusal::Clash(name.to_owned()), root.join(&path));
    // This fails at a link, so none is on the way afterwards.
    folder.folder(path.parent().unwrap_or(Path::new(""))).map_err(clash)?;
    if folder.contains(&path) {
        fs::remove_file(&place).map_err(clash)?;
    }
    let mut file = folder.create_file(&path, false).map_err(failed_to("create", &place))?;
    io::copy(&mut content, &mut file).map(drop).map_err(failed_to("write", &place))
}
