//! Passes requests from a cluster's service proxy on to the gateways.
//!
//! That proxy reaches only pods of the Service's own namespace. This runs in one, and leads only to that
//! namespace's workloads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::serve::ListenerExt;
use http::header::HOST;
use http::{StatusCode, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;

/// The path as the API server was asked for it, which alone names the Service.
const ASKED_PATH: &str = "x-forwarded-uri";
/// The gateway bounds the rest of the wait.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Doorway {
    /// A workload answers at this URL, a slash and its name.
    base: String,
    client: Client<HttpConnector, Body>,
}

impl Doorway {
    pub fn new(base: String) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_nodelay(true);
        // A kept connection could lead to a gateway that is leaving.
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
        Self { base, client }
    }

    /// Returns after `stop`, once the requests in flight have ended.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let router = Router::new().fallback(pass).with_state(Arc::new(self));
        axum::serve(listener, router).with_graceful_shutdown(stop).await
    }
}

async fn pass(
    State(doorway): State<Arc<Doorway>>,
    mut request: Request,
) -> Result<Response, (StatusCode, String)> {
    let asked = request.headers().get(ASKED_PATH).and_then(|it| it.to_str().ok());
    let Some(uri) = asked.and_then(|asked| destination(&doorway.base, asked, request.uri())) else {
        let message = "this is only for the API server's service proxy, and takes no upgrade; \
                       call the Service at its cluster IP\n";
        return Err((StatusCode::BAD_REQUEST, message.into()));
    };
    *request.uri_mut() = uri;
    // The caller's could be a private host of any namespace.
    request.headers_mut().remove(HOST);
    match doorway.client.request(request).await {
        Ok(response) => Ok(response.map(Body::new)),
        Err(error) => Err((StatusCode::BAD_GATEWAY, format!("cannot reach hearth's gateways: {error}\n"))),
    }
}

fn destination(base: &str, asked: &str, rest: &Uri) -> Option<Uri> {
    let ["", "api", "v1", "namespaces", _, "services", id, ..] = *Vec::from_iter(asked.split('/')) else {
        return None;
    };
    let id = percent_encoding::percent_decode_str(id).decode_utf8().ok()?;
    let ([name] | [name, _] | [_, name, _]) = *Vec::from_iter(id.split(':')) else { return None };
    let is_name = !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    let rest = rest.path_and_query().map(|it| it.as_str()).filter(|it| is_name && it.starts_with('/'))?;
    format!("{base}/{name}{rest}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_goes_to_the_named_workload_of_this_namespace_or_nowhere() {
        let to = |id: &str| {
            let asked = format!("/api/v1/namespaces/other/services/{id}/proxy/a");
            destination("http://gateway/own", &asked, &Uri::from_static("/a?b=%20")).map(|it| it.to_string())
        };
        for id in ["f", "f:80", "f%3Aweb", "http:f:80", "http:f:"] {
            assert_eq!(to(id).as_deref(), Some("http://gateway/own/f/a?b=%20"), "{id}");
        }
        for id in ["", "..", "a%2Fb", "a:b:c:d"] {
            assert_eq!(to(id), None, "{id}");
        }
    }
}
