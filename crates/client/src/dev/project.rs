//! The file or folder that is worked on, and what tells it from all others.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hearth_model::Digest;

use crate::manifest::clean;
use crate::source::{MAX_NAME_LENGTH, default_name};
use crate::{DataDir, Error, Result, is_manifests};

const SUFFIX: &str = "-dev";

/// One process holds it at a time.
pub struct Project {
    /// Absolute.
    pub(super) path: PathBuf,
    /// The same in every session for this path on this machine, so that one can clear up after another.
    pub(super) id: String,
    pub(super) data_dir: DataDir,
    own_data_dir: DataDir,
    _lock: File,
}

impl Project {
    pub fn open(given: &Path, data_dir: &DataDir) -> Result<Self> {
        if !given.is_file() && !given.is_dir() {
            return Err(Error::input(
                format!("{} is not a file or folder that can be watched", given.display()),
                "name source code, manifests or a serverless.yml; `hearth new` writes a function to start from",
            ));
        }
        let (path, machine) = (clean(given), rustix::system::uname());
        let id = Digest::of(format!("{:?} {path:?}", machine.nodename()).as_bytes()).short();
        let folder = data_dir.root().join("dev").join(&id);
        let lock = DirBuilder::new().recursive(true).mode(0o755).create(&folder);
        let lock = lock.and_then(|()| File::create(folder.join("session"))).map_err(|error| {
            Error::input(format!("cannot write to {}: {error}", folder.display()), "pass another --data-dir")
        })?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let message = format!("another `hearth dev` is watching {}", given.display());
            return Err(Error::input(message, "use that one, or stop it first"));
        }
        let own_data_dir = DataDir::locate(Some(&folder))?;
        // A killed session leaves it.
        _ = fs::remove_file(own_data_dir.endpoints());
        Ok(Self { path, id, data_dir: data_dir.clone(), own_data_dir, _lock: lock })
    }

    /// For a server that has only this project.
    pub fn own_data_dir(&self) -> &DataDir {
        &self.own_data_dir
    }

    pub fn is_manifests(&self) -> bool {
        is_manifests(&self.path, self.data_dir.root())
    }

    /// Not the name that `deploy` would choose, so that the two can serve side by side.
    pub fn name_among_others(&self) -> Result<String> {
        let (name, length) = (default_name(&self.path)?, MAX_NAME_LENGTH - SUFFIX.len());
        Ok(format!("{name:.length$}{SUFFIX}"))
    }

    pub(super) fn relative(&self, file: &Path) -> PathBuf {
        let folder = if self.path.is_dir() { &self.path } else { self.path.parent().unwrap_or(&self.path) };
        let inside = folder.ancestors().take(2).find_map(|it| file.strip_prefix(it).ok());
        inside.unwrap_or(file).to_owned()
    }
}
