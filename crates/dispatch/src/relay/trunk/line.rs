//! The two directions of a trunk's connection, the same at either end.

use std::io::{self, ErrorKind};

use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Notify;

use super::codec::{self, Frame, Kind};

const BUFFER: usize = 32 << 10;
const MIN_READ: usize = 4 << 10;

pub struct Inbox {
    reader: OwnedReadHalf,
    input: BytesMut,
}

impl Inbox {
    pub fn new(reader: OwnedReadHalf) -> Self {
        Self { reader, input: BytesMut::new() }
    }

    /// Nothing is lost if it is dropped midway.
    pub async fn next(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = codec::take(&mut self.input)? {
                return Ok(frame);
            }
            if self.input.capacity() - self.input.len() < MIN_READ {
                self.input.reserve(BUFFER);
            }
            if self.reader.read_buf(&mut self.input).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

#[derive(Default)]
pub struct Outbox {
    waiting: Mutex<Vec<u8>>,
    filled: Notify,
}

impl Outbox {
    pub fn post(&self, kind: Kind, id: u32, payload: impl FnOnce(&mut Vec<u8>)) {
        let mut waiting = self.waiting.lock();
        let was_empty = waiting.is_empty();
        codec::put(&mut waiting, kind, id, payload);
        drop(waiting);
        if was_empty {
            self.filled.notify_one();
        }
    }

    pub fn signal(&self, kind: Kind, id: u32) {
        self.post(kind, id, |_| {});
    }

    pub fn backlog(&self) -> usize {
        self.waiting.lock().len()
    }

    /// Writes what is posted, until that fails.
    pub async fn deliver(&self, mut writer: OwnedWriteHalf) -> io::Error {
        let mut batch = Vec::new();
        loop {
            self.filled.notified().await;
            // Every task that is ready now gets to add its frame first.
            tokio::task::yield_now().await;
            std::mem::swap(&mut batch, &mut *self.waiting.lock());
            if let Err(error) = writer.write_all(&batch).await {
                return error;
            }
            batch.clear();
            batch.shrink_to(BUFFER);
        }
    }
}
