//! Whether a folder can be written, and has room. It is not created.

use std::path::Path;

use hearth_apiserver::{KeyError, KeyFile, SecretsKey};
use hearth_backup::layout::{KEY, OBJECTS, STATE};
use hearth_client::format_bytes;
use rustix::fs::{Access, StatVfs, StatVfsMountFlags};

use super::{Finding, Level};

const TOO_LITTLE: u64 = 100 << 20;
/// A build with its dependencies, or an image.
const ENOUGH: u64 = 2 << 30;
const ENOUGH_FILES: u64 = 50_000;

/// `setting` chooses another.
pub fn folder(subject: &str, path: &Path, setting: &str) -> Finding {
    let nearest = path.ancestors().find(|it| it.exists()).unwrap_or(path);
    let room = match nearest.is_dir() {
        true => rustix::fs::access(nearest, Access::WRITE_OK | Access::EXEC_OK),
        false => Err(rustix::io::Errno::NOTDIR),
    };
    let (place, elsewhere) = (path.display(), format!("choose another folder with {setting}"));
    let room = match room.and_then(|()| rustix::fs::statvfs(nearest)) {
        Ok(room) => room,
        Err(error) => {
            let remedy =
                format!("make {} a folder that this user can write, or {elsewhere}", nearest.display());
            return Finding::new(Level::Error, subject, format!("cannot write to {place}: {error}"), &remedy);
        }
    };
    let message = format!("{place} has {} free", format_bytes(room.f_bavail.saturating_mul(room.f_frsize)));
    match flaw(&room) {
        None => Finding::ok(subject, message),
        Some((level, flaw, cure)) => {
            Finding::new(level, subject, format!("{message}, {flaw}"), &format!("{cure}, or {elsewhere}"))
        }
    }
}

fn flaw(room: &StatVfs) -> Option<(Level, &'static str, &'static str)> {
    const MAKE_ROOM: &str = "make room, as with `hearth image prune`";
    match room.f_bavail.saturating_mul(room.f_frsize) {
        ..TOO_LITTLE => Some((Level::Error, "which is too little", MAKE_ROOM)),
        TOO_LITTLE..ENOUGH => Some((Level::Warning, "which a build or an image may fill", MAKE_ROOM)),
        // Some file systems count no files.
        _ if room.f_files > 0 && room.f_favail < ENOUGH_FILES => {
            Some((Level::Warning, "but room for few more files", MAKE_ROOM))
        }
        _ if room.f_flag.contains(StatVfsMountFlags::NOEXEC) => Some((
            Level::Warning,
            "but no program or native library there can run",
            "mount it without noexec",
        )),
        _ => None,
    }
}

/// `None` if a server could open the stored Secrets, or has done so.
pub fn key(data_dir: &Path, given: Option<&Path>) -> Option<Finding> {
    if hearth_backup::is_served(data_dir) {
        return None;
    }
    let state = data_dir.join(STATE);
    let own = state.join(KEY);
    let error =
        SecretsKey::find(&state.join(OBJECTS), given.map_or(KeyFile::Own(&own), KeyFile::Given)).err()?;
    // A store that cannot be read at all says nothing about its key.
    let remedy =
        "a backup holds the key, unless it was left out. If `up` gets --key-file, give doctor the same";
    (!matches!(error, KeyError::Store(_)))
        .then(|| Finding::new(Level::Error, "key", error.to_string(), remedy))
}
