//! The folder on disk that is all a build may write to.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use hearth_sandbox::{Isolation, SANDBOX_ID};

use crate::host::Host;

/// Where it is in a sandbox that has mounts, as in Fission's builder.
pub const MOUNT_POINT: &str = "/packages";

pub const SOURCE: &str = "source";
/// The build makes it.
pub const RESULT: &str = "deployarchive";
pub const HOME: &str = ".home";
pub const TEMPORARY: &str = ".tmp";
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
        for folder in [HOME, TEMPORARY, TOOLS] {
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
        copy(from, &self.on_host(SOURCE))
    }

    /// Gives it to the user that sandboxes run as. Only root has another, and not every root.
    pub fn hand_over(&self, host: &Host) {
        if host.keeper.isolation() != Isolation::None && rustix::process::geteuid().is_root() {
            walk(&self.top, |path, _| _ = lchown(path, Some(SANDBOX_ID), Some(SANDBOX_ID)));
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.top).is_err() {
            // Some tools leave folders read-only.
            walk(&self.top, |path, about| {
                if about.is_dir() {
                    _ = fs::set_permissions(path, Permissions::from_mode(0o700));
                }
            });
            _ = fs::remove_dir_all(&self.top);
        }
    }
}

pub fn write_file(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().into_iter().try_for_each(fs::create_dir_all)?;
    fs::write(path, content)
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

pub fn bytes_in(folder: &Path) -> u64 {
    const BLOCK_BYTES: u64 = 512;
    let mut bytes = 0;
    walk(folder, |_, about| bytes += about.blocks() * BLOCK_BYTES);
    bytes
}

/// Visits a folder before what is in it, follows no link, and passes over what cannot be read.
pub fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata)) {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(about) = fs::symlink_metadata(&path) else { continue };
        visit(&path, &about);
        if about.is_dir() {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let about = fs::symlink_metadata(from)?;
    if about.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    }
    if !about.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}
