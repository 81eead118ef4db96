//! Folders that untrusted code writes to.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path};

/// Whether it is relative, and stays beneath where it starts.
pub fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Lets a user who is not known change all that is there.
pub fn open_to_any_user(top: &Path) {
    walk(top, |path, about| {
        if !about.is_symlink() {
            _ = fs::set_permissions(path, Permissions::from_mode(about.permissions().mode() | 0o666));
        }
    });
}

/// One that is missing counts as removed.
pub fn remove_tree(top: &Path) -> io::Result<()> {
    match fs::remove_dir_all(top) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            // Some tools leave folders read-only.
            walk(top, |path, about| {
                if about.is_dir() {
                    _ = fs::set_permissions(path, Permissions::from_mode(0o700));
                }
            });
            fs::remove_dir_all(top)
        }
        removed => removed,
    }
}

pub fn write_file(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().into_iter().try_for_each(fs::create_dir_all)?;
    fs::write(path, content)
}

/// A file, a link, or a folder with all that is in it.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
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
        copy_tree(&from.join(&name), &to.join(&name))
    })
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
