//! Accepts connections and speaks HTTP on them.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hearth_dispatch::relay::{Hop, trunk};
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::forwarded::Peer;
use crate::h2c;
use crate::reply_body::ReplyBody;
use crate::tunnel::Tunnel;

/// Per listener. Further connections wait in its backlog.
pub const MAX_CONNECTIONS: usize = 16 << 10;
/// Also how long an idle connection is kept. Longer than load balancers keep theirs.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// Bounds a request's head, and what is held of a body in either direction.
pub const MAX_BUFFER: usize = 128 << 10;
/// With room for what the first gateway has added to the most that it takes.
pub const MAX_RELAYED_HEAD: usize = 2 * MAX_BUFFER;
const MAX_RELAYED_HEADERS: usize = 256;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// A workload's reply, or one of the operator's API.
pub type AnyBody = Either<ReplyBody, axum::body::Body>;

pub trait Answerer: Clone + Send + Sync + 'static {
    fn answer(
        &self,
        request: Request<Incoming>,
        peer: &Peer,
    ) -> impl Future<Output = Response<AnyBody>> + Send;

    /// Only an agent has trunks.
    fn serve_trunk(&self, _: TcpStream, _: &Peer, _: &CancellationToken) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Whether each connection ends with its next reply.
    fn is_winding_down(&self) -> bool {
        false
    }
}

/// Who is at the other end of a listener's connections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Direct,
    /// A gateway, which relays to this.
    Relayed(Hop),
}

#[derive(Default)]
pub struct Connections {
    open: TaskTracker,
    has_accepted: AtomicBool,
    pub draining: CancellationToken,
}

impl Connections {
    /// Returns, closing the listener, once they drain.
    pub async fn accept(
        &self,
        listener: TcpListener,
        answerer: impl Answerer,
        manner: Manner,
        namespace_of: impl Fn(IpAddr) -> Option<Arc<str>>,
    ) {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let accept = async move {
            while let Ok(permit) = room.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, address)) => {
                        self.has_accepted.store(true, Relaxed);
                        let (mut peer, draining) = (Peer::from(address), self.draining.child_token());
                        peer.namespace = namespace_of(peer.address.ip());
                        self.open.spawn(converse(answerer.clone(), stream, peer, manner, draining, permit));
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_RETRY).await;
                    }
                }
            }
        };
        self.draining.run_until_cancelled(accept).await;
    }

    /// Waits until no new one has come for so long.
    pub async fn lull(&self, length: Duration) {
        const LOOKS: u32 = 10;
        let mut quiet_looks = 0;
        self.has_accepted.store(false, Relaxed);
        while quiet_looks < LOOKS {
            tokio::time::sleep(length / LOOKS).await;
            quiet_looks = if self.has_accepted.swap(false, Relaxed) { 0 } else { quiet_looks + 1 };
        }
    }

    /// Takes no more requests, and waits for those in flight.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.open.close();
        self.open.wait().await;
    }
}

/// `draining` is this connection's own.
pub async fn converse(
    answerer: impl Answerer,
    stream: TcpStream,
    peer: Peer,
    manner: Manner,
    draining: CancellationToken,
    _permit: OwnedSemaphorePermit,
) {
    _ = stream.set_nodelay(true);
    let (answerer, peer, is_relay) = (&answerer, &peer, manner != Manner::Direct);
    let tunnel = &Mutex::new(None);
    let service = hyper::service::service_fn(|mut request: Request<Incoming>| async move {
        let offered = Tunnel::offer(&mut request);
        let mut response = answerer.answer(request, peer).await;
        if let Some(connection) = offered {
            *tunnel.lock() = Tunnel::open(connection, &mut response).map(Box::new);
        }
        if answerer.is_winding_down() && response.status() != StatusCode::SWITCHING_PROTOCOLS {
            _ = response.headers_mut().try_insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_BUFFER);
    if is_relay {
        builder.max_buf_size(MAX_RELAYED_HEAD).max_headers(MAX_RELAYED_HEADERS).auto_date_header(false);
    }
    let opening = tokio::time::timeout(HEAD_TIMEOUT, h2c::await_whole_preface(&stream));
    match draining.run_until_cancelled(opening).await {
        Some(Err(_)) => return,
        Some(Ok(Some(first))) if manner == Manner::Relayed(Hop::Agent) && trunk::opens_trunk(first) => {
            return Box::pin(answerer.serve_trunk(stream, peer, &draining)).await;
        }
        _ => {}
    }
    let mut connection = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();
    let end = tokio::select! {
        biased;
        end = &mut connection => end,
        () = draining.cancelled() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };
    // Both are boxed, so that a connection that needs neither has no room kept for them.
    if end.is_err_and(|error| error.is_parse_version_h2()) {
        let Some(http1::Parts { io, read_buf, .. }) = connection.into_parts() else { return };
        let answer = |request| {
            if answerer.is_winding_down() {
                draining.cancel();
            }
            let (answerer, peer) = (answerer.clone(), peer.clone());
            async move { answerer.answer(request, &peer).await }
        };
        return Box::pin(h2c::serve(read_buf, io.into_inner(), &draining, is_relay, answer)).await;
    }
    drop(connection);
    let Some(tunnel) = tunnel.lock().take() else { return };
    // When a socket ends on an instance that is going is for the target's limits to say.
    let outlasts_drain = manner == Manner::Relayed(Hop::Agent);
    Box::pin(tunnel.run(if outlasts_drain { CancellationToken::new() } else { draining })).await;
}
