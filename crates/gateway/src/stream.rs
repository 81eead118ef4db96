//! A caller's connection, with or without TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use crate::front::{Busy, Seat};
use crate::h2c;

pub const ALPN_HTTP2: &[u8] = b"h2";

pub enum Transport {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Transport {
    pub fn plain(socket: TcpStream) -> Self {
        _ = socket.set_nodelay(true);
        Self::Plain(socket)
    }

    pub fn has_agreed_on_http2(&self) -> bool {
        matches!(self, Self::Tls(tls) if tls.get_ref().1.alpn_protocol() == Some(ALPN_HTTP2))
    }

    /// Waits until the caller has said something, and leaves it unread.
    pub async fn first_byte(&mut self) -> Option<u8> {
        match self {
            Self::Plain(socket) => h2c::await_whole_preface(socket).await,
            Self::Tls(tls) => tls.fill_buf().await.ok()?.first().copied(),
        }
    }
}

pub struct Stream {
    transport: Transport,
    seat: Option<Arc<Seat>>,
    /// While the end of a reply waits for its reader, the connection is not idle.
    blocked: Option<Busy>,
}

impl Stream {
    pub fn new(transport: Transport, seat: Option<Arc<Seat>>) -> Self {
        Self { transport, seat, blocked: None }
    }

    pub fn socket(&self) -> &TcpStream {
        match &self.transport {
            Transport::Plain(socket) => socket,
            Transport::Tls(tls) => tls.get_ref().0,
        }
    }

    fn note_blockage<T>(&mut self, polled: Poll<T>) -> Poll<T> {
        if polled.is_pending() != self.blocked.is_some() {
            self.blocked = self.seat.as_ref().filter(|_| polled.is_pending()).and_then(Seat::occupy);
        }
        polled
    }
}

macro_rules! on_transport {
    ($stream:expr, $method:ident($($argument:expr),*)) => {
        match &mut $stream.transport {
            Transport::Plain(socket) => Pin::new(socket).$method($($argument),*),
            Transport::Tls(tls) => Pin::new(&mut **tls).$method($($argument),*),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        on_transport!(self, poll_read(cx, into))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let polled = on_transport!(self, poll_write(cx, bytes));
        self.note_blockage(polled)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let polled = on_transport!(self, poll_write_vectored(cx, parts));
        self.note_blockage(polled)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let polled = on_transport!(self, poll_flush(cx));
        self.note_blockage(polled)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_transport!(self, poll_shutdown(cx))
    }
}
