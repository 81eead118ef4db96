//! Accepts connections and speaks HTTP on them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hearth_dispatch::Dispatcher;
use http::{Request, Response};
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::forward;
use crate::forwarded::Peer;
use crate::h2c;
use crate::proxy::Proxy;
use crate::reply_body::ReplyBody;
use crate::routes::RouteTable;
use crate::tunnel::Tunnel;

/// Per side. Further connections wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 16 << 10;
/// Also how long an idle connection is kept. Longer than load balancers keep theirs.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// Bounds a request's head, and what is held of a body in either direction.
pub const MAX_BUFFER: usize = 128 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// A workload's reply, or one of the operator's API.
pub type AnyBody = Either<ReplyBody, axum::body::Body>;

/// Who is calling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Anybody: public routes only.
    Public,
    /// Running code: private routes too.
    Workload,
    /// The operator: all routes, the detail of failures, and the operator's API.
    Internal,
}

#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    proxy: Proxy,
    operator_api: axum::Router,
    operator_paths: &'static [&'static str],
    connections: TaskTracker,
    draining: CancellationToken,
}

impl Gateway {
    /// On the internal side, a path that starts with one of `operator_paths` goes to `operator_api`.
    pub fn new(
        routes: Arc<RouteTable>,
        dispatcher: Dispatcher,
        operator_api: axum::Router,
        operator_paths: &'static [&'static str],
    ) -> Self {
        let (proxy, connections, draining) =
            (Proxy { routes, dispatcher }, TaskTracker::new(), CancellationToken::new());
        Self(Arc::new(Inner { proxy, operator_api, operator_paths, connections, draining }))
    }

    /// Returns, closing the listener, once the gateway drains.
    pub async fn serve(self, listener: TcpListener, side: Side) {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let accept = async {
            while let Ok(permit) = room.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        _ = self.0.connections.spawn(self.clone().converse(stream, side, None, permit))
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_RETRY).await;
                    }
                }
            }
        };
        self.0.draining.run_until_cancelled(accept).await;
    }

    /// Serves the connections that running code makes, each with that code's namespace. They
    /// go on during a drain, since the requests
    /// being drained may need them.
    pub async fn serve_workloads(self, mut streams: mpsc::Receiver<(TcpStream, Option<Arc<str>>)>) {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let (Ok(permit), Some((stream, namespace))) =
            (room.clone().acquire_owned().await, streams.recv().await)
        {
            tokio::spawn(self.clone().converse(stream, Side::Workload, namespace, permit));
        }
    }

    /// Takes no more requests, and waits for those in flight.
    pub async fn drain(&self) {
        self.0.draining.cancel();
        self.0.connections.close();
        self.0.connections.wait().await;
    }

    async fn converse(
        self,
        stream: TcpStream,
        side: Side,
        namespace: Option<Arc<str>>,
        _permit: OwnedSemaphorePermit,
    ) {
        let Ok(address) = stream.peer_addr() else { return };
        _ = stream.set_nodelay(true);
        let mut peer = Peer::from(address);
        peer.namespace = namespace;
        let (inner, peer) = (&*self.0, &peer);
        let tunnel = &Mutex::new(None);
        let service = hyper::service::service_fn(|mut request: Request<Incoming>| async move {
            let offered = Tunnel::offer(&mut request);
            let mut response = inner.answer(request, side, peer).await;
            if let Some(connection) = offered {
                *tunnel.lock() = Tunnel::open(connection, &mut response).map(Box::new);
            }
            Ok::<_, Infallible>(response)
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_BUFFER);
        let draining =
            if side == Side::Workload { CancellationToken::new() } else { inner.draining.child_token() };
        let opening = tokio::time::timeout(HEAD_TIMEOUT, h2c::await_whole_preface(&stream));
        if let Some(Err(_)) = draining.run_until_cancelled(opening).await {
            return;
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
                let (gateway, peer) = (self.clone(), peer.clone());
                async move { gateway.0.answer(request, side, &peer).await }
            };
            return Box::pin(h2c::serve(read_buf, io.into_inner(), &draining, answer)).await;
        }
        drop(connection);
        let Some(tunnel) = tunnel.lock().take() else { return };
        Box::pin(tunnel.run(draining)).await;
    }
}

impl Inner {
    async fn answer(&self, request: Request<Incoming>, side: Side, peer: &Peer) -> Response<AnyBody> {
        let (head, body) = request.into_parts();
        // A private host owns all its paths.
        let is_operators = side == Side::Internal
            && self.operator_paths.iter().any(|it| head.uri.path().starts_with(it))
            && !self.proxy.routes.has_private_host(&forward::host_name(&head));
        let request = Request::from_parts(head, body);
        if is_operators {
            let Ok(response) = self.operator_api.clone().oneshot(request).await;
            return response.map(|body| Either::Right(until(self.draining.clone(), body)));
        }
        self.proxy.handle(request, side, peer).await.map(Either::Left)
    }
}

/// Ends a body that would otherwise never end, such as a followed log, when the gateway drains.
fn until(draining: CancellationToken, body: axum::body::Body) -> axum::body::Body {
    use futures::StreamExt;
    if http_body::Body::size_hint(&body).exact().is_some() {
        return body;
    }
    axum::body::Body::from_stream(body.into_data_stream().take_until(draining.cancelled_owned()))
}
