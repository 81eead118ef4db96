//! Gateways, agents and a container, each with its own dispatcher, on real sockets.

mod app;
mod failures;
mod passage;
mod refusals;
mod sides;
mod traces;
mod trunk;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::relay::{Hop, Refusal, Relay};
use hearth_dispatch::{Backend, Dispatcher, Engine, HttpServer, Instance, Launch, Process, Transport};
use hearth_model::*;
use hearth_telemetry::Logs;
use http::{HeaderName, HeaderValue, Request, Response, request};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::{Gateway, RelayListener, RouteTable, Side};
use app::App;

const LONG: Duration = Duration::from_secs(60);
const KEY: &str = "the-key";
const PROTOCOLS: [Protocol; 2] = [Protocol::Http1, Protocol::H2c];

const POLICY: Policy = Policy {
    min_instances: 1,
    max_instances: 1,
    requests_per_instance: 100,
    stop_grace: LONG,
    ..Policy::PLAIN
};

type Body = UnsyncBoxBody<Bytes, Infallible>;

fn name() -> ObjectRef {
    ObjectRef::new("revisions", "team", "shop")
}

fn version() -> Digest {
    Digest::of(b"first")
}

/// A dispatcher whose instances are the given servers, in their order.
struct Node {
    dispatcher: Dispatcher,
    /// Of all its instances.
    end: Arc<End>,
}

struct Agent {
    node: Node,
    listener: RelayListener,
    address: SocketAddr,
    /// What its door says to the next requests.
    refusals: Arc<Mutex<VecDeque<Refusal>>>,
    served: Arc<Mutex<Vec<u16>>>,
}

struct Front {
    node: Node,
    gateway: Gateway,
    routes: Arc<RouteTable>,
    /// Of the internal side.
    address: SocketAddr,
}

/// A first gateway, perhaps an owner, an agent and its container.
struct Chain {
    front: Front,
    owner: Option<Agent>,
    agent: Agent,
    app: App,
}

impl Node {
    async fn new(servers: Vec<HttpServer>, policy: Policy) -> Self {
        let (end, count) = (Arc::<End>::default(), servers.len() as u32);
        let is_last = servers.iter().all(|server| server.relay.is_none());
        let backend = Arc::new(Given(Mutex::new(servers.into()), end.clone()));
        let dispatcher = Dispatcher::new(backend, Logs::default(), tokio::runtime::Handle::current());
        let format: RequestFormat =
            Arc::new(|it| format!("{} {:?} {}\n", it.caller, it.head.version, it.status.as_u16()));
        let conventions = HttpConventions {
            timeout_notice: Some("(late)".into()),
            request_log: is_last.then(|| RequestLog {
                identity: String::new(),
                format,
                includes_probes: false,
            }),
            ..HttpConventions::plain(HeaderName::from_static("id"))
        };
        dispatcher.publish(Target {
            name: name(),
            workload: Ok(Workload::new(WorkloadSpec::bare(name(), Program::Remote(version()))).into()),
            policy: Policy { min_instances: count, max_instances: count, ..policy },
            request_headers: vec![(HeaderName::from_static("x-target"), HeaderValue::from_static("shop"))],
            conventions: conventions.into(),
        });
        until(|| dispatcher.instances(&name()).len() as u32 == count).await;
        Self { dispatcher, end }
    }

    fn log(&self) -> String {
        self.dispatcher.log(&name()).unwrap().text(1 << 16)
    }

    fn incidents(&self) -> Vec<Reason> {
        self.dispatcher.incidents(&name()).iter().map(|it| it.failure.reason).collect()
    }
}

impl Agent {
    async fn new(hop: Hop, server: HttpServer, policy: Policy) -> Self {
        let queue_timeout = if hop == Hop::Agent { Duration::ZERO } else { policy.queue_timeout };
        let node = Node::new(vec![server], Policy { queue_timeout, ..policy }).await;
        let (refusals, served) =
            (Arc::<Mutex<VecDeque<Refusal>>>::default(), Arc::<Mutex<Vec<u16>>>::default());
        let (dispatcher, told, tally) = (node.dispatcher.clone(), refusals.clone(), served.clone());
        let listener = RelayListener::new(hop, KEY, dispatcher.clone(), move |target, wanted| {
            told.lock().pop_front().map_or(Ok(()), Err)?;
            dispatcher.resolve(target).filter(|_| wanted == version()).ok_or(Refusal::Elsewhere)
        });
        let listener = listener.on_served(move |status, _| tally.lock().push(status.as_u16()));
        let (socket, address) = bind().await;
        tokio::spawn(listener.clone().serve(socket));
        Self { node, listener, address, refusals, served }
    }

    async fn beside(app: &App, protocol: Protocol, policy: Policy) -> Self {
        let server = HttpServer { relay: None, ..relayed(app.address, protocol, Hop::Agent) };
        Self::new(Hop::Agent, server, policy).await
    }
}

impl Front {
    async fn new(servers: Vec<HttpServer>, policy: Policy) -> Self {
        let (node, routes) = (Node::new(servers, policy).await, Arc::<RouteTable>::default());
        routes.set_routes(&name(), vec![route()]);
        let gateway = Gateway::without_operator_api(routes.clone(), node.dispatcher.clone());
        let (socket, address) = bind().await;
        tokio::spawn(gateway.clone().serve(socket, Side::Internal));
        Self { node, gateway, routes, address }
    }

    async fn get(&self, path: &str) -> Response<Incoming> {
        send(self.address, Protocol::Http1, Request::get(path), whole("")).await
    }
}

impl Chain {
    async fn new(has_owner: bool, protocol: Protocol, policy: Policy) -> Self {
        let app = App::start().await;
        let agent = Agent::beside(&app, protocol, policy).await;
        let (mut owner, mut next) = (None, relayed(agent.address, protocol, Hop::Agent));
        if has_owner {
            let peer = owner.insert(Agent::new(Hop::Gateway, next, policy).await);
            next = relayed(peer.address, protocol, Hop::Gateway);
        }
        Self { front: Front::new(vec![next], policy).await, owner, agent, app }
    }

    /// With one hop and with two, for a container of either protocol.
    async fn all(policy: Policy) -> Vec<Self> {
        let shapes = [false, true].into_iter().flat_map(|has_owner| PROTOCOLS.map(|it| (has_owner, it)));
        futures::future::join_all(shapes.map(|(has_owner, it)| Self::new(has_owner, it, policy))).await
    }

    fn gateways(&self) -> impl Iterator<Item = &Node> {
        [&self.front.node].into_iter().chain(self.owner.as_ref().map(|owner| &owner.node))
    }
}

fn route() -> Route {
    Route {
        path: PathMatch::Prefix(PathTemplate::parse("/shop").unwrap()),
        rewrite: PathRewrite::StripMatched,
        destinations: vec![Destination { target: name(), weight: 1 }],
        ..Route::new(name())
    }
}

fn relayed(address: SocketAddr, protocol: Protocol, hop: Hop) -> HttpServer {
    let containers = watch::channel(Vec::new()).1;
    HttpServer::relayed(address, protocol, containers, Relay::new(hop, KEY, &name(), version()))
}

async fn bind() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

async fn send(
    to: SocketAddr,
    protocol: Protocol,
    request: request::Builder,
    body: Body,
) -> Response<Incoming> {
    send_on(TcpStream::connect(to).await.unwrap(), protocol, request, body).await
}

async fn send_on(
    stream: TcpStream,
    protocol: Protocol,
    request: request::Builder,
    body: Body,
) -> Response<Incoming> {
    let (io, mut request) = (TokioIo::new(stream), request.body(body).unwrap());
    if protocol == Protocol::H2c {
        *request.uri_mut() = format!("http://shop.example{}", request.uri()).parse().unwrap();
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), io).await.unwrap();
        tokio::spawn(connection);
        return soon(sender.send_request(request)).await.unwrap();
    }
    request.headers_mut().entry("host").or_insert(HeaderValue::from_static("shop.example"));
    let (mut sender, connection) = http1::handshake(io).await.unwrap();
    tokio::spawn(connection.with_upgrades());
    soon(sender.send_request(request)).await.unwrap()
}

async fn bytes(reply: Response<Incoming>) -> Bytes {
    soon(reply.collect()).await.unwrap().to_bytes()
}

async fn json(reply: Response<Incoming>) -> serde_json::Value {
    serde_json::from_slice(&bytes(reply).await).unwrap()
}

fn whole(content: impl Into<Bytes>) -> Body {
    Full::new(content.into()).boxed_unsync()
}

fn large() -> Bytes {
    (0..3_000_000_u32).map(|index| (index % 251) as u8).collect()
}

fn stream() -> (mpsc::Sender<Frame<Bytes>>, Body) {
    let (sender, mut receiver) = mpsc::channel(1);
    let frames = futures::stream::poll_fn(move |cx| receiver.poll_recv(cx).map(|frame| frame.map(Ok)));
    (sender, StreamBody::new(frames).boxed_unsync())
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(LONG / 2, work).await.expect("it never happened")
}

async fn until(is_so: impl Fn() -> bool) {
    soon(async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    })
    .await;
}

#[derive(Default)]
struct End(CancellationToken);

impl Process for End {
    fn terminate(&self) {}

    fn kill(&self) {}

    fn exited(&self) -> BoxFuture<'_, Failure> {
        self.0.cancelled().map(|()| Failure::new(Reason::InstanceExited, "its node has gone")).boxed()
    }

    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}

struct Given(Mutex<VecDeque<HttpServer>>, Arc<End>);

impl Backend for Given {
    fn start<'a>(&'a self, _: &'a Arc<Workload>, _: Launch) -> BoxFuture<'a, Result<Instance, Failure>> {
        Box::pin(async {
            let transport = Transport::Http(self.0.lock().pop_front().ok_or(Reason::RuntimeUnavailable)?);
            Ok(Instance { name: "pod".into(), transport, process: self.1.clone(), serial: false })
        })
    }

    fn prepare<'a>(&'a self, _: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        Box::pin(async { Err(Reason::RuntimeUnavailable.into()) })
    }

    fn cores(&self) -> u32 {
        1
    }
}
