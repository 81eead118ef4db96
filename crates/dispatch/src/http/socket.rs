//! A socket that remembers enough to tell whether a lost request can have been read.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A server that reads at all reads this much.
const ONE_READ: usize = 4 << 10;
/// A write of this size is on its way before the peer can answer any of it.
const ONE_FLIGHT: usize = 48 << 10;

/// How far a request got before its connection was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Unread,
    /// The server may have acted on it, and sent nothing.
    Unknown,
    Answered,
}

/// What has passed since a request began.
#[derive(Default)]
struct Traffic {
    writes: u32,
    written: usize,
    has_read: bool,
    error: Option<ErrorKind>,
    /// The next read asks the kernel, whose news the runtime may not have yet.
    is_doubted: bool,
    /// The next request is one that has been sent already, so it is neither written nor counted.
    is_replayed: bool,
}

impl Traffic {
    fn reach(&self) -> Reach {
        match (self.writes, self.error) {
            _ if self.has_read => Reach::Answered,
            (0, _) => Reach::Unread,
            // The peer had closed, and then refused the write.
            (1, Some(ErrorKind::BrokenPipe)) if self.written <= ONE_FLIGHT => Reach::Unread,
            // It closed with the write unread. Had it read all, it would have closed with no reset.
            (1, Some(ErrorKind::ConnectionReset)) if self.written <= ONE_READ => Reach::Unread,
            _ => Reach::Unknown,
        }
    }
}

pub struct Socket {
    pub stream: TcpStream,
    traffic: Arc<Mutex<Traffic>>,
    /// To be read again before anything else.
    read_ahead: Bytes,
}

/// Stays in reach while the socket itself belongs to its connection.
pub struct Record(Arc<Mutex<Traffic>>);

impl Record {
    pub fn begin_request(&self) {
        let mut traffic = self.0.lock();
        if !traffic.is_replayed {
            *traffic = Traffic::default();
        }
    }

    pub fn doubt(&self) {
        self.0.lock().is_doubted = true;
    }

    pub fn reach(&self, socket: Option<&Socket>) -> Reach {
        let mut traffic = self.0.lock();
        traffic.error = traffic.error.or_else(|| Some(socket?.stream.take_error().ok()??.kind()));
        traffic.reach()
    }
}

impl Socket {
    pub fn new(stream: TcpStream) -> (Self, Record) {
        let traffic = Arc::<Mutex<Traffic>>::default();
        (Self { stream, traffic: traffic.clone(), read_ahead: Bytes::new() }, Record(traffic))
    }

    /// Swallows the next write, and then reads as if `read` had only just come.
    pub fn replay(&mut self, read: Bytes) {
        self.traffic.lock().is_replayed = true;
        self.read_ahead = read;
    }
}

pub fn has_hung_up(socket: &impl AsFd) -> bool {
    poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1)
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.traffic.lock().is_replayed {
            return Poll::Pending;
        }
        if !self.read_ahead.is_empty() {
            let length = self.read_ahead.len().min(buffer.remaining());
            buffer.put_slice(&self.read_ahead.split_to(length));
            return Poll::Ready(Ok(()));
        }
        let before = buffer.filled().len();
        let polled = Pin::new(&mut self.stream).poll_read(cx, buffer);
        let mut traffic = self.traffic.lock();
        if std::mem::take(&mut traffic.is_doubted) && has_hung_up(&self.stream) {
            return Poll::Ready(Err(ErrorKind::ConnectionAborted.into()));
        }
        let result = ready!(polled);
        traffic.has_read |= buffer.filled().len() > before;
        traffic.error = traffic.error.or(result.as_ref().err().map(io::Error::kind));
        Poll::Ready(result)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    /// A failed write never completes. Reading fails too, but only after the reply that a server may
    /// have sent before it closed.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if std::mem::take(&mut self.traffic.lock().is_replayed) {
            // For the read that has waited for this.
            cx.waker().wake_by_ref();
            return Poll::Ready(Ok(slices.iter().map(|slice| slice.len()).sum()));
        }
        let stream = Pin::new(&mut self.stream);
        let result = ready!(match slices {
            [bytes] => stream.poll_write(cx, bytes),
            _ => stream.poll_write_vectored(cx, slices),
        });
        let mut traffic = self.traffic.lock();
        match result {
            Ok(length) => {
                traffic.writes = traffic.writes.saturating_add(1);
                traffic.written = traffic.written.saturating_add(length);
                Poll::Ready(Ok(length))
            }
            Err(error) => {
                traffic.error.get_or_insert(error.kind());
                Poll::Pending
            }
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use ErrorKind::{BrokenPipe, ConnectionReset};

    use super::*;

    #[test]
    fn a_request_counts_as_unread_only_where_its_socket_shows_that() {
        for (writes, written, error, expected) in [
            (0, 0, None, Reach::Unread),
            (1, 30_000, Some(BrokenPipe), Reach::Unread),
            (1, 100, Some(ConnectionReset), Reach::Unread),
            (1, 100, None, Reach::Unknown),
            (1, 30_000, Some(ConnectionReset), Reach::Unknown),
            (2, 100, Some(BrokenPipe), Reach::Unknown),
        ] {
            let traffic = Traffic { writes, written, error, ..Traffic::default() };
            assert_eq!(traffic.reach(), expected, "{writes} {written} {error:?}");
            assert_eq!(Traffic { has_read: true, ..traffic }.reach(), Reach::Answered);
        }
    }
}
