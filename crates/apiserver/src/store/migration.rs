//! From format 1, which held Secrets in the clear, to format 2. A crash at any point is made good at the next start.

use rusqlite::{Connection, params};

use super::rows;
use super::secrets_key::{SECRETS, SecretsKey};
use crate::status::{ApiError, Result};

/// One transaction. The table `unscrubbed` says that the files may still hold the earlier text.
pub fn encrypt_secrets(connection: &Connection, secrets_key: &SecretsKey) -> Result<()> {
    let transaction = connection.unchecked_transaction()?;
    let secrets = transaction
        .prepare("SELECT resource, namespace, name FROM objects WHERE resource = ?")?
        .query_map([SECRETS], rows::key)?
        .collect::<rusqlite::Result<Vec<_>>>()?;
    let row = "WHERE resource = ? AND namespace = ? AND name = ?";
    for key in &secrets {
        let (query, update) =
            (format!("SELECT body FROM objects {row}"), format!("UPDATE objects SET body = ? {row}"));
        let body: String =
            transaction.query_row(&query, params![SECRETS, key.namespace, key.name], |it| it.get(0))?;
        let stored = secrets_key.encode(key, body.as_bytes())?;
        transaction.execute(&update, params![&*stored, SECRETS, key.namespace, key.name])?;
    }
    transaction
        .execute_batch("CREATE TABLE unscrubbed (nothing_here ANY) STRICT; PRAGMA user_version = 2;")?;
    Ok(transaction.commit()?)
}

/// Writes every page anew and empties the log, since both keep scraps of rows that have gone.
pub fn scrub(connection: &Connection) -> Result<()> {
    if !connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'unscrubbed'")?.exists([])? {
        return Ok(());
    }
    connection.execute_batch("VACUUM;")?;
    if !empty_log(connection)? {
        return Err(ApiError::unavailable("another program is reading it"));
    }
    Ok(connection.execute_batch("DROP TABLE unscrubbed;")?)
}

/// Moves the log's pages into the database. Returns false if a reader was in the way.
pub fn empty_log(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0).map(|busy: bool| !busy))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::object::Key;
    use crate::store::{KeyFile, schema};

    const VALUE: &str = "in-the-clear";

    fn has_clear_text(folder: &Path) -> bool {
        let mut files = fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(VALUE))
    }

    #[test]
    fn a_crash_after_any_step_loses_no_secret_and_leaves_no_clear_text() {
        let body = VALUE.repeat(1000);
        let old = tempfile::tempdir().unwrap();
        let key_of = |folder: &Path| {
            SecretsKey::for_store(&folder.join("db"), KeyFile::Own(&folder.join("key"))).unwrap()
        };
        let key = key_of(old.path());
        let connection = schema::open_writer(&old.path().join("db"), &key).unwrap();
        let fill = format!(
            "PRAGMA user_version = 1; PRAGMA secure_delete = OFF;
             INSERT INTO objects VALUES ('secrets', 'a', 'kept', '1', '{body}'), ('secrets', 'a', 'gone', '2', '{body}');
             PRAGMA wal_checkpoint; DELETE FROM objects WHERE name = 'gone';"
        );
        let steps: [&dyn Fn(); 4] = [
            &|| connection.execute_batch(&fill).unwrap(),
            &|| encrypt_secrets(&connection, &key).unwrap(),
            &|| connection.execute_batch("VACUUM;").unwrap(),
            &|| assert!(empty_log(&connection).unwrap()),
        ];
        for (number, step) in steps.into_iter().enumerate() {
            step();
            // The files of an open database are what a crash leaves.
            let crashed = tempfile::tempdir().unwrap();
            for name in ["db", "db-wal", "db-shm", "key"] {
                fs::copy(old.path().join(name), crashed.path().join(name)).unwrap();
            }
            assert_eq!(has_clear_text(crashed.path()), number < 3);
            let key = key_of(crashed.path());
            let reopened = schema::open_writer(&crashed.path().join("db"), &key).unwrap();
            let kept = Key { resource: SECRETS.into(), namespace: "a".into(), name: "kept".into() };
            assert_eq!(rows::body(&reopened, &key, &kept).unwrap().unwrap(), body);
            assert!(!has_clear_text(crashed.path()), "after step {number}");
        }
    }

    #[test]
    fn a_rewrite_that_fails_is_left_to_the_next_start() {
        let folder = tempfile::tempdir().unwrap();
        let (path, key) = (folder.path().join("db"), folder.path().join("key"));
        let key = SecretsKey::for_store(&path, KeyFile::Own(&key)).unwrap();
        let start = || schema::open_writer(&path, &key).unwrap();
        let is_pending = |it: &Connection| it.table_exists(None, "unscrubbed").unwrap();
        // VACUUM cannot copy this table.
        let obstacle = "PRAGMA user_version = 1; CREATE TABLE odd (a); INSERT INTO odd VALUES (1);
            PRAGMA writable_schema = ON;
            UPDATE sqlite_schema SET sql = 'CREATE TABLE odd (a CHECK (missing(a)))' WHERE name = 'odd';";
        start().execute_batch(obstacle).unwrap();
        let connection = start();
        assert!(is_pending(&connection));
        connection.execute_batch("DROP TABLE odd;").unwrap();
        drop(connection);
        assert!(!is_pending(&start()));
    }
}
