//! The folder on disk that is all a build may write to.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

pub use hearth_builds::{CACHE, HOME, MOUNT_POINT, RESULT, SOURCE, TEMPORARY};
use hearth_sandbox::Isolation;

use crate::disk::{copy_tree, give_to_sandbox, remove_tree, walk};
use crate::host::Host;

pub const TOOLS: &str = ".bin";
/// Stands for `/` to the build's files, where they cannot be mounted.
pub const FILES: &str = ".files";

/// Dropping it removes it, which blocks.
pub struct Workspace {
    top: PathBuf,
    is_mounted: bool,
}

impl Workspace {
    pub fn create(host: &Host, name: &str) -> io::Result<Self> {
        let is_mounted = host.keeper.isolation() == Isolation::Namespaces;
        let workspace = Self { top: std::path::absolute(host.scratch.join(name))?, is_mounted };
        for folder in [CACHE, HOME, TEMPORARY, TOOLS] {
            fs::create_dir_all(workspace.on_host(folder))?;
        }
        Ok(workspace)
    }

    pub fn is_mounted(&self) -> bool {
        self.is_mounted
    }

    pub fn on_host(&self, name: &str) -> PathBuf {
        self.top.join(name)
    }

    /// Where the build finds one of its parts.
    pub fn as_seen(&self, name: &str) -> PathBuf {
        if self.is_mounted { Path::new(MOUNT_POINT).join(name) } else { self.on_host(name) }
    }

    pub fn copy_source(&self, from: &Path) -> io::Result<()> {
        copy_tree(from, &self.on_host(SOURCE))
    }

    /// Gives it to the user that sandboxes run as.
    pub fn hand_over(&self, host: &Host) {
        if host.keeper.isolation() != Isolation::None {
            walk(&self.top, |path, _| give_to_sandbox(path));
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        _ = remove_tree(&self.top);
    }
}
