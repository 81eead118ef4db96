//! The record of messages whose attempts have all failed, and that no error topic has taken.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use hearth_model::ObjectRef;
use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;

use crate::message::Message;

pub const FORMAT: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS failures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        owner TEXT NOT NULL,
        function TEXT NOT NULL,
        time TEXT NOT NULL,
        error TEXT NOT NULL,
        topic TEXT NOT NULL,
        size INTEGER NOT NULL,
        message_id TEXT,
        message_time TEXT,
        key BLOB,
        headers TEXT NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS failures_by_owner ON failures (owner, id, size);";
const PAGE: i64 = 100;

/// Of one trigger's record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub messages: i64,
    pub bytes: i64,
}

pub const LIMIT: Size = Size { messages: 10_000, bytes: 64 << 20 };

#[derive(Debug, thiserror::Error)]
#[error("the record of failed messages, {}, cannot be used: {cause}", path.display())]
pub struct RecordError {
    path: PathBuf,
    cause: String,
}

#[derive(Debug, Serialize)]
pub struct Recorded {
    pub id: i64,
    pub time: String,
    pub function: String,
    pub topic: String,
    pub error: String,
    pub bytes: i64,
    /// The first KiB of the body, as text.
    pub excerpt: String,
}

#[derive(Clone)]
pub struct Failures(Arc<Inner>);

struct Inner {
    path: PathBuf,
    limit: Size,
    /// The file is made by the first failure.
    database: Mutex<Option<Connection>>,
    /// By owner. Changed only while `database` is held.
    sizes: Mutex<HashMap<String, Size>>,
}

impl Failures {
    pub fn open(path: PathBuf, limit: Size) -> Result<Self, RecordError> {
        let inner = Inner { path, limit, database: Mutex::default(), sizes: Mutex::default() };
        if inner.path.exists() {
            *inner.sizes.lock() = inner.with_database(|database| {
                let mut query =
                    database.prepare("SELECT owner, count(*), sum(size) FROM failures GROUP BY owner")?;
                let size = |row: &Row| Ok((row.get(0)?, Size { messages: row.get(1)?, bytes: row.get(2)? }));
                query.query_map([], size)?.collect()
            })?;
        }
        Ok(Self(Arc::new(inner)))
    }

    pub fn count(&self, owner: &ObjectRef) -> u64 {
        self.0.size(&owner.in_full()).messages.unsigned_abs()
    }

    /// The message is on disk when this returns true. False means that the record is full.
    pub async fn add(
        &self,
        owner: &ObjectRef,
        function: &str,
        message: &Message,
        error: &str,
    ) -> Result<bool, RecordError> {
        let (function, message, error) = (function.to_owned(), message.clone(), error.to_owned());
        self.work(owner, move |inner, database, owner| {
            let before = inner.size(owner);
            if before.messages >= inner.limit.messages || before.bytes >= inner.limit.bytes {
                return Ok(false);
            }
            let Message { id, topic, time, key, headers, body } = message;
            let headers = serde_json::json!(headers).to_string();
            let size = (body.len() + headers.len() + key.as_ref().map_or(0, Bytes::len)) as i64;
            let (now, time) = (format!("{:.0}", Timestamp::now()), time.map(|it| it.to_string()));
            database.execute(
                "INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    owner,
                    function,
                    now,
                    error,
                    topic,
                    size,
                    id,
                    time,
                    key.as_deref(),
                    headers,
                    &body[..]
                ],
            )?;
            inner.resize(owner, 1, size);
            Ok(true)
        })
        .await
    }

    /// A page of those that follow `after`, oldest first.
    pub async fn list(&self, owner: &ObjectRef, after: i64) -> Result<Vec<Recorded>, RecordError> {
        if self.count(owner) == 0 {
            return Ok(Vec::new());
        }
        self.work(owner, move |_, database, owner| {
            let mut query = database.prepare(
                "SELECT id, time, function, topic, error, length(body), substr(body, 1, 1024) FROM failures
                 WHERE owner = ? AND id > ? ORDER BY id LIMIT ?",
            )?;
            let read = |row: &Row| {
                let (id, time, function, topic, error, bytes, start) = row.try_into()?;
                let excerpt =
                    String::from_utf8_lossy(&Option::<Vec<u8>>::unwrap_or_default(start)).into_owned();
                Ok(Recorded { id, time, function, topic, error, bytes, excerpt })
            };
            query.query_map(params![owner, after, PAGE], read)?.collect()
        })
        .await
    }

    pub async fn message(&self, owner: &ObjectRef, id: i64) -> Result<Option<Message>, RecordError> {
        let query = "SELECT message_id, topic, message_time, key, headers, body FROM failures
                     WHERE owner = ? AND id = ?";
        let read = |row: &Row| {
            Ok(Message {
                id: row.get(0)?,
                topic: row.get(1)?,
                time: row.get::<_, Option<String>>(2)?.and_then(|it| it.parse().ok()),
                key: row.get::<_, Option<Vec<u8>>>(3)?.map(Bytes::from),
                headers: serde_json::from_str(&row.get::<_, String>(4)?).unwrap_or_default(),
                body: row.get::<_, Vec<u8>>(5)?.into(),
            })
        };
        self.work(owner, move |_, database, owner| {
            database.query_row(query, params![owner, id], read).optional()
        })
        .await
    }

    /// With no id, all of the owner's. Returns how many there were.
    pub async fn remove(&self, owner: &ObjectRef, id: Option<i64>) -> Result<u64, RecordError> {
        if self.count(owner) == 0 {
            return Ok(0);
        }
        let (first, last) = id.map_or((0, i64::MAX), |id| (id, id));
        self.work(owner, move |inner, database, owner| {
            let mut query = database
                .prepare("DELETE FROM failures WHERE owner = ? AND id BETWEEN ? AND ? RETURNING size")?;
            let sizes: Vec<i64> =
                query.query_map(params![owner, first, last], |row| row.get(0))?.collect::<Result<_, _>>()?;
            inner.resize(owner, -(sizes.len() as i64), -sizes.iter().sum::<i64>());
            Ok(sizes.len() as u64)
        })
        .await
    }

    async fn work<T: Send + 'static>(
        &self,
        owner: &ObjectRef,
        work: impl FnOnce(&Inner, &Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, RecordError> {
        let (inner, owner) = (self.0.clone(), owner.in_full());
        let done = tokio::task::spawn_blocking(move || inner.with_database(|it| work(&inner, it, &owner)));
        done.await.map_err(|error| self.0.error(error))?
    }
}

impl Inner {
    fn size(&self, owner: &str) -> Size {
        self.sizes.lock().get(owner).copied().unwrap_or_default()
    }

    fn resize(&self, owner: &str, messages: i64, bytes: i64) {
        let before = self.size(owner);
        match (Size { messages: before.messages + messages, bytes: before.bytes + bytes }) {
            Size { messages: 0, .. } => self.sizes.lock().remove(owner),
            size => self.sizes.lock().insert(owner.to_owned(), size),
        };
    }

    fn with_database<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, RecordError> {
        let mut database = self.database.lock();
        let database = match &mut *database {
            Some(open) => open,
            closed => closed.insert(self.connect()?),
        };
        work(database).map_err(|error| self.error(error))
    }

    fn connect(&self) -> Result<Connection, RecordError> {
        let failed = |error| self.error(error);
        let database = Connection::open(&self.path).map_err(failed)?;
        let format: i64 = database.query_row("PRAGMA user_version", [], |row| row.get(0)).map_err(failed)?;
        if format > FORMAT {
            return Err(self.error("a later release of hearth wrote it; run that one"));
        }
        let settings = "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;";
        let setup = match format {
            // It writes nothing, so that the record can be opened on a full disk.
            FORMAT => "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;".to_owned(),
            _ => format!("{settings} {SCHEMA} PRAGMA user_version = {FORMAT};"),
        };
        database.execute_batch(&setup).map_err(failed)?;
        Ok(database)
    }

    fn error(&self, cause: impl ToString) -> RecordError {
        RecordError { path: self.path.clone(), cause: cause.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_record_is_bounded_for_each_owner_and_outlives_the_process() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Failures::open(folder.path().join("f"), Size { messages: 2, bytes: 1000 }).unwrap();
        let [many, large] = ["many", "large"].map(|name| ObjectRef::new("triggers", "default", name));
        let message = Message {
            id: Some("7".into()),
            topic: "in".into(),
            time: Some(Timestamp::now()),
            key: Some("k".into()),
            headers: vec![("a".into(), Bytes::from_static(b"\xff"))],
            body: Bytes::from_static(b"\0\xfe"),
        };
        let big = Message { body: vec![0; 1000].into(), ..Message::default() };
        let first = open();
        for (owner, message, fits) in [(&many, &message, true), (&many, &message, true), (&large, &big, true)]
        {
            assert_eq!(first.add(owner, "f", message, "500").await.unwrap(), fits);
        }
        drop(first);

        let record = open();
        assert!(!record.add(&many, "f", &message, "500").await.unwrap());
        assert!(!record.add(&large, "f", &message, "500").await.unwrap());
        let id = record.list(&many, 0).await.unwrap()[0].id;
        assert_eq!(record.message(&many, id).await.unwrap(), Some(message.clone()));
        assert_eq!(record.message(&large, id).await.unwrap(), None);
        assert_eq!(record.remove(&many, Some(id)).await.unwrap(), 1);
        assert!(record.add(&many, "f", &message, "500").await.unwrap());
        assert_eq!(record.remove(&many, None).await.unwrap(), 2);
        assert_eq!((record.count(&many), record.count(&large)), (0, 1));
    }
}
