//! The thread that does all writing.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{io, thread};

use rusqlite::Connection;
use tokio::sync::mpsc::error::{SendTimeoutError, TryRecvError};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::history::{Change, History};
use super::migration::empty_log;
use super::reserve::Reserve;
use super::secrets_key::SecretsKey;
use super::transaction::Transaction;
use crate::limits;
use crate::status::{ApiError, Result};

/// Does a request's work, and returns the step that answers it.
type Job = Box<dyn FnOnce(&mut Writer) -> Answer + Send>;
type Answer = Box<dyn FnOnce()>;

/// Hears of each change once it is on disk, and before any client or watch does.
pub type Observe = Box<dyn Fn(&Change) + Send>;

/// On a full disk a client may do little more than delete. The store's own upkeep is always tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    Client,
    /// They make what must follow from a client's write that was allowed.
    Controllers,
    Server,
}

pub struct Writer {
    connection: Connection,
    secrets_key: SecretsKey,
    reserve: Reserve,
    history: Arc<History>,
    observe: Observe,
    /// After the connection, so that it is released once that has closed.
    _lock: File,
}

impl Writer {
    pub fn new(
        connection: Connection,
        secrets_key: SecretsKey,
        reserve: Reserve,
        history: Arc<History>,
        observe: Observe,
        lock: File,
    ) -> Self {
        Self { connection, secrets_key, reserve, history, observe, _lock: lock }
    }

    pub fn transact<T>(
        &mut self,
        sender: Sender,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut transaction = Transaction::begin(&mut self.connection, &self.secrets_key)?;
        // A hook that panics fails its own request, not every later one.
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut transaction))).map_err(|_| {
            ApiError::internal("the write panicked and was undone; the server's log has the cause")
        })??;
        let needed = transaction.room_needed();
        let changes = match (needed > 0).then(|| self.reserve.shortage()).flatten() {
            None => transaction.commit()?,
            Some(shortage) if !shortage.is_open_to(sender) && !transaction.is_allowed_in(&shortage) => {
                return Err(ApiError::disk_full());
            }
            Some(shortage) => {
                self.reserve.lend(needed);
                let committed = transaction.commit();
                _ = empty_log(&self.connection);
                self.reserve.take_back(shortage);
                committed?
            }
        };
        for change @ Change { key, after, .. } in &changes {
            (self.observe)(change);
            let verb = if after.is_some() { "stored" } else { "deleted" };
            tracing::debug!("{verb} {} {}/{}", key.resource, key.namespace, key.name);
        }
        self.history.publish(changes);
        Ok(outcome)
    }

    pub fn spawn(
        self,
        upkeep: impl Fn(&mut Transaction) -> Result<bool> + Send + 'static,
    ) -> io::Result<WriterHandle> {
        let (queue, jobs) = mpsc::channel(limits::WRITE_QUEUE);
        thread::Builder::new().name("api-writer".into()).spawn(move || self.run(jobs, upkeep))?;
        Ok(WriterHandle { queue })
    }

    /// Requests and upkeep take turns, so that neither starves the other.
    fn run(mut self, mut jobs: mpsc::Receiver<Job>, upkeep: impl Fn(&mut Transaction) -> Result<bool>) {
        // The last run may have ended in the middle of its upkeep.
        let mut backlog = true;
        loop {
            let next = if backlog {
                jobs.try_recv()
            } else {
                jobs.blocking_recv().ok_or(TryRecvError::Disconnected)
            };
            let answer = match next {
                Ok(job) => Some(job(&mut self)),
                Err(TryRecvError::Empty) => None,
                Err(TryRecvError::Disconnected) => return,
            };
            backlog = self.transact(Sender::Server, &upkeep).unwrap_or_else(|error| {
                tracing::error!(%error, "cannot delete dependants; trying again after the next write");
                false
            });
            // Answering last means that a small cascade is over when its client hears back.
            if let Some(answer) = answer {
                answer();
            }
        }
    }
}

#[derive(Clone)]
pub struct WriterHandle {
    queue: mpsc::Sender<Job>,
}

impl WriterHandle {
    pub async fn submit<T: Send + 'static>(
        &self,
        sender: Sender,
        work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, outcome) = oneshot::channel();
        let job: Job = Box::new(move |writer| {
            let result = writer.transact(sender, work);
            Box::new(move || drop(reply.send(result)))
        });
        self.queue.send_timeout(job, limits::STORE_WAIT).await.map_err(|error| match error {
            SendTimeoutError::Timeout(_) => ApiError::busy(),
            SendTimeoutError::Closed(_) => stopped(),
        })?;
        match timeout(limits::STORE_WAIT, outcome).await {
            Ok(result) => result.map_err(|_| stopped())?,
            Err(_) => {
                Err(ApiError::timeout("the disk is slow and the write may yet happen; read before retrying"))
            }
        }
    }

    pub fn check_running(&self) -> Result<()> {
        if self.queue.is_closed() { Err(stopped()) } else { Ok(()) }
    }
}

fn stopped() -> ApiError {
    ApiError::internal("the store's writer has stopped; restart the server")
}
