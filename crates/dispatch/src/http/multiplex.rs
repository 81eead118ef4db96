//! The HTTP/2 connections to one instance. Each carries many requests, and has a task of its own.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::FutureExt;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::socket::{Reach, has_hung_up};
use super::upload::Outgoing;

/// The least that the standard advises a server to allow.
const MAX_STREAMS: usize = 100;
const STREAM_WINDOW: u32 = 256 << 10;
const MAX_HEAD: u32 = 256 << 10;

#[derive(Default)]
pub struct Multiplexer {
    open: Mutex<Vec<Stream>>,
    /// So that a burst opens one connection, and not one each.
    opening: tokio::sync::Mutex<()>,
}

/// Room for one request on a connection, for as long as it exists.
pub struct Stream(Arc<Connection>);

struct Connection {
    sender: http2::SendRequest<Outgoing>,
    /// How many streams the server allows, as last seen.
    allowed: Arc<AtomicUsize>,
    socket: OwnedFd,
}

impl Stream {
    /// A close that its task has yet to see would leave it unknown whether a request had been read.
    /// On a busy connection that is not worth a system call, since a close there breaks requests anyway.
    fn is_open(&self) -> bool {
        !(self.0.sender.is_closed() || (Arc::strong_count(&self.0) == 1 && has_hung_up(&self.0.socket)))
    }
}

impl Multiplexer {
    pub fn take(&self) -> Option<Stream> {
        let mut open = self.open.lock();
        open.retain(Stream::is_open);
        let has_room = |connection: &&Stream| {
            let allowed = connection.0.allowed.load(Relaxed).clamp(1, MAX_STREAMS);
            Arc::strong_count(&connection.0) <= allowed
        };
        open.iter().find(has_room).map(|connection| Stream(connection.0.clone()))
    }

    pub async fn open(&self, connect: impl Future<Output = io::Result<TcpStream>>) -> io::Result<Stream> {
        let _opening = self.opening.lock().await;
        if let Some(stream) = self.take() {
            return Ok(stream);
        }
        let stream = connect.await?;
        let socket = stream.as_fd().try_clone_to_owned()?;
        let mut builder = http2::Builder::new(TokioExecutor::new());
        // With room for every stream's window, a caller that reads nothing holds up no other.
        builder
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS as u32)
            .max_send_buf_size(STREAM_WINDOW as usize)
            .max_header_list_size(MAX_HEAD);
        let (sender, mut driver) = builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let allowed = Arc::new(AtomicUsize::new(MAX_STREAMS));
        let connection = Arc::new(Connection { sender, allowed: allowed.clone(), socket });
        // It ends with the last sender and the last stream.
        tokio::spawn(poll_fn(move |cx| {
            allowed.store(driver.current_max_send_streams(), Relaxed);
            driver.poll_unpin(cx)
        }));
        self.open.lock().push(Stream(connection.clone()));
        Ok(Stream(connection))
    }

    /// Waits for the head of the reply.
    pub async fn send(
        &self,
        stream: &Stream,
        request: Request<Outgoing>,
    ) -> Result<Response<Incoming>, (hyper::Error, Reach)> {
        let mut sender = stream.0.sender.clone();
        let mut error = match sender.try_send_request(request).await {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        let was_sent = error.take_message().is_none();
        let error = error.into_error();
        let reach = if was_sent { reach_of(&error) } else { Reach::Unread };
        if reach != Reach::Answered {
            self.open.lock().retain(|connection| !Arc::ptr_eq(&connection.0, &stream.0));
        }
        Err((error, reach))
    }

    pub fn clear(&self) {
        self.open.lock().clear();
    }
}

fn reach_of(error: &hyper::Error) -> Reach {
    match error.source().and_then(|cause| cause.downcast_ref::<h2::Error>()) {
        // Only the streams that a server disowns get its GOAWAY as their error.
        Some(cause)
            if cause.is_go_away() && cause.is_remote() && cause.reason() == Some(h2::Reason::NO_ERROR) =>
        {
            Reach::Unread
        }
        Some(cause) if cause.reason() == Some(h2::Reason::REFUSED_STREAM) => Reach::Unread,
        Some(cause) if cause.is_reset() => Reach::Answered,
        _ => Reach::Unknown,
    }
}
