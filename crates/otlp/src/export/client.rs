//! One call to a collector, by gRPC or by HTTP.

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, TE, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, Request};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::InvalidMessage;

use super::answer::{self, Answer};
use super::tls;
use crate::settings::{Destination, Protocol};

const GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
const MAX_REPLY_BYTES: usize = 64 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

type Connections = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

pub struct Client {
    pub destination: Destination,
    connections: Connections,
}

impl Client {
    pub fn new(destination: Destination) -> Result<Self, String> {
        Ok(Self { connections: connections(&destination)?, destination })
    }

    /// The body that carries a message.
    pub fn wrap(&self, mut message: Vec<u8>) -> Bytes {
        let Destination { protocol, is_compressed, .. } = self.destination;
        if is_compressed {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            // Writing to memory does not fail.
            message = encoder.write_all(&message).and_then(|()| encoder.finish()).unwrap_or_default();
        }
        match protocol {
            Protocol::Http => message.into(),
            Protocol::Grpc => {
                [&[u8::from(is_compressed)][..], &(message.len() as u32).to_be_bytes(), &message]
                    .concat()
                    .into()
            }
        }
    }

    pub async fn send(&mut self, body: Bytes) -> Answer {
        let timeout = self.destination.timeout;
        let cause = match tokio::time::timeout(timeout, self.call(body)).await {
            Ok(Ok(answer)) => return answer,
            Ok(Err(error)) => explain(&*error, self.destination.protocol),
            Err(_) => format!("it gave no answer within {} ms", timeout.as_millis()),
        };
        // A connection may be dead without knowing it, and a certificate may have been renewed.
        if let Ok(fresh) = connections(&self.destination) {
            self.connections = fresh;
        }
        Answer::Later { cause, wait: None }
    }

    async fn call(&self, body: Bytes) -> Result<Answer, Box<dyn Error + Send + Sync>> {
        let Destination { signal, protocol, url, headers, is_compressed, .. } = &self.destination;
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, url.clone());
        let mut set = |name, value| _ = request.headers_mut().insert(name, HeaderValue::from_static(value));
        set(USER_AGENT, concat!("hearth/", env!("CARGO_PKG_VERSION")));
        let (content_type, encoding) = match protocol {
            Protocol::Http => ("application/x-protobuf", CONTENT_ENCODING),
            Protocol::Grpc => {
                set(TE, "trailers");
                ("application/grpc", GRPC_ENCODING)
            }
        };
        set(CONTENT_TYPE, content_type);
        if *is_compressed {
            set(encoding, "gzip");
        }
        request.headers_mut().extend(headers.clone());

        let (head, body) = self.connections.request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        Ok(match protocol {
            // The status says enough, whatever page comes with it.
            Protocol::Http => {
                answer::of_http(*signal, &head, &body.map(|it| it.to_bytes()).unwrap_or_default())
            }
            Protocol::Grpc => {
                let body = body?;
                let trailers = body.trailers().cloned();
                answer::of_grpc(*signal, &head, trailers.as_ref(), &body.to_bytes())
            }
        })
    }
}

fn connections(destination: &Destination) -> Result<Connections, String> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(destination.timeout));
    Ok(hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .http2_only(destination.protocol == Protocol::Grpc)
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(HttpsConnector::from((tcp, tls::client_config(destination)?))))
}

fn explain(error: &(dyn Error + 'static), protocol: Protocol) -> String {
    const NO_TLS: &str = "the collector does not speak TLS. Write http:// at the start of its endpoint";
    let cause = innermost(error);
    let is_plain = matches!(
        cause.downcast_ref(),
        Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType))
    );
    match (is_plain, protocol) {
        (false, _) => cause.to_string(),
        (true, Protocol::Http) => NO_TLS.to_owned(),
        // Giving HOST:PORT a scheme also changes its default protocol.
        (true, Protocol::Grpc) => format!("{NO_TLS}, and for gRPC set OTEL_EXPORTER_OTLP_PROTOCOL=grpc"),
    }
}

fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => innermost(wrapped),
        None => error.source().map_or(error, innermost),
    }
}
