//! Requests that the server makes itself. They take the internal side's way, with no connection.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use hearth_dispatch::Dispatcher;
use hearth_model::Failure;
use hearth_otlp::Tracer;
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;

use crate::forwarded::Peer;
use crate::listen::Side;
use crate::proxy::Proxy;
use crate::routes::RouteTable;

pub struct OwnCalls {
    proxy: Proxy,
    peer: Peer,
}

impl OwnCalls {
    pub fn new(routes: Arc<RouteTable>, dispatcher: Dispatcher) -> Self {
        let proxy = Proxy::new(routes, dispatcher);
        Self { proxy, peer: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into() }
    }

    pub fn traced(self, tracer: Option<Tracer>) -> Self {
        tracer.into_iter().for_each(|tracer| _ = self.proxy.tracer.set(tracer));
        self
    }

    pub async fn call(
        &self,
        request: Request<Full<Bytes>>,
    ) -> Response<impl Body<Data = Bytes, Error = Failure> + use<>> {
        let (head, body) = request.into_parts();
        self.proxy.handle(head, body, Side::Internal, &self.peer).await
    }
}
