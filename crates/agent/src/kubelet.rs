//! The port that needs no credential. Any container of the pod can reach it, so it only tells.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_wire::pod::{DRAIN_PATH, METRICS_PATH, READY_PATH};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::desk::Desk;
use crate::listen;
use crate::queue::Queue;

const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEAD_BYTES: usize = 8 << 10;
/// The kubelet also calls the hook of a container that it restarts, and then no signal comes.
const SIGNAL_SKEW: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Running,
    Draining,
    Drained,
}

pub async fn serve(listener: TcpListener, desk: Arc<Desk>, queue: Arc<Queue>, stage: watch::Receiver<Stage>) {
    listen::each(listener, |stream| {
        let (desk, queue, stage) = (desk.clone(), queue.clone(), stage.clone());
        async move {
            let service = service_fn(|request: Request<_>| {
                let answer = answer(request.uri().path().to_owned(), &desk, &queue, stage.clone());
                async { Ok::<_, Infallible>(answer.await) }
            });
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
            builder.keep_alive(false).max_buf_size(MAX_HEAD_BYTES);
            _ = builder.serve_connection(TokioIo::new(stream), service).await;
        }
    })
    .await;
}

async fn answer(
    path: String,
    desk: &Desk,
    queue: &Queue,
    mut stage: watch::Receiver<Stage>,
) -> Response<Full<Bytes>> {
    let (status, text) = match path.as_str() {
        READY_PATH if desk.is_ready() => (StatusCode::OK, "ready\n".to_owned()),
        READY_PATH => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".to_owned()),
        METRICS_PATH => (StatusCode::OK, queue.metrics()),
        DRAIN_PATH => {
            _ = tokio::time::timeout(SIGNAL_SKEW, stage.wait_for(|stage| *stage != Stage::Running)).await;
            _ = stage.wait_for(|stage| *stage != Stage::Draining).await;
            (StatusCode::OK, String::new())
        }
        _ => (StatusCode::NOT_FOUND, "not found\n".to_owned()),
    };
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4"));
    response
}
