//! Answers the kubelet. Neither answer depends on the API server.

use std::io;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

pub async fn serve_health(listener: TcpListener, is_ready: watch::Receiver<bool>) -> io::Result<()> {
    let readiness = async move || match *is_ready.borrow() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the lease, or for the objects\n"),
    };
    let routes = Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(readiness));
    axum::serve(listener, routes).await
}
