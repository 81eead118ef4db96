//! File operations whose result does not depend on the umask.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Result, failed_to};

pub fn mode(executable: bool) -> Permissions {
    Permissions::from_mode(if executable { 0o755 } else { 0o644 })
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    fs::set_permissions(path, mode(true))
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(failed_to("flush", path))
}

pub fn sync_file_system(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| Ok(rustix::fs::syncfs(file)?)).map_err(failed_to("flush", path))
}
