//! A cluster's gateway: follows the controller, shares workloads with its peers and claims pods.
//!
//! One task owns all that is known (`state`), and no warm request waits for it. It hears from the
//! controller through `hub`, and from the dispatcher through `backend` and `remote`. `peers`, `stance`
//! and `order` decide.

mod backend;
mod claim;
mod event;
mod hub;
mod order;
mod peers;
mod pods;
mod remote;
mod reports;
mod stance;
mod state;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::get;
use hearth_dispatch::Dispatcher;
use hearth_dispatch::relay::{Hop, Refusal};
use hearth_gateway::{RelayListener, RouteTable};
use hearth_telemetry::Logs;
use hearth_wire::Token;
use hearth_wire::gateway::Peer;
use hearth_wire::tls::Identity;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use backend::PodBackend;
use event::{Event, Events};
use pods::Namespaces;
use state::State;

/// The controller waits while this many of its messages have not been looked at.
const NEWS_BACKLOG: usize = 1024;

pub struct Settings {
    /// Unique among the gateways.
    pub name: Arc<str>,
    /// Where other gateways reach [`Follower::peer_listener`].
    pub address: SocketAddr,
    /// The hub's host and port.
    pub controller: String,
    /// Holds this gateway's certificate. It is read for each connection, since it is renewed in place.
    pub tls_dir: PathBuf,
}

#[derive(Clone)]
pub struct Follower {
    pub dispatcher: Dispatcher,
    pub routes: Arc<RouteTable>,
    /// Takes the requests that other gateways relay.
    pub peer_listener: RelayListener,
    events: Events,
    namespaces: Namespaces,
    is_ready: watch::Receiver<bool>,
}

impl Follower {
    /// Instances are driven on `requests`. Nothing happens unless the future is polled, and it never ends.
    pub fn new(settings: Settings, requests: Handle) -> io::Result<(Self, impl Future<Output = ()>)> {
        let Settings { name, address, controller, tls_dir } = settings;
        Identity::read(&tls_dir)?;
        let me = Peer { name, address, key: Token::random()? };
        let (events, inbox) = Events::new();
        let backend = PodBackend { events: events.clone(), tls_dir: tls_dir.clone() };
        let (logs, routes) = (Logs::default(), Arc::new(RouteTable::default()));
        let dispatcher = Dispatcher::new(Arc::new(backend), logs.clone(), requests);
        let peer_listener = RelayListener::new(Hop::Gateway, me.key.reveal(), dispatcher.clone(), {
            let dispatcher = dispatcher.clone();
            move |target, _| dispatcher.resolve(target).ok_or(Refusal::Elsewhere)
        });
        let state = State::new(me.name.clone(), dispatcher.clone(), routes.clone(), logs, events.clone());
        let (namespaces, is_ready) = (state.namespaces(), state.readiness());
        let activity = dispatcher.watch_activity();
        let work = async move {
            let (tell, news) = mpsc::channel(NEWS_BACKLOG);
            tokio::join!(hub::follow(&controller, &tls_dir, &me, tell), state.run(news, inbox, activity));
        };
        Ok((Self { dispatcher, routes, peer_listener, events, namespaces, is_ready }, work))
    }

    /// Waits until the first whole snapshot is in force.
    pub async fn ready(&self) {
        _ = self.is_ready.clone().wait_for(|is_ready| *is_ready).await;
    }

    /// Hands all targets to the other gateways, if there are any, and waits for what they had relayed.
    /// Its own requests are still served.
    pub async fn leave(&self) {
        self.events.send(Event::Leave);
        self.peer_listener.drain().await;
    }

    /// Known only for the pods of workloads.
    pub fn namespace_of(&self, address: IpAddr) -> Option<Arc<str>> {
        self.namespaces.of(address)
    }

    /// Answers the kubelet. A gateway stays ready while the controller is away.
    pub async fn serve_health(self, listener: TcpListener) -> io::Result<()> {
        let ready = move || {
            std::future::ready(match *self.is_ready.borrow() {
                true => (StatusCode::OK, "ready\n"),
                false => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the controller\n"),
            })
        };
        let routes = axum::Router::new().route("/healthz", get(async || "alive\n"));
        axum::serve(listener, routes.route("/readyz", get(ready))).await
    }
}
