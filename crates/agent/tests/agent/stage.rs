//! An agent with all that it talks to: a hub that the test scripts, a gateway's identity, and a server.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_agent::{Config, Ports};
use hearth_dispatch::relay;
use hearth_model::*;
use hearth_wire::agent::{Assignment, Contact, FromAgent, State, ToAgent};
use hearth_wire::claim::Claim;
use hearth_wire::pod::{AGENT_VOLUME, Post, RUNTIME_VOLUMES, Settings};
use hearth_wire::tls::{Acceptor, CONTROLLER_NAME, Connector, Identity, Stream};
use hearth_wire::{Hello, Line, PodName, Published, Token};
use http::{HeaderName, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

pub const CODE: &[u8] = b"the code";

pub struct Stage {
    pub root: Arc<TempDir>,
    pub contact: Contact,
    pub kubelet: SocketAddr,
    pub line: Line<Stream>,
    pub stop: CancellationToken,
    pub agent: JoinHandle<()>,
    pub identity: Identity,
    hub: TcpListener,
}

impl Stage {
    pub async fn new(post: Post) -> Self {
        let root = TempDir::new().unwrap();
        for (_, path) in RUNTIME_VOLUMES.into_iter().chain([AGENT_VOLUME]) {
            std::fs::create_dir_all(root.path().join(&path[1..])).unwrap();
        }
        Self::within(root.into(), post).await
    }

    pub async fn within(root: Arc<TempDir>, post: Post) -> Self {
        let (identity, hub) = (identity(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (controller, authority) = (hub.local_addr().unwrap().to_string(), identity.authority.clone());
        let config = Config {
            settings: Settings {
                controller,
                authority,
                deployment: "pool".into(),
                post,
                probed_sidecars: Vec::new(),
                repeats_output: false,
            },
            pod: PodName { namespace: "shop".into(), name: "pool-1-abcde".into() },
            ticket: Token::new("ticket"),
            root: root.path().into(),
            request_formats: Box::new(|_| Some(Arc::new(|it| format!("{} {}", it.head.uri, it.status)))),
        };
        let ports = Ports::bind(Ipv4Addr::LOCALHOST.into(), 0, 0, 0).await.unwrap();
        let (kubelet, stop) = (ports.kubelet.local_addr().unwrap(), CancellationToken::new());
        let run = hearth_agent::run(config, ports, stop.clone().cancelled_owned());
        let agent = tokio::spawn(async { run.await.unwrap() });
        let (line, Hello::Agent(_, contact)) = accept(&hub, &identity).await else { panic!() };
        Self { root, contact, kubelet, line, stop, agent, identity, hub }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Skips all that `pick` does not want.
    pub async fn hear<T>(&mut self, pick: impl Fn(FromAgent) -> Option<T>) -> T {
        let hear = async {
            loop {
                if let Some(picked) = pick(self.line.receive().await.unwrap()) {
                    return picked;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(60), hear).await.unwrap()
    }

    pub async fn state(&mut self, is_wanted: impl Fn(&State) -> bool) -> State {
        self.hear(|message| match message {
            FromAgent::State(state) if is_wanted(&state) => Some(state),
            _ => None,
        })
        .await
    }

    pub async fn serving(&mut self, is_ready: bool) {
        let is_so =
            |it: &_| matches!(it, State::Serving { containers, .. } if containers[0].is_ready == is_ready);
        self.state(is_so).await;
    }

    pub async fn assign(&mut self, assignment: Assignment) {
        self.line.send(&ToAgent::Assign(assignment.into())).await.unwrap();
    }

    /// Hangs up, and takes the agent's next call.
    pub async fn with_new_line(self) -> Self {
        drop(self.line);
        Self { line: accept(&self.hub, &self.identity).await.0, ..self }
    }

    pub async fn send_download(&self, content: &[u8]) {
        let (mut line, Hello::Download { .. }) = accept(&self.hub, &self.identity).await else { panic!() };
        line.send(&Ok::<_, String>(content.len())).await.unwrap();
        let mut stream = line.into_stream();
        stream.write_all(content).await.unwrap();
        stream.shutdown().await.unwrap();
    }

    pub async fn claim(&self, identity: &Identity, version: &str) -> Line<Stream> {
        let connector = Connector::to_agent(self.contact.fingerprint, identity).unwrap();
        let mut line = connector.connect(self.contact.control).await.unwrap();
        let claim =
            Claim { target: target(), version: Digest::of(version.as_bytes()), grant: Token::new("grant") };
        // A stranger may have been hung up on already.
        _ = line.send(&claim).await;
        line
    }

    /// As a gateway relays it. The reply's body, or the refusal.
    pub fn request(&self, path: &'static str) -> JoinHandle<String> {
        let (key, version) = (self.contact.key.reveal(), Digest::of(b"one"));
        tokio::spawn(get(self.contact.data, path, format!("{key} {version} functions shop cart")))
    }
}

pub async fn get(address: SocketAddr, path: &'static str, pass: String) -> String {
    let stream = TokioIo::new(TcpStream::connect(address).await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    let request = Request::get(path).header("host", "cart").header(relay::HEADER, pass);
    let reply = sender.send_request(request.body(Full::<Bytes>::default()).unwrap()).await.unwrap();
    if let Some(verdict) = reply.headers().get(relay::HEADER) {
        return verdict.to_str().unwrap().to_owned();
    }
    String::from_utf8(reply.collect().await.unwrap().to_bytes().into()).unwrap()
}

async fn accept(hub: &TcpListener, identity: &Identity) -> (Line<Stream>, Hello) {
    let socket = hub.accept().await.unwrap().0;
    let (mut line, _) = Acceptor::of_controller(identity).unwrap().accept(socket).await.unwrap();
    let hello = line.greeting().await.unwrap();
    (line, hello)
}

/// Good for the controller and for a gateway, under an authority of its own.
pub fn identity() -> Identity {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let signed = CertificateParams::new([CONTROLLER_NAME.to_owned()]).unwrap().signed_by(&key, &authority);
    Identity {
        authority: authority.pem(),
        certificate: signed.unwrap().pem(),
        key: Sensitive(key.serialize_pem()),
    }
}

/// Answers with the path. It holds a request for `/hold` until the test drops what `held` gives.
pub struct Server {
    pub port: u16,
    pub held: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        let (port, (hold, held)) = (listener.local_addr().unwrap().port(), mpsc::unbounded_channel());
        let service = hyper::service::service_fn(move |request: Request<_>| {
            let (hold, path) = (hold.clone(), request.uri().path().to_owned());
            async move {
                if path == "/hold" {
                    let (release, released) = oneshot::channel();
                    hold.send(release).unwrap();
                    _ = released.await;
                }
                Ok::<_, Infallible>(Response::new(Full::<Bytes>::from(path)))
            }
        });
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let stream = TokioIo::new(listener.accept().await.unwrap().0);
                connections.spawn(
                    hyper::server::conn::http1::Builder::new().serve_connection(stream, service.clone()),
                );
            }
        });
        Self { port, held, task }
    }

    pub async fn end(self) -> u16 {
        self.task.abort();
        _ = self.task.await;
        self.port
    }
}

fn target() -> ObjectRef {
    ObjectRef::new("functions", "shop", "cart")
}

pub fn specialization() -> Specialization {
    let file = VolumeFile { path: "shop/db/password".into(), mode: 0o644, content: Sensitive("hush".into()) };
    Specialization {
        pool: target(),
        code: Code { artifact: Digest::of(CODE), unpack: true, path: "user".into() },
        code_volume: "userfunc".into(),
        files: vec![("secrets".into(), file)],
        identity_volume: "podinfo".into(),
        path: "/specialize".into(),
        content_type: "text/plain".into(),
        body: String::new(),
    }
}

/// Of version `one`, which takes one request at a time.
pub fn assignment(port: u16, specialization: Option<Specialization>) -> Assignment {
    let pod = Pod {
        init: Vec::new(),
        serving: Container::new("main", ImageReference::parse("example.com/app").unwrap()),
        sidecars: Vec::new(),
        port,
        protocol: Protocol::Http1,
        volumes: Vec::new(),
        collects_var_log: false,
        specialization,
    };
    let policy =
        Policy { idle_timeout: Duration::ZERO, stop_grace: Duration::from_secs(60), ..Policy::PLAIN };
    let conventions = HttpConventions::plain(HeaderName::from_static("x-request-id")).into();
    Assignment {
        version: Digest::of(b"one"),
        target: Published { name: target(), policy, request_headers: Vec::new(), conventions },
        workload: WorkloadSpec::bare(target(), Program::Pod(pod.into())),
        request_log: None,
    }
}
