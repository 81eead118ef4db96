//! A connection that has so far carried only small requests, each answered in one read.
//!
//! Most are such, and cost far less without hyper's client. At the first that is not, hyper takes the
//! connection over for good, and is shown what has been read.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::Pin;
use std::task::Poll;

use bytes::{Bytes, BytesMut};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response};
use rustix::net::Shutdown;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio_util::io::poll_read_buf;

use super::connection::Connection;
use super::socket::{Record, Socket, has_hung_up};
use super::wire;

const READ_SIZE: usize = 8 << 10;

pub struct Plain {
    socket: Socket,
    record: Record,
    outgoing: Vec<u8>,
    incoming: BytesMut,
}

impl Plain {
    pub fn new(stream: TcpStream) -> Box<Self> {
        let (socket, record) = Socket::new(stream);
        Box::new(Self { socket, record, outgoing: Vec::new(), incoming: BytesMut::new() })
    }

    /// False if the request is not a simple one.
    pub fn load(&mut self, head: &Parts, added: &[(HeaderName, HeaderValue)], body: &[u8]) -> bool {
        wire::encode(head, added, body, &mut self.outgoing).is_some()
    }

    /// Sends what was loaded. With `None`, which is also for every failure, hyper must take over and be
    /// given a request with no headers and no body, which it will not send.
    pub async fn exchange(&mut self) -> Option<Response<Bytes>> {
        self.record.begin_request();
        self.incoming.reserve(READ_SIZE);
        let mut unsent = &self.outgoing[..];
        _ = poll_fn(|cx| {
            while !unsent.is_empty()
                && let Poll::Ready(Ok(sent @ 1..)) = Pin::new(&mut self.socket).poll_write(cx, unsent)
            {
                unsent = &unsent[sent..];
            }
            poll_read_buf(Pin::new(&mut self.socket), cx, &mut self.incoming)
        })
        .await;
        let read = self.incoming.split().freeze();
        if !unsent.is_empty() {
            // The next request must not be taken for the rest of this one.
            _ = rustix::net::shutdown(&self.socket.stream, Shutdown::Write);
        } else if let Some(reply) = wire::decode(&read) {
            return Some(reply);
        }
        self.socket.replay(read);
        None
    }

    pub async fn hand_over(self: Box<Self>) -> hyper::Result<Box<Connection>> {
        Connection::open(self.socket, self.record).await
    }

    /// Makes a system call only if the runtime has news of the socket.
    pub fn is_idle(&self) -> bool {
        self.socket.stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    pub fn is_surely_idle(&self) -> bool {
        self.is_idle() && !has_hung_up(&self.socket.stream)
    }
}
