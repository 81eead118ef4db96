//! Messages over a stream: four bytes of length, and then JSON. An empty one is a heartbeat.

use std::io;
use std::time::Duration;

use rustix::net::sockopt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::tls::Stream;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// After this much silence, or this long without room to write, the other end is taken to be dead.
const PATIENCE: Duration = Duration::from_secs(20);
/// These two are for what the kernel cannot see: a process that hangs, or a proxy that answers for it.
const QUIET_HEARTBEAT: Duration = Duration::from_secs(120);
const QUIET_PATIENCE: Duration = Duration::from_secs(300);
/// A workload's Secrets and ConfigMaps are in one message.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// Of a message from somebody who has not yet shown who they are.
const MAX_GREETING_BYTES: usize = 16 << 10;
const MAX_MESSAGES_PER_WRITE: usize = 256;
const LENGTH_BYTES: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("the other end closed the connection")]
    Closed,
    #[error("the other end has stopped answering")]
    Silent,
    #[error("a message of {0} bytes is too long")]
    TooLong(usize),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// For questions and answers. It never reads past a message, so raw bytes may follow one.
pub struct Line<S> {
    reader: Reader<ReadHalf<S>>,
    writer: Writer<WriteHalf<S>>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Line<S> {
    pub fn new(stream: S) -> Self {
        let (read, write) = tokio::io::split(stream);
        Self {
            reader: Reader { stream: read, frame: Vec::new(), patience: PATIENCE },
            writer: Writer { stream: write, heartbeat: HEARTBEAT },
        }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), LineError> {
        self.writer.send(message).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, LineError> {
        self.reader.receive().await
    }

    /// The first message from a stranger, which must be short, known and the very first.
    pub async fn greeting<T: DeserializeOwned>(&mut self) -> Result<T, LineError> {
        let frame = timeout(PATIENCE, self.reader.frame(MAX_GREETING_BYTES)).await;
        Ok(serde_json::from_slice(&frame.map_err(|_| LineError::Silent)??[LENGTH_BYTES..])?)
    }

    pub fn split(self) -> (Reader<ReadHalf<S>>, Writer<WriteHalf<S>>) {
        (self.reader, self.writer)
    }

    pub fn into_stream(self) -> S {
        self.reader.stream.unsplit(self.writer.stream)
    }
}

impl Line<Stream> {
    /// For the lines that there is one of per pod. The kernel finds out as soon that the other end has
    /// gone, and wakes no process to do so. Both ends must call this, between two messages.
    pub fn quietened(self) -> io::Result<Self> {
        let stream = self.into_stream();
        let socket = stream.get_ref().0;
        sockopt::set_tcp_keepidle(socket, HEARTBEAT)?;
        sockopt::set_tcp_keepintvl(socket, HEARTBEAT)?;
        sockopt::set_tcp_user_timeout(socket, PATIENCE.as_millis() as u32)?;
        sockopt::set_socket_keepalive(socket, true)?;
        let mut line = Self::new(stream);
        (line.reader.patience, line.writer.heartbeat) = (QUIET_PATIENCE, QUIET_HEARTBEAT);
        Ok(line)
    }
}

pub struct Reader<R> {
    stream: R,
    /// What has arrived of the next message, its length included.
    frame: Vec<u8>,
    patience: Duration,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    /// Skips heartbeats, and what a later release has added. Dropping the future loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, LineError> {
        loop {
            let frame = self.frame(MAX_MESSAGE_BYTES).await?;
            if frame.len() == LENGTH_BYTES {
                continue;
            }
            match serde_json::from_slice(&frame[LENGTH_BYTES..]) {
                Ok(message) => return Ok(message),
                // The error's text could quote a secret.
                Err(error) => tracing::warn!(column = error.column(), "skipped a message that is not known"),
            }
        }
    }

    async fn frame(&mut self, max_bytes: usize) -> Result<Vec<u8>, LineError> {
        loop {
            let length = self.frame.first_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize);
            if length > max_bytes {
                return Err(LineError::TooLong(length));
            }
            let missing = LENGTH_BYTES + length - self.frame.len();
            if missing == 0 {
                return Ok(std::mem::take(&mut self.frame));
            }
            self.frame.reserve_exact(missing);
            let mut rest = (&mut self.stream).take(missing as u64);
            match timeout(self.patience, rest.read_buf(&mut self.frame))
                .await
                .map_err(|_| LineError::Silent)?
            {
                Ok(0) => return Err(LineError::Closed),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(LineError::Closed),
                read => _ = read?,
            }
        }
    }
}

pub struct Writer<W> {
    stream: W,
    heartbeat: Duration,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), LineError> {
        self.send_all([message]).await
    }

    /// In one write.
    pub async fn send_all<T: Serialize>(
        &mut self,
        messages: impl IntoIterator<Item = T>,
    ) -> Result<(), LineError> {
        let mut bytes = Vec::new();
        for message in messages {
            let json = serde_json::to_vec(&message)?;
            let length = u32::try_from(json.len()).ok().filter(|_| json.len() <= MAX_MESSAGE_BYTES);
            bytes.extend(length.ok_or(LineError::TooLong(json.len()))?.to_be_bytes());
            bytes.extend(json);
        }
        self.write(&bytes).await
    }

    /// Sends what arrives in `outbox`, and heartbeats while nothing does, until it is closed.
    pub async fn pump<T: Serialize>(&mut self, outbox: &mut mpsc::Receiver<T>) -> Result<(), LineError> {
        loop {
            let mut batch = Vec::new();
            match timeout(self.heartbeat, outbox.recv_many(&mut batch, MAX_MESSAGES_PER_WRITE)).await {
                Ok(0) => return Ok(()),
                Ok(_) => self.send_all(batch).await?,
                Err(_) => self.write(&[0; LENGTH_BYTES]).await?,
            }
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), LineError> {
        let write = async {
            self.stream.write_all(bytes).await?;
            self.stream.flush().await
        };
        Ok(timeout(PATIENCE, write).await.map_err(|_| LineError::Silent)??)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    enum Old {
        Known(u8),
    }

    #[tokio::test]
    async fn a_later_release_s_message_is_skipped_and_raw_bytes_are_left() {
        let (near, far) = tokio::io::duplex(1024);
        let (mut near, mut far) = (Line::new(near), Line::new(far));
        near.send(&serde_json::json!({"Later": 1})).await.unwrap();
        near.send(&serde_json::json!({"Known": 2})).await.unwrap();
        near.into_stream().write_all(b"raw").await.unwrap();
        assert_eq!(far.receive::<Old>().await.unwrap(), Old::Known(2));
        let mut rest = String::new();
        far.into_stream().read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "raw");
    }

    #[tokio::test]
    async fn a_stranger_s_long_message_is_refused_before_it_is_read() {
        let (mut near, far) = tokio::io::duplex(1024);
        near.write_all(&1_000_000_u32.to_be_bytes()).await.unwrap();
        assert!(matches!(Line::new(far).greeting::<Old>().await, Err(LineError::TooLong(1_000_000))));
    }
}
