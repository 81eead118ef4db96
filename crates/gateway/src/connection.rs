//! Accepts connections and speaks HTTP on them.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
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
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::forwarded::Peer;
use crate::front::{self, Occupying, Seat};
use crate::h2c;
use crate::reply_body::ReplyBody;
use crate::stream::{Stream, Transport};
use crate::tunnel::Tunnel;

/// Per listener. Further connections wait in its backlog, except at the [public's](front::Door).
pub const MAX_CONNECTIONS: usize = 16 << 10;
/// Also how long an idle connection is kept. Longer than load balancers keep theirs.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// Bounds a request's head, and what is held of a body in either direction.
pub const MAX_BUFFER: usize = 128 << 10;
/// With room for what the first gateway has added to the most that it takes.
pub const MAX_RELAYED_HEAD: usize = 2 * MAX_BUFFER;
const MAX_RELAYED_HEADERS: usize = 256;
/// A connection this new is still heard in a drain. Its request is on the way, and its caller would not retry.
const FIRST_WORDS: Duration = Duration::from_secs(1);
/// How long a caller with no request in flight has to take note that its connection ends.
pub const FAREWELL: Duration = Duration::from_secs(2);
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

    /// Whether this connection ends with its next reply.
    fn is_winding_down(&self, _: &Peer) -> bool {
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

/// What holds for one connection.
pub struct Terms {
    pub manner: Manner,
    /// This connection's own.
    pub draining: CancellationToken,
    /// Only the public's connections have these two.
    pub seat: Option<Arc<Seat>>,
    pub patience: Option<Duration>,
    opened: Instant,
}

impl Terms {
    pub fn new(manner: Manner, draining: CancellationToken) -> Self {
        Self { manner, draining, seat: None, patience: None, opened: Instant::now() }
    }

    /// For the steps before the first request.
    pub async fn unless_drained<T>(&self, step: impl Future<Output = T>) -> Option<T> {
        let too_late = async {
            self.draining.cancelled().await;
            if self.seat.is_some() {
                sleep_until(self.opened + FIRST_WORDS).await;
            }
        };
        tokio::select! {
            biased;
            done = step => Some(done),
            () = too_late => None,
        }
    }

    /// Lets a drain go on without a caller that is only ever sending a request's head.
    async fn left_idle(&self) {
        loop {
            sleep(FAREWELL).await;
            if self.seat.as_ref().is_some_and(|seat| seat.idle_since().is_some()) {
                return;
            }
        }
    }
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
        while let Some(Ok(permit)) = self.draining.run_until_cancelled(room.clone().acquire_owned()).await
            && let Some((socket, address)) = self.next(&listener).await
        {
            let (mut peer, answerer) = (Peer::from(address), answerer.clone());
            peer.namespace = namespace_of(peer.address.ip());
            let terms = Terms::new(manner, self.draining.child_token());
            self.spawn(async move {
                let _permit = permit;
                converse(answerer, Transport::plain(socket), peer, terms).await;
            });
        }
    }

    /// `None` once they drain.
    pub async fn next(&self, listener: &TcpListener) -> Option<(TcpStream, SocketAddr)> {
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok(accepted) => return accepted,
                    Err(error) => tracing::warn!("cannot accept a connection: {error}"),
                }
                sleep(ACCEPT_RETRY).await;
            }
        };
        self.draining.run_until_cancelled(accept).await.inspect(|_| self.has_accepted.store(true, Relaxed))
    }

    /// A drain waits for it.
    pub fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.open.spawn(connection).abort_handle()
    }

    /// Waits until no new one has come for so long.
    pub async fn lull(&self, length: Duration) {
        const LOOKS: u32 = 10;
        let mut quiet_looks = 0;
        self.has_accepted.store(false, Relaxed);
        while quiet_looks < LOOKS {
            sleep(length / LOOKS).await;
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

pub async fn converse(answerer: impl Answerer, mut transport: Transport, peer: Peer, terms: Terms) {
    let (answerer, peer, terms) = (&answerer, &peer, &terms);
    let Terms { manner, draining, seat, .. } = terms;
    let serve_http2 = |read, stream| {
        let answer = |request| {
            if answerer.is_winding_down(peer) {
                draining.cancel();
            }
            let (answerer, peer) = (answerer.clone(), peer.clone());
            async move { answerer.answer(request, &peer).await }
        };
        // Boxed, as a tunnel is, so that a connection that needs neither has no room kept for them.
        Box::pin(h2c::serve(read, stream, terms, peer.is_trusted_proxy(), answer))
    };
    if transport.has_agreed_on_http2() {
        return serve_http2(Default::default(), Stream::new(transport, seat.clone())).await;
    }
    let first = match terms.unless_drained(timeout(HEAD_TIMEOUT, transport.first_byte())).await {
        Some(Err(_)) => return,
        opening => opening.and_then(Result::ok).flatten(),
    };
    let is_trunk = *manner == Manner::Relayed(Hop::Agent) && first.is_some_and(trunk::opens_trunk);
    let stream = match transport {
        Transport::Plain(socket) if is_trunk => {
            return Box::pin(answerer.serve_trunk(socket, peer, draining)).await;
        }
        transport => Stream::new(transport, seat.clone()),
    };

    let tunnel = &Mutex::new(None);
    let service = hyper::service::service_fn(|mut request: Request<Incoming>| async move {
        let busy = front::occupy(seat.as_ref()).await;
        let offered = Tunnel::offer(&mut request);
        let mut response = answerer.answer(request, peer).await;
        if let Some(connection) = offered {
            *tunnel.lock() = Tunnel::open(connection, &mut response).map(Box::new);
        }
        if answerer.is_winding_down(peer) && response.status() != StatusCode::SWITCHING_PROTOCOLS {
            _ = response.headers_mut().try_insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response.map(|body| Occupying::new(body, busy)))
    });
    let mut connection = http1_rules(*manner).serve_connection(TokioIo::new(stream), service).with_upgrades();
    let end = tokio::select! {
        biased;
        end = &mut connection => end,
        () = draining.cancelled() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            tokio::select! {
                end = &mut connection => end,
                () = terms.left_idle() => return,
            }
        }
    };
    if end.is_err_and(|error| error.is_parse_version_h2()) {
        let Some(http1::Parts { io, read_buf, .. }) = connection.into_parts() else { return };
        return serve_http2(read_buf, io.into_inner()).await;
    }
    drop(connection);
    let Some(tunnel) = tunnel.lock().take() else { return };
    let _busy = front::occupy(seat.as_ref()).await;
    // When a socket ends on an instance that is going is for the target's limits to say.
    let outlasts_drain = *manner == Manner::Relayed(Hop::Agent);
    Box::pin(tunnel.run(if outlasts_drain { CancellationToken::new() } else { draining.clone() })).await;
}

fn http1_rules(manner: Manner) -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    builder.max_buf_size(MAX_BUFFER).max_header_size(MAX_BUFFER);
    if manner != Manner::Direct {
        builder.max_buf_size(MAX_RELAYED_HEAD).max_header_size(MAX_RELAYED_HEAD);
        builder.max_headers(MAX_RELAYED_HEADERS).auto_date_header(false);
    }
    builder
}
