//! The transport behind a real dispatcher, against servers that each test plays by hand on real sockets.

mod http1;
mod http2;
mod limits;
mod losses;

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_model::*;
use hearth_telemetry::Logs;
use http::{HeaderName, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::Engine;
use crate::body::BodyStream;
use crate::{
    Backend, Dialer, Dispatcher, HttpServer, Instance, Launch, Process, ResponseBody, Transport,
    UpgradeOffer, Uplink,
};

const LONG: Duration = Duration::from_secs(60);
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const BEGUN: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

const POLICY: Policy = Policy {
    max_instances: 1,
    requests_per_instance: 1000,
    stop_grace: LONG,
    ..crate::scheduler::tests::POLICY
};

type Pending = JoinHandle<Result<Response<ResponseBody>, Failure>>;

struct Rig {
    dispatcher: Dispatcher,
    target: Target,
    started: mpsc::UnboundedReceiver<Server>,
}

/// One instance. It refuses connections once `listener` is dropped.
struct Server {
    listener: Arc<TcpListener>,
    signals: Arc<Signals>,
    containers: watch::Sender<Vec<ContainerState>>,
}

#[derive(Default)]
struct Signals {
    terminated: CancellationToken,
    exited: CancellationToken,
}

struct Starter(Protocol, mpsc::UnboundedSender<Server>);

impl Rig {
    fn new(protocol: Protocol, policy: Policy) -> Self {
        let (sender, started) = mpsc::unbounded_channel();
        let dispatcher = Dispatcher::new(
            Arc::new(Starter(protocol, sender)),
            Logs::default(),
            tokio::runtime::Handle::current(),
        );
        let conventions = HttpConventions::plain(HeaderName::from_static("id"));
        let name = ObjectRef::new("revisions", "default", "it");
        let target = Target {
            name,
            workload: Err(Reason::RouteNotFound.into()),
            policy,
            request_headers: Vec::new(),
            conventions: conventions.into(),
        };
        let mut rig = Self { dispatcher, target, started };
        rig.publish("first");
        rig
    }

    fn publish(&mut self, version: &str) {
        let pod = Pod {
            init: Vec::new(),
            serving: Container::new(version, ImageReference::parse("image").unwrap()),
            sidecars: Vec::new(),
            port: 8080,
            protocol: Protocol::Http1,
            volumes: Vec::new(),
            collects_var_log: false,
            specialization: None,
        };
        self.target.workload = Ok(Workload::of_pod(self.target.name.clone(), pod, None).into());
        self.dispatcher.publish(self.target.clone());
    }

    fn send(&self, request: http::request::Builder, body: BodyStream) -> Pending {
        let (dispatcher, endpoint) =
            (self.dispatcher.clone(), self.dispatcher.resolve(&self.target.name).unwrap());
        let request = request.body(body).unwrap();
        tokio::spawn(async move { dispatcher.invoke(&endpoint, request).await })
    }

    fn get(&self) -> Pending {
        self.send(Request::get("/"), whole(""))
    }

    fn post(&self) -> Pending {
        self.send(Request::post("/").header("content-length", 4), whole("sent"))
    }

    async fn server(&mut self) -> Server {
        soon(self.started.recv()).await.unwrap()
    }

    /// A server, and a connection to it that has served one request.
    async fn warm(&mut self) -> (Server, Wire) {
        let pending = self.get();
        let server = self.server().await;
        let mut wire = server.accept().await;
        wire.answer("\r\n\r\n", pending).await;
        (server, wire)
    }

    /// With a connection that has stayed plain, and then with one that hyper has taken over.
    async fn warm_either_way() -> [(Self, Server, Wire); 2] {
        let [mut plain, mut driven] = [(); 2].map(|()| Self::new(Protocol::Http1, POLICY));
        let (first, (server, mut wire)) = (plain.warm().await, driven.warm().await);
        let pending = driven.get();
        wire.head().await;
        wire.write("HTTP/1.1 204 No Content\r\n\r\n").await;
        assert_eq!(text(pending).await, "");
        [(plain, first.0, first.1), (driven, server, wire)]
    }

    fn in_flight(&self) -> u32 {
        self.dispatcher.observe(&self.target.name).unwrap().in_flight
    }
}

impl Server {
    async fn accept(&self) -> Wire {
        Wire(soon(self.listener.accept()).await.unwrap().0)
    }

    fn has_no_caller(&self) -> bool {
        self.listener.accept().now_or_never().is_none()
    }
}

/// The server's end of a connection.
struct Wire(TcpStream);

impl Wire {
    async fn read_until(&mut self, end: &str) -> String {
        let mut text = String::new();
        while !text.ends_with(end) {
            text.push(
                soon(self.0.read_u8()).await.unwrap_or_else(|error| panic!("{error} after {text:?}")).into(),
            );
        }
        text
    }

    async fn head(&mut self) -> String {
        self.read_until("\r\n\r\n").await
    }

    async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// Sees a request through that ends with `end`, and returns it.
    async fn answer(&mut self, end: &str, pending: Pending) -> String {
        let request = self.read_until(end).await;
        self.write(OK).await;
        assert_eq!(text(pending).await, "ok");
        request
    }

    async fn is_closed(&mut self) -> bool {
        matches!(soon(self.0.read(&mut [0])).await, Ok(0) | Err(_))
    }
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(LONG / 2, work).await.expect("it never happened")
}

async fn reply(pending: Pending) -> Response<ResponseBody> {
    soon(pending).await.unwrap().unwrap()
}

async fn text(pending: Pending) -> Bytes {
    soon(reply(pending).await.collect()).await.unwrap().to_bytes()
}

async fn reason(pending: Pending) -> Reason {
    soon(pending).await.unwrap().err().expect("it was answered").reason
}

async fn next(body: &mut ResponseBody) -> Result<Bytes, Reason> {
    loop {
        let chunk = soon(body.frame()).await.unwrap().map_err(|failure| failure.reason)?.into_data().unwrap();
        if !chunk.is_empty() {
            return Ok(chunk);
        }
    }
}

fn whole(text: &'static str) -> BodyStream {
    Full::from(text).map_err(Into::into).boxed_unsync()
}

fn stream() -> (mpsc::Sender<Frame<Bytes>>, BodyStream) {
    let (sender, mut receiver) = mpsc::channel(1);
    let frames = futures::stream::poll_fn(move |cx| receiver.poll_recv(cx).map(|frame| frame.map(Ok)));
    (sender, StreamBody::new(frames).boxed_unsync())
}

fn data(text: &'static str) -> Frame<Bytes> {
    Frame::data(text.into())
}

fn sum(value: &'static str) -> http::HeaderMap {
    [(HeaderName::from_static("x-sum"), http::HeaderValue::from_static(value))].into_iter().collect()
}

impl Dialer for Weak<TcpListener> {
    fn connect(&self, _: u16) -> BoxFuture<'_, io::Result<TcpStream>> {
        let listener = self.upgrade().ok_or(io::ErrorKind::ConnectionRefused);
        async { TcpStream::connect(listener?.local_addr()?).await }.boxed()
    }
}

impl Process for Signals {
    fn terminate(&self) {
        self.terminated.cancel();
    }

    fn kill(&self) {
        self.exited.cancel();
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        self.exited.cancelled().map(|()| Reason::InstanceExited.into()).boxed()
    }

    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}

impl Backend for Starter {
    fn start<'a>(&'a self, _: &'a Arc<Workload>, _: Launch) -> BoxFuture<'a, Result<Instance, Failure>> {
        Box::pin(async {
            let listener = Arc::new(TcpListener::bind("127.0.0.1:0").await.unwrap());
            let (containers, states) =
                watch::channel(vec![ContainerState { name: "it".into(), is_ready: true, restarts: 0 }]);
            let dialer = Arc::new(Arc::downgrade(&listener));
            let transport = Transport::Http(HttpServer {
                dialer,
                port: 8080,
                protocol: self.0,
                containers: states,
                relay: None,
            });
            let signals = Arc::<Signals>::default();
            _ = self.1.send(Server { listener, signals: signals.clone(), containers });
            Ok(Instance { name: "one".into(), transport, process: signals, serial: false })
        })
    }

    fn prepare<'a>(&'a self, _: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        Box::pin(async { Err(Reason::RuntimeUnavailable.into()) })
    }

    fn cores(&self) -> u32 {
        1
    }
}
