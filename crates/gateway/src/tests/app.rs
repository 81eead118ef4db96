//! A container that speaks both versions of HTTP.

use std::io;

use http::request::Parts;
use hyper::ext::ReasonPhrase;
use hyper_util::server::conn::auto;

use super::*;

pub struct App {
    pub address: SocketAddr,
    /// The head of each request so far.
    pub seen: Arc<Mutex<Vec<Parts>>>,
}

impl App {
    pub async fn start() -> Self {
        let ((listener, address), seen) = (bind().await, Arc::<Mutex<Vec<Parts>>>::default());
        let heads = seen.clone();
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (head, body) = request.into_parts();
            heads.lock().push(head.clone());
            answer(Request::from_parts(head, body))
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (service, builder) = (service.clone(), auto::Builder::new(TokioExecutor::new()));
                tokio::spawn(async move {
                    builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await
                });
            }
        });
        Self { address, seen }
    }

    pub fn count(&self) -> usize {
        self.seen.lock().len()
    }
}

async fn answer(request: Request<Incoming>) -> io::Result<Response<Body>> {
    let reply = Response::builder();
    let reply = match request.uri().path() {
        "/drop" => return Err(io::Error::other("it crashed")),
        "/hang" => std::future::pending().await,
        "/stall" => {
            let (sender, body) = stream();
            tokio::spawn(async move {
                _ = sender.send(Frame::data("begun".into())).await;
                sender.closed().await;
            });
            reply.body(body)
        }
        "/large" => reply.extension(ReasonPhrase::from_static(b"Plenty")).body(whole(large())),
        "/forge" => reply.status(421).header("x-hearth-relay", "draining").body(whole("its own")),
        "/trailers" => {
            let sum = [(HeaderName::from_static("x-sum"), HeaderValue::from(7))].into_iter().collect();
            let frames = [Frame::data("all".into()), Frame::trailers(sum)].map(Ok);
            reply
                .header("trailer", "x-sum")
                .body(StreamBody::new(futures::stream::iter(frames)).boxed_unsync())
        }
        "/socket" => {
            tokio::spawn(async {
                let (mut reader, mut writer) =
                    tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await.unwrap()));
                tokio::io::copy(&mut reader, &mut writer).await
            });
            reply.status(101).header("connection", "upgrade").header("upgrade", "websocket").body(whole(""))
        }
        // Each frame comes back as it arrives, trailers too.
        "/mirror" => reply.body(request.into_body().map_err(|error| panic!("{error}")).boxed_unsync()),
        _ => reply.body(whole(request.collect().await.map_err(io::Error::other)?.to_bytes())),
    };
    Ok(reply.unwrap())
}
