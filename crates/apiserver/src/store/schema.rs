//! The database file: its format, its lock and how connections to it are set up.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::migration;
use super::secrets_key::SecretsKey;

/// A new one needs a migration, and a fixture from `scripts/make-data-fixture`.
pub const FORMAT: i64 = 2;

const TABLES: &str = "
    CREATE TABLE counter (revision INTEGER NOT NULL) STRICT;
    INSERT INTO counter VALUES (0);

    CREATE TABLE objects (
        resource TEXT NOT NULL,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL,
        uid TEXT NOT NULL UNIQUE,
        body TEXT NOT NULL,
        PRIMARY KEY (resource, namespace, name)
    ) STRICT;
    CREATE INDEX objects_by_namespace ON objects (namespace);

    CREATE TABLE owners (
        dependant TEXT NOT NULL,
        owner TEXT NOT NULL,
        blocking INTEGER NOT NULL,
        PRIMARY KEY (dependant, owner)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX owners_by_owner ON owners (owner, blocking);

    CREATE TABLE reviews (uid TEXT NOT NULL UNIQUE) STRICT;
";

/// The kernel caches the file anyway, so SQLite's own cache is kept to 512 KiB.
const EVERY_CONNECTION: &str = "PRAGMA cache_size = -512;";

const WRITER: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA secure_delete = ON;
";

/// Long enough for a server that is stopping to finish its last write.
const LOCK_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot open {}; check that its folder exists and is writable", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{} is in use by another server; stop that one, or use another data folder", path.display())]
    InUse { path: PathBuf },
    #[error("{} has format {found}, and this version reads up to {FORMAT}; use a newer version", path.display())]
    NewerFormat { path: PathBuf, found: i64 },
    #[error("cannot use the database {}; if it is damaged, restore it from a backup", path.display())]
    Database { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("cannot bring {} to format {FORMAT}: {cause}. Nothing is lost, and the next start goes on", path.display())]
    Migration { path: PathBuf, cause: String },
    #[error("the resource {0} is registered twice; each can be served in one version")]
    DuplicateKind(String),
}

impl OpenError {
    pub(super) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }

    pub(super) fn database<E: std::error::Error + Send + Sync + 'static>(path: &Path) -> impl Fn(E) -> Self {
        move |source| Self::Database { path: path.into(), source: Box::new(source) }
    }
}

/// A second server would write changes that the watches of the first never see.
pub fn lock(database: &Path) -> Result<File, OpenError> {
    let path = database.with_added_extension("lock");
    let file = open_private(&path).map_err(OpenError::file(&path))?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(10))
            }
            Err(TryLockError::WouldBlock) => return Err(OpenError::InUse { path: database.into() }),
            Err(TryLockError::Error(source)) => return Err(OpenError::File { path, source }),
        }
    }
}

pub fn open_writer(path: &Path, secrets_key: &SecretsKey) -> Result<Connection, OpenError> {
    let failed = OpenError::database::<rusqlite::Error>(path);
    // Made here because SQLite would make it world-readable. The log files copy its mode.
    open_private(path).map_err(OpenError::file(path))?;
    let connection = Connection::open(path).map_err(&failed)?;
    let found: i64 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(&failed)?;
    if found > FORMAT {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(&failed)?;
        return Err(OpenError::NewerFormat { path: path.into(), found });
    }
    make_private(path).map_err(OpenError::file(path))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch(&format!("{EVERY_CONNECTION} {WRITER}")).map_err(&failed)?;
    if found == 0 {
        let create = format!("BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;");
        connection.execute_batch(&create).map_err(&failed)?;
    }
    // Before the migration, after which no lack of room may stop a start: no older release could serve instead.
    connection.execute_batch(super::status_runs::TABLE).map_err(&failed)?;
    let unmigrated =
        |cause: crate::status::ApiError| OpenError::Migration { path: path.into(), cause: cause.to_string() };
    if found == 1 {
        migration::encrypt_secrets(&connection, secrets_key).map_err(unmigrated)?;
    }
    if let Err(cause) = migration::scrub(&connection) {
        // The attempt may have filled the disk with its log.
        _ = migration::empty_log(&connection);
        tracing::warn!(
            "cannot rewrite {}: {cause}. It may hold Secrets' earlier text until a start succeeds in that, \
             which takes free room of twice its size",
            path.display()
        );
    }
    // From here on only a commit writes, so that room can be made for it first.
    connection.execute_batch("PRAGMA cache_spill = OFF;").map_err(&failed)?;
    Ok(connection)
}

pub fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch(&format!("{EVERY_CONNECTION} PRAGMA query_only = ON;"))?;
    Ok(connection)
}

fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// A database restored from a backup may have come with a wider mode.
fn make_private(database: &Path) -> io::Result<()> {
    for suffix in ["", "-wal", "-shm"] {
        let mut path = database.as_os_str().to_owned();
        path.push(suffix);
        match fs::set_permissions(path, fs::Permissions::from_mode(0o600)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
