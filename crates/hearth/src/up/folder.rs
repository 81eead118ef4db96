//! The data folder, as the server holds it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hearth_client::{DataDir, Endpoints};

const STATE: &str = "state";

/// Held by one server at a time.
pub struct Folder {
    data: DataDir,
    _lock: File,
}

impl Folder {
    pub fn claim(data: DataDir) -> anyhow::Result<Self> {
        // The folder itself may be one that the user made and shares, so all that is private is a level down.
        let state = data.root().join(STATE);
        let lock = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&state)
            .and_then(|()| File::create(state.join("lock")));
        let lock = lock.with_context(|| {
            format!("cannot write to {} (choose another with --data-dir)", data.root().display())
        })?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another hearth is running on {}; stop it, or pass another --data-dir",
                    data.root().display()
                )
            }
            locked => locked.context("cannot lock the data folder")?,
        }
        // Scripts wait for this file, and must not find a killed server's.
        _ = fs::remove_file(data.endpoints());
        Ok(Self { data, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.data.root()
    }

    pub fn real_path(&self) -> io::Result<PathBuf> {
        self.path().canonicalize()
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.path().join(STATE).join(name)
    }

    /// Tells clients where the server is. `endpoints.json` comes last, as the sign that it serves.
    pub fn advertise(&self, kubeconfig: &str, endpoints: &Endpoints) -> anyhow::Result<()> {
        let endpoints = serde_json::to_string_pretty(endpoints)? + "\n";
        for (path, text) in [(self.data.kubeconfig(), kubeconfig), (self.data.endpoints(), &endpoints)] {
            self.replace(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn replace(&self, path: &Path, text: &str) -> io::Result<()> {
        let draft = self.state("draft");
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?
            .write_all(text.as_bytes())?;
        fs::rename(draft, path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_file(self.data.endpoints());
    }
}
