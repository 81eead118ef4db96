//! A process's standard error, on its way to the log under its request's id.

use std::io::{self, ErrorKind, Read, Write};
use std::process::ChildStderr;

use rustix::event::{PollFd, PollFlags};

/// All that a pipe holds, so that one read empties it.
const READ_SIZE: u64 = 64 << 10;

/// It may outlast the request, since what the process has left running still writes to it.
pub struct Errors {
    pipe: ChildStderr,
    /// The frames' id, and the one that the log knows. There is none once the request has ended.
    request: Option<(u32, Vec<u8>)>,
}

impl Errors {
    pub fn new(pipe: ChildStderr, call: u32, request_id: Vec<u8>) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok(Self { pipe, request: Some((call, request_id)) })
    }

    pub fn awaited(&self) -> PollFd<'_> {
        PollFd::new(&self.pipe, PollFlags::IN)
    }

    pub fn is_of(&self, call: u32) -> bool {
        self.request.as_ref().is_some_and(|(own, _)| *own == call)
    }

    /// Returns false once nothing more can come.
    pub fn pass_on(&mut self) -> bool {
        let mut text = Vec::new();
        let outcome = (&mut self.pipe).take(READ_SIZE).read_to_end(&mut text);
        if !text.is_empty() {
            let id = self.request.as_ref().map_or(&[][..], |(_, id)| id);
            // A log that takes nothing is no reason to fail a request.
            _ = io::stderr().write_all(&[b"\x1fhearth:", id, b"\x1e", &text, b"\x1fhearth:\x1e"].concat());
        }
        outcome.map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |length| length > 0)
    }

    /// From now on it may be doing any request's work.
    pub fn disown(&mut self) {
        self.pass_on();
        self.request = None;
    }
}
