//! Objects in SQLite, and their latest changes in memory.
//!
//! One thread writes. It commits a change and then adds it to the history, whether or not the request
//! still waits, so the two cannot part. Reads use a second connection, on the blocking pool.

mod history;
mod key_file;
mod migration;
mod mirror;
mod page;
mod reserve;
mod rows;
mod schema;
mod secrets_key;
mod source;
mod status_runs;
mod transaction;
pub mod untouched;
mod writer;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use rusqlite::Connection;
use tokio::sync::Mutex;
use tokio::time::timeout;

pub use history::{Change, History};
pub use key_file::{KeyError, KeyFile};
pub use mirror::Mirror;
pub use page::{Page, Position};
pub use reserve::Reserve;
pub use schema::{FORMAT, OpenError};
pub use secrets_key::SecretsKey;
pub use source::Source;
pub use transaction::Transaction;

use crate::limits;
use crate::object::Key;
use crate::selector::Selector;
use crate::status::{ApiError, Result};
use writer::{Observe, Sender, Writer, WriterHandle};

#[derive(Clone)]
pub struct Store {
    reader: Arc<Mutex<Connection>>,
    writer: WriterHandle,
    sender: Sender,
    history: Arc<History>,
    secrets_key: SecretsKey,
}

impl Store {
    /// `seed` runs once. `upkeep` runs after every write, and again while it reports more to do.
    pub fn open(
        path: &Path,
        secrets_key: SecretsKey,
        seed: impl FnOnce(&mut Transaction) -> Result<()>,
        observe: Observe,
        upkeep: impl Fn(&mut Transaction) -> Result<bool> + Send + 'static,
    ) -> Result<Self, OpenError> {
        let lock = schema::lock(path)?;
        let connection = schema::open_writer(path, &secrets_key)?;
        let revision = rows::revision(&connection).map_err(OpenError::database(path))?;
        let history = Arc::new(History::new(revision, limits::HISTORY_BYTES));
        let reserve = Reserve::beside(path);
        // This fills it, where there is room.
        _ = reserve.shortage();
        let mut writer =
            Writer::new(connection, secrets_key.clone(), reserve, history.clone(), observe, lock);
        writer.transact(Sender::Server, seed).map_err(OpenError::database(path))?;
        let reader = schema::open_reader(path).map_err(OpenError::database(path))?;
        let writer = writer.spawn(upkeep).map_err(OpenError::database(path))?;
        Ok(Self {
            reader: Arc::new(Mutex::new(reader)),
            writer,
            sender: Sender::Client,
            history,
            secrets_key,
        })
    }

    pub fn for_controllers(&self) -> Self {
        Self { sender: Sender::Controllers, ..self.clone() }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Runs `work` in a transaction, and returns once that is on disk. An error undoes it.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(self.sender, work).await
    }

    pub async fn revision(&self) -> Result<u64> {
        self.read(rows::revision).await
    }

    pub async fn check_health(&self) -> Result<()> {
        self.writer.check_running()?;
        self.revision().await.map(drop)
    }

    pub async fn get(&self, key: Key) -> Result<Option<Bytes>> {
        let secrets_key = self.secrets_key.clone();
        self.read(move |connection| rows::body(connection, &secrets_key, &key)).await
    }

    /// Selected objects, as they are now or as they were at `from`. Without a limit, all of them.
    pub async fn list(
        &self,
        selector: &Arc<Selector>,
        from: Option<Position>,
        limit: Option<usize>,
    ) -> Result<Page> {
        let selector = selector.clone();
        let after = from.as_ref().and_then(|from| from.after.clone());
        // Rewinding a change can take an object off the page, so one more is read for each.
        let to_rewind =
            from.as_ref().and_then(|from| self.history.since(from.revision, &selector, usize::MAX).ok());
        let generous =
            limit.map(|limit| limit.saturating_add(to_rewind.map_or(0, |batch| batch.changes.len())));
        let page = {
            let (selector, secrets_key) = (selector.clone(), self.secrets_key.clone());
            self.read(move |sql| rows::page(sql, &secrets_key, &selector, after.as_ref(), generous)).await?
        };
        let Some(from) = from.filter(|from| from.revision != page.revision) else { return Ok(page) };
        if from.revision > page.revision {
            return Err(ApiError::version_too_large(from.revision, page.revision));
        }
        // A reader can see a commit a moment before the history has it.
        timeout(limits::STORE_WAIT, self.history.reach(page.revision)).await.map_err(|_| ApiError::busy())?;
        let changes = self.history.since(from.revision, &selector, usize::MAX)?.changes;
        blocking(move || page.rewind(&from, &changes, &selector, limit)).await
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = timeout(limits::STORE_WAIT, self.reader.clone().lock_owned());
        let connection = turn.await.map_err(|_| ApiError::busy())?;
        blocking(move || work(&connection)).await
    }
}

/// For disk access, and for parsing objects, which can take milliseconds each.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)?
}
