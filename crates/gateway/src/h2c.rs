//! Serves a connection that turned out to be HTTP/2, by prior knowledge or by ALPN.

use std::convert::Infallible;
use std::io::Cursor;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_util::task::TaskTracker;

use crate::connection::{AnyBody, FAREWELL, HEAD_TIMEOUT, MAX_BUFFER, MAX_RELAYED_HEAD, Manner, Terms};
use crate::front::{self, Occupying};
use crate::h2_reply::{self, Pieces};
use crate::reply_body::ReplyBody;
use crate::stream::Stream;

/// Per connection.
const MAX_STREAMS: u32 = 128;
/// Of streams that are cancelled before they could even be looked at. A browser that leaves a page may
/// cancel all that it has open. A caller that does more loses its connection.
const MAX_RESETS: usize = MAX_STREAMS as usize;
/// Many callers share a relay's or a proxy's connection, and it must outlast those that give up.
const MAX_SHARED_RESETS: usize = 1024;
const PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Waits while all that has come is a part of the preface, which hyper would refuse as bad HTTP/1.1.
/// Returns the first byte, and leaves all unread.
pub async fn await_whole_preface(stream: &TcpStream) -> Option<u8> {
    let (mut seen, mut pause) = ([0; PREFACE.len()], Duration::from_millis(1));
    loop {
        let count = stream.peek(&mut seen).await.ok().filter(|count| *count > 0)?;
        if count == PREFACE.len() || !PREFACE.starts_with(&seen[..count]) {
            return Some(seen[0]);
        }
        // A peek leaves the socket readable, so there is no event to wait for.
        tokio::time::sleep(pause).await;
        pause *= 2;
    }
}

/// Gives each stream a task, and so knows whether there is any.
#[derive(Clone)]
struct Streams {
    tasks: TaskTracker,
    patience: Option<Duration>,
}

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        match self.patience {
            Some(patience) => _ = self.tasks.spawn(h2_reply::unless_stalled(stream, patience)),
            None => _ = self.tasks.spawn(stream),
        }
    }
}

/// `read` is what has been taken from `stream` already.
pub async fn serve<F>(
    read: Bytes,
    stream: Stream,
    terms: &Terms,
    is_proxy: bool,
    answer: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Response<AnyBody>> + Send + 'static,
{
    let (draining, is_relay) = (&terms.draining, terms.manner != Manner::Direct);
    let (streams, was_used) = (TaskTracker::new(), AtomicBool::new(false));
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        was_used.store(true, Relaxed);
        let (is_head, reply) = (request.method() == Method::HEAD, answer(request));
        let seat = terms.seat.clone();
        async move {
            let busy = front::occupy(seat.as_ref()).await;
            let mut reply = reply.await;
            // hyper sees to this only in HTTP/1.
            if is_head || matches!(reply.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
                *reply.body_mut() = AnyBody::Left(ReplyBody::empty());
            }
            Ok::<_, Infallible>(reply.map(|body| Occupying::new(Pieces::new(body), busy)))
        }
    });
    let mut builder = http2::Builder::new(Streams { tasks: streams.clone(), patience: terms.patience });
    // With room for every stream's window, uploads that wait in a queue cannot starve one that is served.
    builder
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(MAX_BUFFER as u32)
        .initial_connection_window_size(MAX_BUFFER as u32 * MAX_STREAMS)
        .max_send_buf_size(MAX_BUFFER)
        .max_header_list_size(MAX_BUFFER as u32)
        .max_pending_accept_reset_streams(if is_relay || is_proxy { MAX_SHARED_RESETS } else { MAX_RESETS })
        .timer(TokioTimer::new())
        .keep_alive_interval(HEAD_TIMEOUT);
    if is_relay {
        builder.max_header_list_size(MAX_RELAYED_HEAD as u32);
    }
    let (reader, writer) = tokio::io::split(stream);
    let io = TokioIo::new(tokio::io::join(Cursor::new(read).chain(reader), writer));
    let mut connection = pin!(builder.serve_connection(io, service));
    let idle = async {
        loop {
            tokio::time::sleep(HEAD_TIMEOUT).await;
            if !was_used.swap(false, Relaxed) && streams.is_empty() {
                break;
            }
        }
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = draining.cancelled() => {}
        () = idle => {}
    }
    connection.as_mut().graceful_shutdown();
    streams.close();
    let unanswered = async {
        streams.wait().await;
        tokio::time::sleep(FAREWELL).await;
        streams.wait().await;
    };
    tokio::select! {
        _ = connection => {}
        () = unanswered => {}
    }
}
