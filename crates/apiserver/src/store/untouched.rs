//! Reads a database that nobody has open, and changes no byte of it or of the files beside it.
//!
//! An ordinary connection, even one that only reads, makes or rebuilds the log's index on disk.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

/// `None` if there is no such file. It sees what a crash has left in the log.
pub fn open(database: &Path) -> rusqlite::Result<Option<Connection>> {
    if !database.exists() {
        return Ok(None);
    }
    // Without locks and in exclusive mode, the index is kept in memory. But that would create a missing log.
    let how = if log_of(database).exists() { "vfs=unix-none" } else { "immutable=1" };
    let uri = format!("file:{}?{how}", percent_encode(database.as_os_str().as_bytes(), NON_ALPHANUMERIC));
    let connection =
        Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE;")?;
    Ok(Some(connection))
}

pub fn format(connection: &Connection) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

pub(super) fn log_of(database: &Path) -> PathBuf {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}
