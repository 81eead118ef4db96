//! Copies of the databases, each as it was at one moment.

use std::fs::File;
use std::path::Path;

use hearth_apiserver::{KeyError, KeyFile, SecretsKey, untouched};
use rusqlite::{Connection, OpenFlags};

use crate::error::{Result, failed_to};
use crate::formats;
use crate::hold::{self, Server};
use crate::layout::{FAILURES, KEY, OBJECTS};

pub struct Snapshot {
    /// By their names in `state`. They have no name on disk any more.
    pub databases: Vec<(&'static str, File)>,
    /// Whether the folder has a key of its own, and not one that `--key-file` has put out of use.
    pub has_key: bool,
    /// No release that encrypts Secrets has run on the folder yet.
    pub is_in_the_clear: bool,
}

/// `scratch` needs room for the databases.
pub fn take(state: &Path, scratch: &Path) -> Result<Snapshot> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let copies = tempfile::Builder::new().prefix(".hearth-backup").permissions(private).tempdir_in(scratch);
    let copies = copies.map_err(failed_to("create a folder in", scratch))?;
    let server = hold::server_on(state)?;
    formats::check_files(state)?;
    let mut databases = Vec::new();
    for name in [OBJECTS, FAILURES].into_iter().filter(|name| state.join(name).exists()) {
        let (source, place) = (state.join(name), copies.path().join(name));
        let copied =
            copy(&source, &place, &server).map_err(|it| format!("{it}; has {} room?", scratch.display()));
        copied.map_err(failed_to("copy", &source))?;
        databases.push((name, File::open(&place).map_err(failed_to("read", &place))?));
    }
    drop(server);
    formats::check(copies.path()).map_err(|error| error.naming_original(copies.path(), state))?;
    let key = state.join(KEY);
    let has_key = key.exists()
        && match SecretsKey::for_store(&copies.path().join(OBJECTS), KeyFile::Given(&key)) {
            Err(KeyError::Wrong(_)) => false,
            tried => tried.map(|_| true).map_err(failed_to("back up", state))?,
        };
    let objects = untouched::open(&copies.path().join(OBJECTS));
    let format = objects.and_then(|it| it.as_ref().map_or(Ok(0), untouched::format));
    let is_in_the_clear = format.map_err(failed_to("back up", state))? == 1;
    Ok(Snapshot { databases, has_key, is_in_the_clear })
}

/// Only live rows are copied, so nothing that was deleted comes along.
fn copy(source: &Path, place: &Path, server: &Server) -> rusqlite::Result<()> {
    let connection = match server {
        Server::Running => Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
        Server::Stopped { .. } => {
            untouched::open(source)?.ok_or(rusqlite::Error::InvalidPath(source.into()))?
        }
    };
    let target = place.to_str().ok_or(rusqlite::Error::InvalidPath(place.into()))?;
    connection.execute("VACUUM INTO ?", [target]).map(drop)
}
