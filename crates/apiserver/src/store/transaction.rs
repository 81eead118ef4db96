//! What one write can read and change. Every lookup here uses an index.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Params, params};

use super::history::Change;
use super::reserve::Shortage;
use super::rows;
use super::secrets_key::SecretsKey;
use crate::object::{Key, Object};
use crate::status::Result;

pub struct Transaction<'a> {
    sql: rusqlite::Transaction<'a>,
    secrets_key: &'a SecretsKey,
    revision: u64,
    /// How many rows the connection had changed when this began.
    rows_before: u64,
    changes: Vec<Change>,
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(connection: &'a mut Connection, secrets_key: &'a SecretsKey) -> Result<Self> {
        let sql = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let (revision, rows_before) = (rows::revision(&sql)?, sql.total_changes());
        Ok(Self { revision, rows_before, sql, secrets_key, changes: Vec::new() })
    }

    pub(super) fn is_allowed_in(&self, shortage: &Shortage) -> bool {
        self.changes.iter().all(|change| shortage.allows(change))
    }

    /// A generous guess at what a commit takes of the disk, in the log and then in the database.
    pub(super) fn room_needed(&self) -> u64 {
        const PAGES_OF_A_CHANGE: u64 = 64 << 10;
        match self.sql.total_changes() - self.rows_before {
            0 => 0,
            rows => {
                let pages = PAGES_OF_A_CHANGE * (self.changes.len() as u64 + 1);
                pages + 512 * rows + 2 * self.changed_bytes() as u64
            }
        }
    }

    pub(super) fn commit(self) -> Result<Vec<Change>> {
        if !self.changes.is_empty() {
            self.execute("UPDATE counter SET revision = ?", [self.revision.cast_signed()])?;
        }
        self.sql.commit()?;
        Ok(self.changes)
    }

    pub fn changed_bytes(&self) -> usize {
        self.changes.iter().map(Change::size).sum()
    }

    pub fn get(&self, key: &Key) -> Result<Option<Object>> {
        rows::body(&self.sql, self.secrets_key, key)?.map(|body| Object::from_stored(&body)).transpose()
    }

    /// Gives the object the next version and stores it.
    pub fn put(&mut self, key: &Key, object: &mut Object) -> Result<Bytes> {
        object.metadata.resource_version = (self.revision + 1).to_string();
        let (uid, body) = (&object.metadata.uid, object.to_bytes()?);
        self.record(key, Some(body.clone()))?;
        self.execute(
            "INSERT INTO objects VALUES (?, ?, ?, ?, ?)
             ON CONFLICT (resource, namespace, name) DO UPDATE SET body = excluded.body",
            params![key.resource, key.namespace, key.name, uid, &*self.secrets_key.encode(key, &body)?],
        )?;
        self.execute("DELETE FROM owners WHERE dependant = ?", [uid])?;
        // An object that waited for itself would wait for ever.
        for owner in object.metadata.owner_references.iter().filter(|owner| owner.uid != *uid) {
            let blocking = owner.block_owner_deletion == Some(true);
            self.execute(
                "INSERT OR REPLACE INTO owners VALUES (?, ?, ?)",
                params![uid, owner.uid, blocking],
            )?;
        }
        Ok(body)
    }

    pub fn remove(&mut self, key: &Key, uid: &str) -> Result<()> {
        self.record(key, None)?;
        self.execute("DELETE FROM objects WHERE uid = ?", [uid])?;
        self.execute("DELETE FROM status_runs WHERE uid = ?", [uid])?;
        self.execute("DELETE FROM owners WHERE dependant = ?", [uid])
    }

    pub fn has_contents(&self, namespace: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM objects WHERE namespace = ?", [namespace])
    }

    pub fn has_dependants(&self, owner: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM owners WHERE owner = ?", [owner])
    }

    pub fn has_blocking_dependants(&self, owner: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM owners WHERE owner = ? AND blocking = 1", [owner])
    }

    /// Whether a chain of blocking references leads from an object back to itself.
    pub fn blocks_itself(&self, uid: &str) -> Result<bool> {
        self.exists(
            "WITH RECURSIVE above (uid) AS (
                 SELECT owner FROM owners WHERE dependant = ?1 AND blocking = 1
                 UNION SELECT owner FROM owners JOIN above ON dependant = above.uid WHERE blocking = 1
             ) SELECT 1 FROM above WHERE uid = ?1",
            [uid],
        )
    }

    /// Queues an object for the garbage collector. The queue is in the database, so a crash loses none.
    pub fn request_review(&self, uid: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO reviews VALUES (?)", [uid])
    }

    pub fn request_review_of_dependants(&self, owner: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO reviews SELECT dependant FROM owners WHERE owner = ?", [owner])
    }

    pub fn request_review_of_contents(&self, namespace: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO reviews SELECT uid FROM objects WHERE namespace = ?", [namespace])
    }

    /// The uid that has waited longest.
    pub fn take_review(&self) -> Result<Option<String>> {
        let mut oldest = self.sql.prepare_cached("SELECT uid FROM reviews ORDER BY rowid LIMIT 1")?;
        let uid: Option<String> = oldest.query_row([], |row| row.get(0)).optional()?;
        if let Some(uid) = &uid {
            self.execute("DELETE FROM reviews WHERE uid = ?", [uid])?;
        }
        Ok(uid)
    }

    pub fn key_of(&self, uid: &str) -> Result<Option<Key>> {
        let mut query =
            self.sql.prepare_cached("SELECT resource, namespace, name FROM objects WHERE uid = ?")?;
        Ok(query.query_row([uid], rows::key).optional()?)
    }

    /// Must come before the row changes, since it reads the earlier body.
    fn record(&mut self, key: &Key, after: Option<Bytes>) -> Result<()> {
        let before = rows::body(&self.sql, self.secrets_key, key)?;
        self.revision += 1;
        self.changes.push(Change { revision: self.revision, key: key.clone(), before, after });
        Ok(())
    }

    pub(super) fn execute(&self, statement: &str, parameters: impl Params) -> Result<()> {
        self.sql.prepare_cached(statement)?.execute(parameters)?;
        Ok(())
    }

    pub(super) fn exists(&self, query: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.sql.prepare_cached(query)?.exists(parameters)?)
    }
}
