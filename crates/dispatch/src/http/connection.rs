//! An HTTP/1.1 connection that has no task of its own: whoever holds it drives it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures::task::AtomicWaker;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::socket::{Reach, Record, Socket};
use super::upload::Outgoing;

/// Bounds a reply's head, and what is held of a body in either direction.
const MAX_BUFFER: usize = 256 << 10;
/// After so many rounds in one poll, other tasks get a turn.
const MAX_ROUNDS: usize = 8;

pub struct Connection {
    sender: http1::SendRequest<Outgoing>,
    /// `None` once HTTP has finished with the socket.
    driver: Option<http1::Connection<TokioIo<Socket>, Outgoing>>,
    /// The socket then, and what had been read beyond the last reply.
    remains: Option<(Socket, Bytes)>,
    record: Record,
    relay: Arc<Relay>,
    waker: Waker,
}

/// hyper's parts wake each other several times per request. This keeps that from the scheduler, and
/// keeps an idle connection from waking the task that used it last.
#[derive(Default)]
struct Relay {
    is_woken: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        self.task.wake();
    }
}

impl Connection {
    pub async fn open(socket: Socket, record: Record) -> hyper::Result<Box<Self>> {
        let mut builder = http1::Builder::new();
        // As Go's proxies write them, which servers that compare names exactly have come to rely on.
        builder.title_case_headers(true).max_buf_size(MAX_BUFFER);
        let (sender, driver) = builder.handshake(TokioIo::new(socket)).await?;
        let relay = Arc::<Relay>::default();
        let waker = Waker::from(relay.clone());
        Ok(Box::new(Self { sender, driver: Some(driver), remains: None, record, relay, waker }))
    }

    /// Waits for the head of the reply.
    pub async fn send(
        &mut self,
        request: Request<Outgoing>,
    ) -> Result<Response<Incoming>, (hyper::Error, Reach)> {
        self.record.begin_request();
        let mut reply = pin!(self.sender.send_request(request));
        let result = poll_fn(|cx| self.poll_with(cx, |cx| reply.as_mut().poll(cx))).await;
        result.map_err(|error| (error, self.record.reach(self.remains.as_ref().map(|(socket, _)| socket))))
    }

    /// Drives the connection until `step` is ready. Nothing else may be able to make it so.
    pub fn poll_with<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut step: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        for _ in 0..MAX_ROUNDS {
            self.relay.task.take();
            self.drive();
            let polled = step(&mut Context::from_waker(Waker::noop()));
            if polled.is_ready() {
                return polled;
            }
            if !self.relay.is_woken.load(SeqCst) {
                self.relay.task.register(cx.waker());
                if !self.relay.is_woken.load(SeqCst) {
                    return Poll::Pending;
                }
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Whether it can take another request, as far as is known without a system call.
    pub fn is_idle(&mut self) -> bool {
        if self.relay.is_woken.load(SeqCst) || !self.sender.is_ready() {
            self.drive();
        }
        self.driver.is_some() && self.sender.is_ready()
    }

    pub fn is_surely_idle(&mut self) -> bool {
        self.record.doubt();
        self.drive();
        self.is_idle()
    }

    /// After a reply that switches protocols: the socket, and the first bytes of the new protocol.
    pub async fn into_stream(mut self: Box<Self>) -> Option<(TcpStream, Bytes)> {
        if let Some(driver) = self.driver.take() {
            let parts = driver.without_shutdown().await.ok()?;
            self.remains = Some((parts.io.into_inner(), parts.read_buf));
        }
        // Copied, to let go of the buffer that HTTP was read into.
        self.remains.take().map(|(socket, early)| (socket.stream, Bytes::copy_from_slice(&early)))
    }

    fn drive(&mut self) {
        self.relay.is_woken.store(false, SeqCst);
        let Some(driver) = &mut self.driver else { return };
        // An error goes to the request or the body that it cut short.
        if driver.poll_without_shutdown(&mut Context::from_waker(&self.waker)).is_ready() {
            let parts = self.driver.take().map(http1::Connection::into_parts);
            self.remains = parts.map(|parts| (parts.io.into_inner(), parts.read_buf));
        }
    }
}
