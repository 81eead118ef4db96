//! Where things go to be removed, so that none is ever seen half gone.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// It makes no folder of its own, which a full disk would refuse. Dropping it removes what it was given.
pub struct Bin<'a> {
    temporaries: &'a Path,
    contents: Vec<PathBuf>,
}

impl<'a> Bin<'a> {
    pub fn new(temporaries: &'a Path) -> Self {
        Self { temporaries, contents: Vec::new() }
    }

    pub fn take(&mut self, path: &Path) -> io::Result<()> {
        let mut names = tempfile::Builder::new();
        let moved = names.disable_cleanup(true).make_in(self.temporaries, |place| fs::rename(path, place))?;
        self.contents.push(moved.path().to_owned());
        Ok(())
    }
}

impl Drop for Bin<'_> {
    fn drop(&mut self) {
        // What stays is cleared at the next start.
        self.contents.iter().for_each(|path| _ = crate::images::remove_tree(path));
    }
}
