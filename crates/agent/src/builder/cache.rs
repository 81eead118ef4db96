//! The folder in which package managers keep their downloads from one build to the next.
//!
//! All of a pod's builds run as one user, so it holds one namespace's at a time.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hearth_builds::disk::{bytes_in, remove_tree};
use hearth_builds::limits::MAX_CACHE_BYTES;
use hearth_builds::off_thread;

pub struct Cache {
    folder: PathBuf,
    namespace: Option<String>,
    is_used: bool,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        // An agent that was killed may have left one.
        Self { is_used: folder.exists(), folder, namespace: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Empties it if it is another namespace's.
    pub async fn open(&mut self, namespace: &str) -> Result<(), String> {
        self.is_used = true;
        if self.namespace.as_deref() != Some(namespace) || !self.folder.is_dir() {
            self.empty().await?;
            self.namespace = Some(namespace.to_owned());
        }
        Ok(())
    }

    /// Whether a build has had it since this was last asked.
    pub fn take_use(&mut self) -> bool {
        std::mem::take(&mut self.is_used)
    }

    /// Empties it if it is too large, or nobody's.
    pub async fn trim(&mut self) -> Result<(), String> {
        let folder = self.folder.clone();
        let bytes = off_thread(move || Ok(bytes_in(&folder))).await?;
        if bytes > MAX_CACHE_BYTES || self.namespace.is_none() { self.empty().await } else { Ok(()) }
    }

    async fn empty(&mut self) -> Result<(), String> {
        self.namespace = None;
        let folder = self.folder.clone();
        off_thread(move || {
            make_anew(&folder).map_err(|error| format!("cannot empty the dependency cache: {error}"))
        })
        .await
    }
}

/// The builder's user is not known.
fn make_anew(folder: &Path) -> io::Result<()> {
    fs::remove_file(folder).or_else(|_| remove_tree(folder))?;
    fs::create_dir(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o777))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_lasts_until_another_namespace_builds() {
        let top = tempfile::tempdir().unwrap();
        let mut cache = Cache::new(top.path().join("cache"));
        let download = cache.folder().join("download");
        for (namespace, is_kept) in [("a", false), ("a", true), ("b", false), ("a", false)] {
            cache.open(namespace).await.unwrap();
            assert_eq!(download.exists(), is_kept);
            fs::write(&download, "").unwrap();
            cache.trim().await.unwrap();
        }
    }
}
