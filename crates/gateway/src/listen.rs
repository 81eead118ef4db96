//! The gateway's sides.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hearth_dispatch::Dispatcher;
use hearth_otlp::Tracer;
use http::{Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Incoming;
use imbl::ordset::DiffItem;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use crate::connection::{self, Answerer, AnyBody, Connections, MAX_CONNECTIONS, Manner};
use crate::forwarded::Peer;
use crate::internal;
use crate::linger::Lingering;
use crate::proxy::Proxy;
use crate::reply_body::ReplyBody;
use crate::routes::RouteTable;

/// Who is calling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Anybody: public routes only.
    Public,
    /// Running code: private routes too.
    Workload,
    /// The operator: all routes, the detail of failures, and the operator's API.
    Internal,
    /// Whoever can reach a port that a route has to itself: that route only.
    Port(u16),
}

#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    proxy: Proxy,
    operator_api: axum::Router,
    operator_paths: &'static [&'static str],
    connections: Connections,
    is_winding_down: AtomicBool,
}

#[derive(Clone)]
struct OneSide(Gateway, Side);

impl Gateway {
    /// On the internal side, each of `operator_paths` and all that is beneath it goes to `operator_api`.
    pub fn new(
        routes: Arc<RouteTable>,
        dispatcher: Dispatcher,
        operator_api: axum::Router,
        operator_paths: &'static [&'static str],
    ) -> Self {
        let (doorkeeper, tracer, connections, is_winding_down) = Default::default();
        let proxy = Proxy { routes, dispatcher, doorkeeper, tracer };
        Self(Arc::new(Inner { proxy, operator_api, operator_paths, connections, is_winding_down }))
    }

    /// For a cluster, where the controller has that.
    pub fn without_operator_api(routes: Arc<RouteTable>, dispatcher: Dispatcher) -> Self {
        Self::new(routes, dispatcher, axum::Router::new(), &[])
    }

    pub fn traced(self, tracer: Option<Tracer>) -> Self {
        tracer.into_iter().for_each(|tracer| _ = self.0.proxy.tracer.set(tracer));
        self
    }

    /// Returns, closing the listener, once the gateway drains.
    pub async fn serve(self, listener: TcpListener, side: Side) {
        self.accept(listener, side, |_| None).await;
    }

    /// Serves the workload side of a cluster. It drains, since other gateways take its place.
    pub async fn serve_pods(self, listener: TcpListener, namespace_of: impl Fn(IpAddr) -> Option<Arc<str>>) {
        self.accept(listener, Side::Workload, namespace_of).await;
    }

    /// Keeps open the ports that routes have to themselves, until it is dropped.
    pub async fn serve_ports(self, listen: impl Fn(u16) -> io::Result<TcpListener>) {
        let mut wanted = self.0.proxy.routes.watch_ports();
        let (mut ports, mut open) = (imbl::OrdSet::new(), HashMap::new());
        loop {
            let next = wanted.borrow_and_update().clone();
            let changes = ports.diff(&next).map(|(DiffItem::Add(port) | DiffItem::Remove(port))| *port);
            for port in Vec::from_iter(changes) {
                if let Some(serving) = open.remove(&port) {
                    // Only once it has ended can the port be opened again.
                    AbortOnDropHandle::abort(&serving);
                    _ = serving.await;
                } else if next.contains(&port) {
                    let serve = |listener| tokio::spawn(self.clone().serve(listener, Side::Port(port)));
                    match listen(port) {
                        Ok(listener) => _ = open.insert(port, AbortOnDropHandle::new(serve(listener))),
                        Err(error) => tracing::error!("cannot open port {port} for a Service: {error}"),
                    }
                }
            }
            ports = next;
            if wanted.changed().await.is_err() {
                return;
            }
        }
    }

    /// Serves the connections that running code makes, each with that code's namespace. They
    /// go on during a drain, since the requests being drained may need them.
    pub async fn serve_workloads(self, mut streams: mpsc::Receiver<(TcpStream, Option<Arc<str>>)>) {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let (Ok(permit), Some((stream, namespace))) =
            (room.clone().acquire_owned().await, streams.recv().await)
        {
            let Ok(mut peer) = stream.peer_addr().map(Peer::from) else { continue };
            peer.namespace = namespace;
            let (side, never) = (OneSide(self.clone(), Side::Workload), CancellationToken::new());
            tokio::spawn(connection::converse(side, stream, peer, Manner::Direct, never, permit));
        }
    }

    /// Goes on serving, but ends each connection with its next reply. Busy callers thus move elsewhere,
    /// and a drain closes no connection that one of them is about to use.
    pub fn wind_down(&self) {
        self.0.is_winding_down.store(true, Relaxed);
    }

    /// Waits until no new connection has come for so long.
    pub async fn lull(&self, length: Duration) {
        self.0.connections.lull(length).await;
    }

    /// Takes no more requests, and waits for those in flight.
    pub async fn drain(&self) {
        self.0.connections.drain().await;
    }

    async fn accept(
        &self,
        listener: TcpListener,
        side: Side,
        namespace_of: impl Fn(IpAddr) -> Option<Arc<str>>,
    ) {
        self.0.connections.accept(listener, OneSide(self.clone(), side), Manner::Direct, namespace_of).await;
    }
}

impl Answerer for OneSide {
    fn answer(
        &self,
        request: Request<Incoming>,
        peer: &Peer,
    ) -> impl Future<Output = Response<AnyBody>> + Send {
        self.0.0.answer(request, self.1, peer)
    }

    fn is_winding_down(&self) -> bool {
        self.0.0.is_winding_down.load(Relaxed)
    }
}

impl Inner {
    async fn answer(&self, request: Request<Incoming>, side: Side, peer: &Peer) -> Response<AnyBody> {
        let (head, body) = request.into_parts();
        let is_internal = side == Side::Internal;
        if is_internal && internal::is_operators(&head, self.operator_paths, &self.proxy.routes) {
            let Ok(response) = self.operator_api.clone().oneshot(Request::from_parts(head, body)).await;
            return response.map(|body| Either::Right(until(self.connections.draining.clone(), body)));
        }
        let is_confined = is_internal && internal::is_from_browser(&head.headers);
        let body = Lingering::new(&head, body);
        let mut response = self.proxy.handle(head, body, side, peer).await;
        if is_confined && !internal::confine(response.headers_mut()) {
            response = Response::new(ReplyBody::empty());
            *response.status_mut() = StatusCode::BAD_GATEWAY;
        }
        response.map(Either::Left)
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
