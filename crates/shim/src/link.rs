//! A worker's two descriptors: the socket of frames, and the pipe of tickets.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::PathBuf;

use filedescriptor::FileDescriptor;
use serde::Deserialize;

use crate::frames::{Frame, Kind, violation};

pub const FRAMES: RawFd = 3;
pub const TICKETS: RawFd = 4;

/// Holds copies, which no other program inherits. The originals stay open.
pub struct Link {
    socket: FileDescriptor,
    tickets: FileDescriptor,
}

#[derive(Deserialize)]
pub struct Load {
    pub convention: String,
    pub code: PathBuf,
    pub entrypoint: String,
    pub env: BTreeMap<String, String>,
}

impl Link {
    pub fn inherit() -> io::Result<Self> {
        let copy = |number: RawFd| {
            let missing =
                |_| io::Error::other(format!("descriptor {number} is not open; only hearth runs this"));
            FileDescriptor::dup(&number).map_err(missing)
        };
        Ok(Self { tickets: copy(TICKETS)?, socket: copy(FRAMES)? })
    }

    /// For a worker whose children are not workers.
    pub fn close_originals(&self) -> io::Result<()> {
        Ok([FRAMES, TICKETS].into_iter().try_for_each(nix::unistd::close)?)
    }

    /// Says `READY`. There is no answer if hearth goes first.
    pub fn wait_for_load(&mut self) -> io::Result<Option<Load>> {
        self.send(&Frame::new(Kind::Ready, 0))?;
        match self.receive()? {
            Some(frame) if frame.kind == Kind::Load => Ok(Some(serde_json::from_slice(&frame.payload)?)),
            Some(_) => Err(violation("a frame before LOAD")),
            None => Ok(None),
        }
    }

    /// There is none once hearth has closed the socket.
    pub fn receive(&mut self) -> io::Result<Option<Frame>> {
        let is_end = |kind| matches!(kind, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
        match Frame::read(&mut self.socket) {
            Err(error) if is_end(error.kind()) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub fn send(&mut self, frame: &Frame) -> io::Result<()> {
        self.socket.write_all(&frame.to_bytes())
    }

    /// Whether the next request is still this worker's to start.
    pub fn take_ticket(&mut self) -> bool {
        matches!(self.tickets.read(&mut [0]), Ok(1))
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
