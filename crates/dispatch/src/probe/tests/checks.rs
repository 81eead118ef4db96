use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_model::Check;
use http::{HeaderMap, Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{get, probe};
use crate::Dialer;
use crate::probe::{Executor, Prober, Role, Subject, Verdict};

struct Loopback;

impl Dialer for Loopback {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>> {
        TcpStream::connect(("127.0.0.1", port)).boxed()
    }
}

impl Executor for Loopback {
    fn run<'a>(&'a self, _: &'a [String]) -> BoxFuture<'a, Result<(), String>> {
        std::future::pending().boxed()
    }
}

fn subject(h2c_port: Option<u16>) -> Subject {
    Subject { dialer: Arc::new(Loopback), executor: Arc::new(Loopback), h2c_port }
}

async fn check(check: Check) -> Result<(), String> {
    subject(None).check(&check, Duration::from_secs(30)).await
}

async fn listen<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> u16
where
    F: Future<Output: Send> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(handle(stream));
        }
    });
    port
}

/// Answers with the status that the path names, or as a health service whose names say how they are.
async fn answer(request: Request<Incoming>) -> Result<Response<BoxBody<Bytes, Infallible>>, Infallible> {
    if let Ok(status) = request.uri().path()[1..].parse::<u16>() {
        return Ok(Response::builder().status(status).body(BoxBody::default()).unwrap());
    }
    assert_eq!(request.uri().path(), "/grpc.health.v1.Health/Check");
    let status = |code: &str| HeaderMap::from_iter([("grpc-status".parse().unwrap(), code.parse().unwrap())]);
    let health = match &request.collect().await.unwrap().to_bytes()[..] {
        b"\0\0\0\0\0" => 1,
        b"\0\0\0\0\x06\x0a\x04sick" => 2,
        _ => return Ok(Response::builder().header("grpc-status", "5").body(BoxBody::default()).unwrap()),
    };
    let body = Full::new(Bytes::from(vec![0, 0, 0, 0, 2, 8, health]));
    Ok(Response::new(BoxBody::new(body.with_trailers(std::future::ready(Some(Ok(status("0"))))))))
}

async fn http1_server() -> u16 {
    listen(|stream| http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer))).await
}

async fn h2c_server() -> u16 {
    let builder = http2::Builder::new(TokioExecutor::new());
    listen(move |stream| builder.serve_connection(TokioIo::new(stream), service_fn(answer))).await
}

#[tokio::test]
async fn http_passes_from_200_to_399() {
    let port = http1_server().await;
    for path in ["/200", "204", "/302", "/399?a=b c"] {
        assert_eq!(check(get(port, path)).await, Ok(()), "{path}");
    }
    let refusal = format!("GET /400 on port {port} was answered with 400 Bad Request");
    assert_eq!(check(get(port, "/400")).await, Err(refusal));
}

#[tokio::test]
async fn own_headers_replace_the_usual_ones_and_a_hang_up_is_reported() {
    let (heads, mut received) = tokio::sync::mpsc::channel(1);
    let port = listen(move |mut stream| {
        let heads = heads.clone();
        async move {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
            heads.send(String::from_utf8(head).unwrap()).await.unwrap();
        }
    })
    .await;
    let hang_up = format!("GET / on port {port} failed: connection closed before message completed");
    assert_eq!(check(get(port, "")).await, Err(hang_up));
    let head = received.recv().await.unwrap();
    assert!(head.contains("user-agent: kube-probe/") && head.contains(&format!("host: 127.0.0.1:{port}")));

    let headers = [("Host", "shop.example"), ("X-A", "1"), ("X-A", "2"), ("Accept", "")];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    check(Check::Http { port, path: "/".into(), headers, uses_tls: false }).await.unwrap_err();
    let head = received.recv().await.unwrap();
    assert!(head.contains("host: shop.example\r\n") && head.contains("x-a: 1\r\nx-a: 2\r\n"), "{head}");
    assert!(!head.contains("accept") && !head.contains("127.0.0.1"), "{head}");
}

#[tokio::test]
async fn a_body_that_never_ends_is_not_waited_for() {
    let port = listen(|mut stream| async move {
        stream.read_u8().await.unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nand so on").await.unwrap();
        stream.read_to_end(&mut Vec::new()).await
    });
    assert_eq!(check(get(port.await, "/")).await, Ok(()));
}

#[tokio::test]
async fn an_h2c_port_may_answer_in_either_protocol() {
    for port in [h2c_server().await, http1_server().await] {
        let (subject, timeout) = (subject(Some(port)), Duration::from_secs(30));
        assert_eq!(subject.check(&get(port, "/200"), timeout).await, Ok(()));
        assert!(subject.check(&get(port, "/503"), timeout).await.unwrap_err().contains("with 503"));
    }
}

#[tokio::test]
async fn any_certificate_will_do() {
    let own = rcgen::generate_simple_self_signed(["elsewhere.example".to_owned()]).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let port = listen(move |stream| {
        acceptor.accept(stream).then(|stream| {
            http1::Builder::new().serve_connection(TokioIo::new(stream.unwrap()), service_fn(answer))
        })
    });
    let secure = |port| Check::Http { port, path: "/200".into(), headers: Vec::new(), uses_tls: true };
    assert_eq!(check(secure(port.await)).await, Ok(()));
    assert!(check(secure(http1_server().await)).await.unwrap_err().contains("failed: "));
}

#[tokio::test]
async fn grpc_passes_only_while_serving() {
    let port = h2c_server().await;
    let health = |port, service: &str| check(Check::Grpc { port, service: service.to_owned() });
    assert_eq!(health(port, "").await, Ok(()));
    assert!(health(port, "sick").await.unwrap_err().ends_with("was answered with NOT_SERVING"));
    assert!(health(port, "other").await.unwrap_err().ends_with("found no service named \"other\""));
    assert!(health(http1_server().await, "").await.unwrap_err().contains("failed: "));
}

#[tokio::test]
async fn silence_runs_into_the_timeout() {
    let port = listen(|mut stream| async move { stream.read_to_end(&mut Vec::new()).await }).await;
    for (check, what) in [
        (get(port, "/"), format!("GET / on port {port}")),
        (Check::Grpc { port, service: String::new() }, format!("the gRPC health check on port {port}")),
        (Check::Exec { command: vec!["cat".into(), "/ready".into()] }, "the command `cat /ready`".into()),
    ] {
        let outcome = subject(None).check(&check, Duration::from_millis(20)).await;
        assert_eq!(outcome, Err(format!("{what} took more than 20ms")));
    }
}

#[tokio::test]
async fn a_prober_says_why_it_waits_and_passes_once_the_port_opens() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    let probe = probe(Check::Tcp { port }, None);
    let mut prober = Prober::new(Role::Readiness, &probe, subject(None), Instant::now());
    while prober.last_failure().is_none() {
        tokio::time::timeout(Duration::from_millis(5), prober.next_verdict()).await.unwrap_err();
    }
    assert_eq!(prober.last_failure(), Some(format!("nothing listens on port {port}").as_str()));
    let _listener = socket.listen(1).unwrap();
    assert_eq!(prober.next_verdict().await, Verdict::Passing);
    assert_eq!(prober.last_failure(), None);
}
