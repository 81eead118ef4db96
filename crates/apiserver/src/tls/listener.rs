//! Accepts TLS connections, and bounds what each may hold before and after it has shown a token.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Request, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Credentials;
use super::front::{Caller, Desk, Front};
use super::places::{Place, Places};
use super::strangers::Strangers;
use crate::status::ApiError;
use crate::{ApiServer, limits};

/// Accepting fails when descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot set up TLS for the API with its credentials")]
pub struct ServeError(#[from] rustls::Error);

struct Shared {
    acceptor: TlsAcceptor,
    desk: Desk,
    places: Places,
    strangers: Mutex<Strangers<AbortHandle>>,
}

struct Connection {
    shared: Arc<Shared>,
    number: u64,
    peer: SocketAddr,
    /// Of the latest request. HTTP/1.1 has one at a time.
    caller: watch::Sender<Option<Caller>>,
    /// One of that token's connections.
    place: Mutex<Option<Place>>,
}

pub async fn serve(
    server: &ApiServer,
    listener: TcpListener,
    credentials: &Credentials,
    front: Front,
) -> Result<(), ServeError> {
    let (acceptor, desk) = (acceptor(credentials)?, Desk::new(server, credentials, front));
    let shared = Arc::new(Shared { acceptor, desk, places: Places::default(), strangers: Mutex::default() });
    let (mut connections, mut number) = (JoinSet::new(), 0);
    loop {
        let known = connections.len().saturating_sub(shared.strangers.lock().count());
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept(), if known < limits::CONNECTIONS => accepted,
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept an API connection"))
        else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        number += 1;
        let (caller, place) = Default::default();
        let connection = Connection { shared: shared.clone(), number, peer, caller, place };
        let ousted = {
            // Held from before the task starts, so that it cannot leave before it has entered.
            let mut strangers = shared.strangers.lock();
            strangers.enter(number, peer.ip(), connections.spawn(connection.run(stream)))
        };
        if let Some(ousted) = ousted {
            ousted.abort();
            // In a flood, those that are in must get their turn before the next comes.
            tokio::task::yield_now().await;
        }
    }
}

fn acceptor(credentials: &Credentials) -> Result<TlsAcceptor, rustls::Error> {
    let identity = &credentials.identity;
    let mut config =
        ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.certificate.clone()], identity.key.clone_key().into())?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

impl Connection {
    async fn run(self, stream: TcpStream) {
        tokio::select! {
            biased;
            () = self.unwelcome() => {}
            served = self.serve(stream) => if let Err(error) = served {
                tracing::debug!(peer = %self.peer, %error, "an API connection ended early");
            }
        }
        self.shared.strangers.lock().leave(self.number);
    }

    /// Returns if no token is shown in time, or when the one that was shown ends. To drop the connection
    /// then is what stops a watch, a followed log and an upload alike.
    async fn unwelcome(&self) {
        let mut caller = self.caller.subscribe();
        if timeout(limits::STRANGER_WAIT, caller.wait_for(Option::is_some)).await.is_err() {
            return;
        }
        loop {
            let latest = caller.borrow_and_update().clone();
            let ended = async {
                match latest {
                    Some(Caller::Holder(grant)) => grant.ended().await,
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                _ = caller.changed() => {}
                () = ended => return,
            }
        }
    }

    async fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        // The kernel then ends a connection whose peer has vanished, or has stopped reading.
        let patience = u32::try_from(limits::STALLED_READER_WAIT.as_millis()).unwrap_or(u32::MAX);
        if let Err(error) = rustix::net::sockopt::set_tcp_user_timeout(&stream, patience) {
            tracing::debug!(%error, "this kernel cannot time out a stalled reader");
        }
        let stream = self.shared.acceptor.accept(stream).await?;
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::HEADER_WAIT)
            .max_buf_size(limits::HEADER_BYTES)
            .max_header_size(limits::HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(|request| self.answer(request)))
            .await
            .map_err(io::Error::other)
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        // Closing keeps a stranger from holding on to one of the connections.
        let last = |refusal: Response| Ok(([(header::CONNECTION, "close")], refusal).into_response());
        let Some(caller) = self.shared.desk.identify(request.headers()) else {
            return last(ApiError::unauthorized().into_response());
        };
        self.place.lock().take();
        if let Caller::Holder(grant) = &caller {
            match self.shared.places.take(grant) {
                Ok(place) => *self.place.lock() = Some(place),
                Err(refusal) => return last(*refusal),
            }
        }
        if self.caller.send_replace(Some(caller.clone())).is_none() {
            self.shared.strangers.lock().leave(self.number);
        }
        Ok(self.shared.desk.answer(caller, self.peer, request.map(Body::new)).await)
    }
}
