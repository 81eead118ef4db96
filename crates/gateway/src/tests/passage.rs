//! Neither a container nor a caller can tell that there was a relay.

use http::HeaderMap;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test]
async fn a_request_is_rewritten_once_and_shows_no_header_of_the_relay_however_forged() {
    for chain in Chain::all(POLICY).await {
        for (protocol, version) in PROTOCOLS.into_iter().zip(["HTTP/1.1", "HTTP/2.0"]) {
            let request = Request::post("/shop/shop/a?b")
                .header("x-target", "another")
                .header("x-hearth-relay", "forged")
                .header("x-hearth-relay-caller", "192.0.2.1:1")
                .header("x-hearth-relay-notes", "age=99999999,http/1.0");
            let stream = TcpStream::connect(chain.front.address).await.unwrap();
            let caller = stream.local_addr().unwrap();
            let reply = send_on(stream, protocol, request, whole("sent")).await;
            let id = reply.headers()["id"].clone();
            assert_eq!(bytes(reply).await, "sent");

            let seen = chain.app.seen.lock().pop().unwrap();
            assert_eq!(seen.uri.path_and_query().unwrap(), "/shop/a?b");
            assert_eq!(seen.uri.host().or_else(|| seen.headers["host"].to_str().ok()), Some("shop.example"));
            let mut names: Vec<_> =
                seen.headers.keys().map(HeaderName::as_str).filter(|it| *it != "host").collect();
            names.sort_unstable();
            assert_eq!(
                names,
                ["content-length", "forwarded", "id", "x-forwarded-for", "x-forwarded-proto", "x-target"]
            );
            assert_eq!([&seen.headers["x-forwarded-for"], &seen.headers["x-target"]], ["127.0.0.1", "shop"]);
            assert_eq!(seen.headers["id"], id);
            until(|| chain.agent.node.log().contains(&format!("{caller} {version} 200"))).await;
        }
        assert_eq!(chain.agent.node.log().lines().count(), 2);
        assert!(chain.gateways().all(|node| node.log().is_empty()));
    }
}

#[tokio::test]
async fn a_container_cannot_make_its_reply_pass_for_a_refusal() {
    for chain in Chain::all(POLICY).await {
        let reply = chain.front.get("/shop/forge").await;
        assert_eq!((reply.status().as_u16(), reply.headers().get("x-hearth-relay")), (421, None));
        assert_eq!((bytes(reply).await, chain.app.count()), ("its own".into(), 1));
    }
}

#[tokio::test]
async fn a_stream_goes_both_ways_at_once_and_grpc_keeps_its_trailers() {
    for (has_owner, protocol) in
        [false, true].into_iter().flat_map(|it| PROTOCOLS.map(|protocol| (it, protocol)))
    {
        let chain = Chain::new(has_owner, protocol, POLICY).await;
        let (sender, body) = stream();
        let request =
            Request::post("/shop/mirror").header("content-type", "application/grpc").header("te", "trailers");
        let mut reply = send(chain.front.address, protocol, request, body).await;
        for word in ["one", "two"] {
            sender.send(Frame::data(word.into())).await.unwrap();
            assert_eq!(soon(reply.frame()).await.unwrap().unwrap().into_data().unwrap(), word);
        }
        let status: HeaderMap =
            [(HeaderName::from_static("grpc-status"), HeaderValue::from(0))].into_iter().collect();
        let trailers = (protocol == Protocol::H2c).then_some(status);
        if let Some(trailers) = trailers.clone() {
            sender.send(Frame::trailers(trailers)).await.unwrap();
        }
        drop(sender);
        assert_eq!(soon(reply.collect()).await.unwrap().trailers(), trailers.as_ref());
        let seen = chain.app.seen.lock().pop().unwrap();
        assert_eq!((seen.headers["te"].as_bytes(), seen.headers.get("expect")), (&b"trailers"[..], None));
    }
}

#[tokio::test]
async fn a_websocket_passes() {
    for chain in Chain::all(POLICY).await {
        let request =
            Request::get("/shop/socket").header("connection", "upgrade").header("upgrade", "websocket");
        let reply = send(chain.front.address, Protocol::Http1, request, whole("")).await;
        let mut socket = TokioIo::new(hyper::upgrade::on(reply).await.unwrap());
        let (text_and_close, mut echoed) = (b"\x81\x02hi\x88\x00", Vec::new());
        socket.write_all(text_and_close).await.unwrap();
        socket.shutdown().await.unwrap();
        soon(socket.read_to_end(&mut echoed)).await.unwrap();
        assert_eq!(echoed, text_and_close);
        until(|| *chain.agent.served.lock() == [101]).await;
    }
}

#[tokio::test]
async fn trailers_that_are_announced_pass_in_http1() {
    let chain = Chain::new(true, Protocol::Http1, POLICY).await;
    for protocol in PROTOCOLS {
        let request = Request::get("/shop/trailers").header("te", "trailers");
        let reply = send(chain.front.address, protocol, request, whole("")).await;
        assert_eq!(soon(reply.collect()).await.unwrap().trailers().unwrap()["x-sum"], "7");
    }
}

#[tokio::test]
async fn the_most_headers_that_a_gateway_takes_are_not_too_many_for_the_next_hop() {
    let chain = Chain::new(true, Protocol::Http1, POLICY).await;
    let request =
        (0..99).fold(Request::get("/shop"), |request, index| request.header(format!("x-{index}"), "1"));
    send(chain.front.address, Protocol::Http1, request, whole("")).await;
    until(|| chain.agent.served.lock().len() == 1).await;
}
