//! Folders of the host that sandboxes write to.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};

pub use hearth_builds::disk::{bytes_in, copy_tree, is_plain, remove_tree, walk, write_file};
use hearth_sandbox::SANDBOX_ID;

/// Only root has a second user to give it to, and not every root.
pub fn give_to_sandbox(path: &Path) {
    if rustix::process::geteuid().is_root() {
        _ = lchown(path, Some(SANDBOX_ID), Some(SANDBOX_ID));
    }
}

/// One that a sandbox may write to. If it exists, it is left as it is.
pub fn make_open_folder(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        fs::create_dir_all(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o777))?;
        give_to_sandbox(folder);
    }
    Ok(())
}

/// Those that lie in no other.
pub fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
