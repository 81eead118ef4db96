//! Accepts TLS connections and lets through the requests that carry the token.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use http::header;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Credentials;
use crate::limits;
use crate::status::ApiError;

/// Accepting fails when descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot set up TLS for the API with its credentials")]
pub struct ServeError(#[from] rustls::Error);

pub async fn serve(api: Router, listener: TcpListener, credentials: &Credentials) -> Result<(), ServeError> {
    let acceptor = acceptor(credentials)?;
    let api = api.layer(middleware::from_fn_with_state(Arc::<str>::from(credentials.token()), authenticate));
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < limits::CONNECTIONS => match accepted {
                Ok((stream, peer)) => {
                    let connection = serve_connection(stream, acceptor.clone(), api.clone());
                    connections.spawn(async move {
                        if let Err(error) = connection.await {
                            tracing::debug!(%peer, %error, "an API connection ended early");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an API connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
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

async fn serve_connection(stream: TcpStream, acceptor: TlsAcceptor, api: Router) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // The kernel then ends a connection whose peer has vanished, or has stopped reading.
    let patience = u32::try_from(limits::STALLED_READER_WAIT.as_millis()).unwrap_or(u32::MAX);
    if let Err(error) = rustix::net::sockopt::set_tcp_user_timeout(&stream, patience) {
        tracing::debug!(%error, "this kernel cannot time out a stalled reader");
    }
    let stream = timeout(limits::HANDSHAKE_WAIT, acceptor.accept(stream)).await??;
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits::HEADER_WAIT)
        .max_buf_size(limits::HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(api))
        .await
        .map_err(io::Error::other)
}

async fn authenticate(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let has_token =
        authorization.and_then(|value| value.split_once(' ')).is_some_and(|(scheme, presented)| {
            scheme.eq_ignore_ascii_case("bearer") && bool::from(presented.as_bytes().ct_eq(token.as_bytes()))
        });
    if has_token {
        return next.run(request).await;
    }
    // Closing keeps a stranger from holding on to one of the connections.
    ([(header::CONNECTION, "close")], ApiError::unauthorized()).into_response()
}
