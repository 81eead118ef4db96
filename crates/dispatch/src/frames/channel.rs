//! A worker's socket and ticket pipe, and the handshake that comes before any request.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use bytes::BytesMut;
use hearth_model::{Convention, Sensitive};
use rustix::fs::{Mode, OFlags};
use rustix::pipe::PipeFlags;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::codec::{self, HEADER_LENGTH, Header, Kind, MAX_PAYLOAD};

pub struct Channel {
    pub(super) socket: UnixStream,
    pub(super) tickets: Tickets,
}

/// What the worker gets as descriptors 3 and 4.
pub struct WorkerEnds {
    pub socket: OwnedFd,
    pub tickets: OwnedFd,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Load<'a> {
    pub convention: Convention,
    pub code: &'a str,
    pub entrypoint: &'a str,
    pub env: &'a BTreeMap<String, Sensitive<String>>,
    /// In bytes. A pooled worker started before there was one, and its garbage collector must learn of it.
    pub memory_limit: Option<u64>,
}

/// What a worker says of the function that it has loaded.
pub struct Loaded {
    /// Whether a call occupies the whole worker until it returns.
    pub serial: bool,
}

#[derive(Debug)]
pub enum HandshakeError {
    /// The worker has gone, and its exit says why.
    Closed,
    /// In the worker's own words, where it gave any.
    Failed(String),
}

impl Channel {
    pub fn pair() -> io::Result<(Self, WorkerEnds)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (their_tickets, _) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        // Opened anew, not duplicated: a shared description would let the worker make our reads block.
        let path = format!("/proc/self/fd/{}", their_tickets.as_raw_fd());
        let tickets =
            rustix::fs::open(path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
        let channel = Self { socket: UnixStream::from_std(ours)?, tickets: Tickets(tickets) };
        Ok((channel, WorkerEnds { socket: theirs.into(), tickets: their_tickets }))
    }

    /// For a worker that has connected by itself. `tickets` must read and write without blocking.
    pub fn new(socket: UnixStream, tickets: OwnedFd) -> Self {
        Self { socket, tickets: Tickets(tickets) }
    }

    pub async fn ready(&mut self) -> Result<(), HandshakeError> {
        self.expect(Kind::Ready).await.map(drop)
    }

    pub async fn load(&mut self, load: &Load<'_>) -> Result<Loaded, HandshakeError> {
        let payload = serde_json::to_vec(load).map_err(|error| HandshakeError::Failed(error.to_string()))?;
        if payload.len() > MAX_PAYLOAD {
            let advice = "the function's variables take more than 1 MiB; mount large values as files";
            return Err(HandshakeError::Failed(advice.to_owned()));
        }
        let mut frame = BytesMut::new();
        codec::put(&mut frame, Header::new(Kind::Load, 0), &payload);
        self.socket.write_all(&frame).await.map_err(|_| HandshakeError::Closed)?;
        self.expect(Kind::Loaded).await.map(|header| Loaded { serial: header.argument != 0 })
    }

    async fn expect(&mut self, kind: Kind) -> Result<Header, HandshakeError> {
        let broken = |what| HandshakeError::Failed(format!("the worker broke the protocol: {what}"));
        let mut header = [0; HEADER_LENGTH];
        self.socket.read_exact(&mut header).await.map_err(|_| HandshakeError::Closed)?;
        let (header, length) = Header::parse(&header).map_err(broken)?;
        let mut payload = vec![0; length];
        self.socket.read_exact(&mut payload).await.map_err(|_| HandshakeError::Closed)?;
        match header.kind {
            Kind::Failed => Err(HandshakeError::Failed(codec::failure_text(&payload))),
            found if found == kind => Ok(header),
            _ => Err(broken("a frame out of turn")),
        }
    }
}

/// Both ends of the pipe that holds one byte for each request that a worker has not yet started.
pub(super) struct Tickets(OwnedFd);

impl Tickets {
    pub fn issue(&self, mut count: usize) -> io::Result<()> {
        const BATCH: [u8; 256] = [b'.'; 256];
        while count > 0 {
            count -= rustix::io::write(&self.0, &BATCH[..count.min(BATCH.len())])?;
        }
        Ok(())
    }

    pub fn unused(&self) -> usize {
        rustix::io::ioctl_fionread(&self.0).unwrap_or(0) as usize
    }

    /// One read, so that the worker cannot take a ticket from between two that we take.
    pub fn take_back(&self) -> usize {
        rustix::io::read(&self.0, &mut vec![0; self.unused().max(1)][..]).unwrap_or(0)
    }
}
