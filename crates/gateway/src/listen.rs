//! The gateway's sides.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hearth_dispatch::{Dispatcher, ResponseBody};
use hearth_model::Reason;
use hearth_otlp::Tracer;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Incoming;
use imbl::ordset::DiffItem;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use crate::connection::{self, Answerer, AnyBody, Connections, MAX_CONNECTIONS, Manner, Terms};
use crate::forwarded::{self, Peer};
use crate::front::{Door, Front};
use crate::linger::Lingering;
use crate::proxy::Proxy;
use crate::replies::{self, Audience};
use crate::reply_body::ReplyBody;
use crate::routes::RouteTable;
use crate::stream::Transport;
use crate::tls::Handshaker;
use crate::{forward, grpc, internal};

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
    door: OnceLock<Door>,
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
        let (connections, is_winding_down) = Default::default();
        let proxy = Proxy::new(routes, dispatcher);
        let door = OnceLock::new();
        Self(Arc::new(Inner { proxy, operator_api, operator_paths, connections, door, is_winding_down }))
    }

    /// For a cluster, where the controller has that.
    pub fn without_operator_api(routes: Arc<RouteTable>, dispatcher: Dispatcher) -> Self {
        Self::new(routes, dispatcher, axum::Router::new(), &[])
    }

    pub fn traced(self, tracer: Option<Tracer>) -> Self {
        tracer.into_iter().for_each(|tracer| _ = self.0.proxy.tracer.set(tracer));
        self
    }

    /// To be called before the public side is served.
    pub fn fronted(self, settings: Front) -> Self {
        if let Some(domain) = &settings.https_only_host {
            self.0.proxy.routes.https.set_domain(domain.clone());
        }
        _ = self.0.door.set(Door::new(settings));
        self
    }

    /// Returns, closing the listener, once the gateway drains.
    pub async fn serve(self, listener: TcpListener, side: Side) {
        match side {
            Side::Public => self.accept_public(listener, None).await,
            _ => self.accept(listener, side, |_| None).await,
        }
    }

    /// Serves the public side over TLS, until the gateway drains.
    pub async fn serve_https(self, listener: TcpListener) {
        let https = &self.0.proxy.routes.https;
        let own_port = listener.local_addr().ok().map(|address| address.port());
        self.0.door().settings.https_port.or(own_port).inspect(|port| https.set_port(*port));
        match Handshaker::new(https) {
            Ok(tls) => self.accept_public(listener, Some(tls)).await,
            Err(error) => tracing::error!("cannot serve HTTPS: {error}"),
        }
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
            tokio::spawn(async move {
                let (_permit, terms) = (permit, Terms::new(Manner::Direct, never));
                connection::converse(side, Transport::plain(stream), peer, terms).await;
            });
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

    async fn accept_public(&self, listener: TcpListener, tls: Option<Handshaker>) {
        self.0.door().accept(listener, tls, &self.0.connections, OneSide(self.clone(), Side::Public)).await;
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

    fn is_winding_down(&self, peer: &Peer) -> bool {
        peer.is_one_too_many || self.0.0.is_winding_down.load(Relaxed)
    }
}

impl Inner {
    fn door(&self) -> &Door {
        self.door.get_or_init(|| Door::new(Front::default()))
    }

    /// Takes from a public request what cannot be believed, and answers it if no route is to see it.
    fn screen(&self, head: &mut Parts, peer: &Peer) -> Option<Response<ResponseBody>> {
        if peer.is_one_too_many {
            let audience = Audience { is_operator: false, is_grpc: grpc::is_call(head) };
            let id = forward::new_request_id();
            return Some(replies::failure(&Reason::AtCapacity.into(), None, &id, None, audience));
        }
        if !peer.is_trusted_proxy() {
            forwarded::disbelieve(&mut head.headers);
        }
        let https = &self.proxy.routes.https;
        https.answer_challenge(head).or_else(|| {
            let host = self.door().settings.https_only_host.as_ref().filter(|_| !peer.is_secure)?;
            (forward::host_name(head) == *host && https.has_certificate(host))
                .then(|| https.redirect(head, peer))?
        })
    }

    async fn answer(&self, request: Request<Incoming>, side: Side, peer: &Peer) -> Response<AnyBody> {
        let (mut head, body) = request.into_parts();
        let is_internal = side == Side::Internal;
        if is_internal && internal::is_operators(&head, self.operator_paths, &self.proxy.routes) {
            let Ok(response) = self.operator_api.clone().oneshot(Request::from_parts(head, body)).await;
            return response.map(|body| Either::Right(until(self.connections.draining.clone(), body)));
        }
        let is_confined = is_internal && internal::is_from_browser(&head.headers);
        let mut body = Lingering::new(&head, body);
        let mut _until_reply = None;
        if side == Side::Public {
            if let Some(response) = self.screen(&mut head, peer) {
                return response.map(|body| Either::Left(body.into()));
            }
            _until_reply = body.bound_stalls(&head, self.door().settings.client_timeout);
        }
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
