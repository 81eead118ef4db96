//! Opens the gateway's listeners, and closes them so that no request is lost.

use std::io;
use std::net::TcpListener;
use std::time::Duration;

use axum::http::StatusCode;
use futures::future::OptionFuture;
use hearth_control::Health;
use hearth_gateway::Gateway;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::listeners::Listeners;

/// For a request that is on its way over a connection that is already open, or a TLS handshake before it.
const LAST_CALL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "doors")]
pub struct Args {
    /// How long requests in flight may take to finish, after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = super::args::seconds)]
    #[arg(help_heading = super::config::HEADING)]
    pub drain_timeout: Duration,
}

pub struct Doors {
    requests: Handle,
    accepting: JoinSet<()>,
    /// The service manager keeps the sockets open, so that callers wait there for the next server.
    has_successor: bool,
    /// Answers for the server's health during a drain, unless its callers can wait for the next server.
    internal: Option<TcpListener>,
}

impl Doors {
    pub fn new(listeners: &Listeners, requests: &Handle) -> io::Result<Self> {
        let internal = (!listeners.inherited.contains(&"internal")).then(|| listeners.internal.try_clone());
        Ok(Self {
            requests: requests.clone(),
            accepting: JoinSet::new(),
            has_successor: !listeners.inherited.is_empty(),
            internal: internal.transpose()?,
        })
    }

    pub fn open<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        listener: TcpListener,
        serve: impl FnOnce(tokio::net::TcpListener) -> F,
    ) -> io::Result<()> {
        let _on_request_threads = self.requests.enter();
        self.accepting.spawn(serve(tokio::net::TcpListener::from_std(listener)?));
        Ok(())
    }

    /// Accepts no more connections, and waits for the requests on those that are open.
    pub async fn drain(mut self, gateway: &Gateway, health: &Health) {
        health.begin_to_drain();
        self.accepting.shutdown().await;
        let answering = self.internal.and_then(|it| tokio::net::TcpListener::from_std(it).ok()).map(|it| {
            let routes = health.routes().fallback(async || (StatusCode::SERVICE_UNAVAILABLE, "draining\n"));
            async { _ = axum::serve(it, routes).await }
        });
        tokio::spawn(OptionFuture::from(answering));
        if self.has_successor {
            // Busy callers are told to connect anew, where closing could cross their next request.
            gateway.wind_down();
            tokio::time::sleep(LAST_CALL).await;
        }
        gateway.drain().await;
    }
}
