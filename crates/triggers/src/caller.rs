//! The way from a trigger to the gateway.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::uri::{Authority, Scheme};
use http::{Request, Response, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 3;
/// Shorter than a gateway's, so that no request is sent just as that closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

pub type ReplyBody = UnsyncBoxBody<Bytes, String>;

/// The gateway bounds how long a call takes.
pub trait Caller: Send + Sync + 'static {
    fn call(&self, request: Request<Full<Bytes>>) -> BoxFuture<'_, Result<Response<ReplyBody>, CallError>>;
}

#[derive(Debug)]
pub struct CallError {
    pub may_have_run: bool,
    pub cause: String,
}

/// Calls the gateways of a cluster.
pub struct RemoteGateways {
    authority: Authority,
    client: Client<HttpConnector, Full<Bytes>>,
}

impl RemoteGateways {
    pub fn new(authority: Authority) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        // A gateway's node may vanish without closing anything.
        connector.set_keepalive(Some(KEEPALIVE));
        connector.set_keepalive_interval(Some(KEEPALIVE));
        connector.set_keepalive_retries(Some(KEEPALIVE_PROBES));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Self { authority, client }
    }

    async fn send(&self, mut request: Request<Full<Bytes>>) -> Result<Response<ReplyBody>, CallError> {
        let mut uri = request.uri().clone().into_parts();
        (uri.scheme, uri.authority) = (Some(Scheme::HTTP), Some(self.authority.clone()));
        *request.uri_mut() =
            Uri::from_parts(uri).map_err(|it| CallError { may_have_run: false, cause: it.to_string() })?;
        match self.client.request(request).await {
            Ok(response) => Ok(response.map(|body| body.map_err(|it| innermost(&it)).boxed_unsync())),
            Err(error) => Err(CallError {
                may_have_run: !error.is_connect(),
                cause: format!("the call to {} failed: {}", self.authority, innermost(&error)),
            }),
        }
    }
}

impl Caller for RemoteGateways {
    fn call(&self, request: Request<Full<Bytes>>) -> BoxFuture<'_, Result<Response<ReplyBody>, CallError>> {
        self.send(request).boxed()
    }
}

fn innermost(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), innermost)
}
