//! Serves admission over TLS, with whichever certificate is the controller's at the time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::routing::post;
use axum::{Json, Router};
use hearth_wire::tls::Identity;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::admission::{Admission, Stage};
use crate::InstalledDefinitions;

const MAX_CONNECTIONS: usize = 1024;
/// A review holds an object twice.
const MAX_REVIEW_BYTES: usize = 8 << 20;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it never writes to one that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Accepting fails when descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Ends only if a certificate cannot be used.
pub async fn serve_webhook(
    listener: TcpListener,
    mut identity: watch::Receiver<Identity>,
    admission: Admission,
    definitions: InstalledDefinitions,
) -> io::Result<()> {
    let routes = Router::new()
        .route("/{stage}", post(answer))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state((Arc::new(admission), definitions));
    let mut tls = acceptor(&identity.borrow_and_update())?;
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok(()) = identity.changed() => tls = acceptor(&identity.borrow_and_update())?,
            Some(ended) = connections.join_next() => if let Ok(Err(error)) = ended {
                tracing::debug!(%error, "a connection to the webhook ended early");
            },
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(serve_connection(stream, tls.clone(), routes.clone()))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection to the webhook");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

async fn answer(
    State((admission, definitions)): State<(Arc<Admission>, InstalledDefinitions)>,
    Path(stage): Path<Stage>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let mut answer = admission.answer(stage, &review);
    definitions.explain_refusal(&review["request"], &mut answer["response"]).await;
    Json(answer)
}

fn acceptor(identity: &Identity) -> io::Result<TlsAcceptor> {
    let certificate =
        CertificateDer::from_pem_slice(identity.certificate.as_bytes()).map_err(io::Error::other)?;
    let key = PrivateKeyDer::from_pem_slice(identity.key.0.as_bytes()).map_err(io::Error::other)?;
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![certificate], key));
    Ok(Arc::new(config.map_err(io::Error::other)?).into())
}

async fn serve_connection(stream: TcpStream, tls: TlsAcceptor, routes: Router) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??;
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await
        .map_err(io::Error::other)
}
