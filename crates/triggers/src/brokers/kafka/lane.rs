//! One partition's messages, handled one at a time and in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use bytes::Bytes;
use jiff::Timestamp;
use rdkafka::Message as _;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::intake::{Handled, Intake};
use crate::message::Message;

/// What the allocator adds to each, which is most of a small message.
const ALLOCATION_COST: usize = 24;

/// The member's end of a lane. Dropping it cuts short the message that is being handled.
pub struct Feed {
    /// Bounded by [`super::prefetch`].
    records: UnboundedSender<Record>,
    progress: Arc<Progress>,
    _cancel: DropGuard,
}

pub struct Lane {
    topic: String,
    partition: i32,
    records: UnboundedReceiver<Record>,
    progress: Arc<Progress>,
    cancel: CancellationToken,
}

struct Progress {
    /// The offset after the last message that is done with.
    position: AtomicI64,
    held_bytes: AtomicUsize,
    is_revoked: AtomicBool,
}

/// A copy, since the library's message would keep its whole fetch in memory.
struct Record {
    offset: i64,
    time: Option<i64>,
    key: Option<Bytes>,
    headers: Box<[(String, Bytes)]>,
    body: Bytes,
}

pub fn open(topic: &str, partition: i32, position: i64) -> (Feed, Lane) {
    let (sender, records) = mpsc::unbounded_channel();
    let progress =
        Arc::new(Progress { position: position.into(), held_bytes: 0.into(), is_revoked: false.into() });
    let cancel = CancellationToken::new();
    let feed = Feed { records: sender, progress: progress.clone(), _cancel: cancel.clone().drop_guard() };
    (feed, Lane { topic: topic.to_owned(), partition, records, progress, cancel })
}

impl Feed {
    /// Returns how many bytes that added.
    pub fn push(&self, message: &BorrowedMessage<'_>) -> usize {
        let record = Record {
            offset: message.offset(),
            time: message.timestamp().to_millis(),
            key: message.key().map(Bytes::copy_from_slice),
            headers: message.headers().map(copy_headers).unwrap_or_default(),
            body: message.payload().map(Bytes::copy_from_slice).unwrap_or_default(),
        };
        let size = record.size();
        self.progress.held_bytes.fetch_add(size, Relaxed);
        // A lane that has stopped never moves its position past this message.
        let _ = self.records.send(record);
        size
    }

    pub fn held_bytes(&self) -> usize {
        self.progress.held_bytes.load(Relaxed)
    }

    pub fn position(&self) -> i64 {
        self.progress.position.load(Relaxed)
    }

    /// No further message is begun.
    pub fn revoke(&self) {
        self.progress.is_revoked.store(true, Relaxed);
    }

    pub fn is_busy(&self) -> bool {
        self.held_bytes() > 0 && !self.records.is_closed()
    }
}

impl Lane {
    pub async fn run(mut self, intake: Intake) {
        self.cancel.clone().run_until_cancelled(self.deliver(&intake)).await;
    }

    async fn deliver(&mut self, intake: &Intake) {
        let mut message = Message { topic: self.topic.clone(), ..Message::default() };
        while let Some(record) = self.next(intake).await {
            let size = record.size();
            message = Message {
                id: Some(format!("{}:{}:{}", self.topic, self.partition, record.offset)),
                topic: message.topic,
                time: record.time.and_then(|time| Timestamp::from_millisecond(time).ok()),
                key: record.key,
                headers: record.headers.into(),
                body: record.body,
            };
            match intake.handle(&message).await {
                Handled::Done => self.progress.position.store(record.offset + 1, Relaxed),
                Handled::Stopped => return,
            }
            self.progress.held_bytes.fetch_sub(size, Relaxed);
        }
    }

    async fn next(&mut self, intake: &Intake) -> Option<Record> {
        let record = tokio::select! {
            biased;
            record = self.records.recv() => record,
            () = intake.stopping() => None,
        };
        record.filter(|_| !intake.is_stopping() && !self.progress.is_revoked.load(Relaxed))
    }
}

impl Record {
    fn size(&self) -> usize {
        let headers = self.headers.iter().flat_map(|(name, value)| [name.len(), value.len()]);
        let rest = [size_of_val(&*self.headers), self.key.as_ref().map_or(0, Bytes::len), self.body.len()];
        let allocations = headers.chain(rest).filter(|length| *length > 0);
        size_of::<Self>() + allocations.map(|length| length + ALLOCATION_COST).sum::<usize>()
    }
}

fn copy_headers(headers: &BorrowedHeaders) -> Box<[(String, Bytes)]> {
    (0..headers.count())
        // rdkafka panics at a name that is not UTF-8, which any producer can send.
        .filter_map(|index| catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok().flatten())
        .map(|header| (header.key.to_owned(), Bytes::copy_from_slice(header.value.unwrap_or_default())))
        .collect()
}
