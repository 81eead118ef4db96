//! Real gateways, between a controller and pods that the test plays.

#![allow(clippy::unwrap_used)]

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderName;
use hearth_follower::{Follower, Settings};
use hearth_gateway::{Gateway, Side};
use hearth_model::{
    Destination, Digest, HttpConventions, Limits, ObjectRef, Policy, Protocol, Route, Sensitive,
};
use hearth_wire::agent::Contact;
use hearth_wire::gateway::{FromGateway, Peer, PodOffer, Supply, ToGateway, Usage, Version};
use hearth_wire::tls::{Acceptor, CONTROLLER_NAME, Identity, Stream};
use hearth_wire::{Hello, Line, PodName, Published, Token};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

pub const POLICY: Policy = Policy {
    start_timeout: Duration::from_secs(30),
    queue_timeout: Duration::from_secs(30),
    request_timeout: Duration::from_secs(30),
    ..Policy::PLAIN
};

pub fn target() -> ObjectRef {
    ObjectRef::new("functions", "default", "f")
}

pub fn version() -> Digest {
    Digest::of(b"first")
}

pub fn serving() -> Usage {
    Usage::Serving { target: target(), version: version(), serial: false, containers: Vec::new() }
}

/// The target, and a route that sends it everything.
pub fn publish(policy: Policy, supply: Supply) -> Vec<ToGateway> {
    let conventions = Arc::new(HttpConventions::plain(HeaderName::from_static("x-request-id")));
    let published = Published { name: target(), policy, request_headers: Vec::new(), conventions };
    let version = Version { id: version(), supply, limits: Limits::default(), protocol: Protocol::Http1 };
    let route =
        Route { destinations: vec![Destination { target: target(), weight: 1 }], ..Route::new(target()) };
    vec![ToGateway::Routes(target(), vec![route]), ToGateway::Target(published.into(), Ok(version))]
}

/// Stands for a process: dropping it closes all its sockets.
pub struct Life(Option<Runtime>);

impl Life {
    fn new() -> Self {
        Self(Some(Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()))
    }

    fn runtime(&self) -> &Runtime {
        self.0.as_ref().unwrap()
    }

    fn listen(&self) -> (TcpListener, SocketAddr) {
        let _inside = self.runtime().enter();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        (TcpListener::from_std(listener).unwrap(), address)
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        let runtime = self.0.take();
        std::thread::spawn(|| drop(runtime)).join().unwrap();
    }
}

pub struct Stage {
    identity: Identity,
    tls_dir: TempDir,
    hub: TcpListener,
}

pub struct Member {
    pub follower: Follower,
    pub peer: Peer,
    pub line: Option<Line<Stream>>,
    url: String,
    _life: Life,
}

/// It answers every request with its name.
pub struct Pod {
    pub name: PodName,
    contact: Contact,
    control: (TcpListener, Acceptor),
    _life: Life,
}

impl Stage {
    pub async fn new() -> Self {
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([CONTROLLER_NAME.into()]).unwrap().signed_by(&key, &authority);
        let tls_dir = TempDir::new().unwrap();
        let identity = Identity {
            authority: authority.pem(),
            certificate: certificate.unwrap().pem(),
            key: Sensitive(key.serialize_pem()),
        };
        for (name, pem) in [
            ("ca.crt", &identity.authority),
            ("tls.crt", &identity.certificate),
            ("tls.key", &identity.key.0),
        ] {
            std::fs::write(tls_dir.path().join(name), pem).unwrap();
        }
        Self { identity, tls_dir, hub: TcpListener::bind("127.0.0.1:0").await.unwrap() }
    }

    pub async fn gateway(&self, name: &str) -> Member {
        let life = Life::new();
        let ((public, public_address), (peers, address)) = (life.listen(), life.listen());
        let controller = self.hub.local_addr().unwrap().to_string();
        let settings =
            Settings { name: name.into(), address, controller, tls_dir: self.tls_dir.path().into() };
        let (follower, following) = Follower::new(settings, life.runtime().handle().clone()).unwrap();
        let gateway = Gateway::without_operator_api(follower.routes.clone(), follower.dispatcher.clone());
        life.runtime().spawn(following);
        life.runtime().spawn(gateway.serve(public, Side::Public));
        life.runtime().spawn(follower.peer_listener.clone().serve(peers));
        let (line, peer) = self.answer().await;
        Member { follower, peer, line: Some(line), url: format!("http://{public_address}/"), _life: life }
    }

    /// Two gateways that know of each other and of `snapshot`. The first is the owner.
    pub async fn pair(&self, snapshot: Vec<ToGateway>) -> [Member; 2] {
        let mut pair = [self.gateway("a").await, self.gateway("b").await];
        let peers = ToGateway::Peers(pair.iter().map(|it| it.peer.clone()).collect());
        for member in &mut pair {
            member.tell(snapshot.iter().chain([&peers]).cloned()).await;
        }
        pair.sort_by_key(|it| !it.is_owner());
        pair
    }

    pub async fn answer(&self) -> (Line<Stream>, Peer) {
        let acceptor = Acceptor::of_controller(&self.identity).unwrap();
        loop {
            let (mut line, _) = acceptor.accept(self.hub.accept().await.unwrap().0).await.unwrap();
            if let Hello::Gateway(peer) = line.greeting().await.unwrap() {
                return (line, peer);
            }
        }
    }

    pub async fn pod(&self, name: &'static str) -> Pod {
        let life = Life::new();
        let (listener, data) = life.listen();
        life.runtime().spawn(
            axum::serve(listener, axum::Router::new().fallback(move || async move { name })).into_future(),
        );
        let (acceptor, fingerprint) = Acceptor::of_agent(&self.identity.authority).unwrap();
        let control = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let contact =
            Contact { control: control.local_addr().unwrap(), fingerprint, data, key: Token::new(name) };
        let name = PodName { namespace: "default".into(), name: name.into() };
        Pod { name, contact, control: (control, acceptor), _life: life }
    }
}

impl Member {
    /// Returns once all is in force. What the gateway says meanwhile is dropped.
    pub async fn tell(&mut self, messages: impl IntoIterator<Item = ToGateway>) {
        for message in messages.into_iter().chain([ToGateway::Mark(1)]) {
            self.send(message).await;
        }
        self.hear(|message| matches!(message, FromGateway::Ack(1)).then_some(())).await;
    }

    pub async fn send(&mut self, message: ToGateway) {
        self.line.as_mut().unwrap().send(&message).await.unwrap();
    }

    pub async fn hear<T>(&mut self, pick: impl Fn(FromGateway) -> Option<T>) -> T {
        let next = async {
            loop {
                if let Some(picked) = pick(self.line.as_mut().unwrap().receive().await.unwrap()) {
                    return picked;
                }
            }
        };
        tokio::time::timeout(POLICY.queue_timeout, next).await.unwrap()
    }

    pub async fn next_want(&mut self) -> (u32, Vec<PodName>) {
        self.hear(|message| match message {
            FromGateway::Want { replicas, remove, .. } => Some((replicas, remove)),
            _ => None,
        })
        .await
    }

    /// The name of the pod that answers, or the body of a failure.
    pub fn request(&self) -> JoinHandle<String> {
        let request =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().post(&self.url);
        tokio::spawn(async { request.body("x").send().await.unwrap().text().await.unwrap() })
    }

    pub fn is_owner(&self) -> bool {
        self.follower.dispatcher.resolve(&target()).unwrap().duty().unwrap().is_owners()
    }
}

impl Pod {
    pub fn offer(&self, usage: Usage) -> ToGateway {
        ToGateway::Pod(PodOffer { name: self.name.clone(), contact: self.contact.clone(), usage })
    }

    /// Waits for a claim, and leaves the answer to the test.
    pub async fn claimed(&self) -> Line<Stream> {
        let (listener, acceptor) = &self.control;
        let (mut line, _) = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
        assert_eq!(line.greeting::<hearth_wire::claim::Claim>().await.unwrap().version, version());
        line
    }
}
