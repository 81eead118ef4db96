use super::*;

fn rig() -> Rig {
    Rig::new(Protocol::Http1, POLICY)
}

#[tokio::test]
async fn one_connection_serves_replies_of_every_shape() {
    let mut rig = rig();
    let (_server, mut wire) = rig.warm().await;
    for (method, sent, expected) in [
        ("HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", ""),
        ("GET", "HTTP/1.1 204 No Content\r\n\r\n", ""),
        ("GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", ""),
        ("GET", &format!("HTTP/1.1 103 Early Hints\r\n\r\n{OK}"), "ok"),
        ("GET", &format!("{BEGUN}1\r\na\r\n1\r\nb\r\n0\r\n\r\n"), "ab"),
        (
            "GET",
            &format!("HTTP/1.1 200 OK\r\nContent-Length: 40000\r\n\r\n{}", "x".repeat(40_000)),
            &"x".repeat(40_000),
        ),
        ("GET", OK, "ok"),
    ] {
        let pending = rig.send(Request::builder().method(method).uri("http://elsewhere/a?b"), whole(""));
        assert_eq!(wire.head().await, format!("{method} /a?b HTTP/1.1\r\nHost: localhost\r\n\r\n"));
        wire.write(sent).await;
        assert_eq!(text(pending).await, expected);
        assert_eq!(rig.in_flight(), 0);
    }
}

#[tokio::test]
async fn a_connection_that_hyper_takes_over_in_mid_reply_loses_and_repeats_nothing() {
    let long = format!("HTTP/1.1 200 OK\r\nCookie: {}\r\nContent-Length: 2\r\n\r\nok", "x".repeat(20_000));
    let (hinted, chunked) =
        (format!("HTTP/1.1 103 Early Hints\r\n\r\n{OK}"), format!("{BEGUN}2\r\nok\r\n0\r\n\r\n"));
    for sent in [OK, &long, &hinted, &chunked] {
        for cut in [1, 17, sent.len() - 1, sent.len()] {
            let mut rig = rig();
            let (server, mut wire) = rig.warm().await;
            let pending = rig.post();
            let request = wire.read_until("sent").await;
            wire.write(&sent[..cut]).await;
            tokio::time::sleep(Duration::from_millis(2)).await;
            wire.write(&sent[cut..]).await;
            assert_eq!(text(pending).await, "ok");
            assert_eq!(wire.answer("sent", rig.post()).await, request);
            assert!(server.has_no_caller());
        }
    }
}

#[tokio::test]
async fn a_reply_loses_the_headers_and_the_version_of_its_connection() {
    let mut rig = rig();
    let (_server, mut wire) = rig.warm().await;
    let pending = rig.get();
    wire.head().await;
    wire.write(
        "HTTP/1.0 200 OK\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nX-Kept: 1\r\n\r\nall",
    )
    .await;
    drop(wire);
    let reply = reply(pending).await;
    assert_eq!(reply.headers().keys().collect::<Vec<_>>(), ["x-kept"]);
    assert_eq!(reply.version(), http::Version::HTTP_11);
    assert_eq!(reply.collect().await.unwrap().to_bytes(), "all");
}

#[tokio::test]
async fn bodies_stream_both_ways_at_once_and_end_with_trailers() {
    let mut rig = rig();
    let (_server, mut wire) = rig.warm().await;
    let (upload, body) = stream();
    let pending = rig.send(Request::post("/").header("trailer", "x-sum"), body);
    wire.head().await;
    wire.write(BEGUN).await;
    let mut body = reply(pending).await.into_body();
    for word in ["one", "two"] {
        upload.send(data(word)).await.unwrap();
        let chunk = wire.read_until(&format!("{word}\r\n")).await;
        wire.write(&chunk).await;
        assert_eq!(next(&mut body).await.unwrap(), word);
    }
    upload.send(Frame::trailers(sum("up"))).await.unwrap();
    assert_eq!(wire.head().await, "0\r\nX-Sum: up\r\n\r\n");
    assert_eq!(rig.in_flight(), 1);
    wire.write("0\r\nX-Sum: down\r\n\r\n").await;
    assert_eq!(body.collect().await.unwrap().trailers(), Some(&sum("down")));
    assert_eq!(rig.in_flight(), 0);
}

#[tokio::test]
async fn a_caller_that_reads_nothing_holds_back_the_reply_and_not_its_own_upload() {
    let mut rig = rig();
    let (_server, mut wire) = rig.warm().await;
    let (upload, body) = stream();
    let pending = rig.send(Request::post("/"), body);
    wire.head().await;
    wire.write("HTTP/1.1 200 OK\r\n\r\n").await;
    let _unread = reply(pending).await;
    let (mut written, block) = (0, vec![0; 64 << 10]);
    while let Ok(length) = tokio::time::timeout(Duration::from_millis(200), wire.0.write(&block)).await {
        written += length.unwrap();
        assert!(written < 128 << 20);
    }
    upload.send(data("still")).await.unwrap();
    wire.read_until("still").await;
}

#[tokio::test]
async fn a_body_that_awaits_continue_is_read_only_when_the_server_asks() {
    let mut rig = rig();
    let (server, mut wire) = rig.warm().await;
    let expecting = || Request::put("/").header("expect", "100-continue");
    let untouchable = futures::stream::poll_fn(|_| panic!("the body was read"));
    let pending = rig.send(expecting(), StreamBody::new(untouchable).boxed_unsync());
    assert!(wire.head().await.contains("Expect: 100-continue"));
    wire.write("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n").await;
    assert_eq!(reply(pending).await.status(), 413);
    assert!(wire.is_closed().await);

    // The second server knows nothing of the header.
    for interim in ["HTTP/1.1 100 Continue\r\n\r\n", ""] {
        let (upload, body) = stream();
        let pending = rig.send(expecting(), body);
        upload.send(data("body")).await.unwrap();
        let mut wire = server.accept().await;
        wire.head().await;
        wire.write(interim).await;
        wire.answer("body", pending).await;
    }
}

#[tokio::test]
async fn a_refusal_arrives_although_the_server_hangs_up_on_the_upload() {
    let mut rig = rig();
    let (_server, mut wire) = rig.warm().await;
    let endless = futures::stream::repeat_with(|| Ok(Frame::data(Bytes::from_static(&[0; 8192]))));
    let pending = rig.send(Request::post("/"), StreamBody::new(endless).boxed_unsync());
    wire.head().await;
    wire.write("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n").await;
    drop(wire);
    assert_eq!(reply(pending).await.status(), 413);
}

#[tokio::test]
async fn a_caller_that_leaves_cancels_its_request() {
    for has_begun in [false, true] {
        let mut rig = Rig::new(Protocol::Http1, Policy { requests_per_instance: 1, ..POLICY });
        let (server, mut wire) = rig.warm().await;
        let pending = rig.get();
        wire.head().await;
        if has_begun {
            wire.write(BEGUN).await;
            drop(reply(pending).await);
        } else {
            pending.abort();
        }
        assert!(wire.is_closed().await);
        let pending = rig.get();
        server.accept().await.answer("\r\n\r\n", pending).await;
    }
}

#[tokio::test]
async fn an_upgrade_passes_the_servers_handshake_and_holds_its_slot() {
    let mut rig = rig();
    let (server, mut wire) = rig.warm().await;
    let switching =
        "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: chat\r\nX-Agreed: v2\r\n\r\nearly";
    let offer = UpgradeOffer { protocols: "chat, other".parse().unwrap() };
    let pending = rig.send(Request::get("/").extension(offer), whole(""));
    assert!(wire.head().await.contains("Connection: Upgrade\r\nUpgrade: chat, other\r\n"));
    wire.write(switching).await;
    let (mut head, mut body) = reply(pending).await.into_parts();
    assert_eq!([&head.headers["upgrade"], &head.headers["x-agreed"]], ["chat", "v2"]);
    assert_eq!(next(&mut body).await.unwrap(), "early");
    head.extensions.remove::<Uplink>().unwrap().send("up".into()).await;
    wire.read_until("up").await;
    assert!(wire.is_closed().await);
    wire.write("late").await;
    assert_eq!((next(&mut body).await.unwrap(), rig.in_flight()), ("late".into(), 1));
    drop(wire);
    assert_eq!((next(&mut body).await, rig.in_flight()), (Err(Reason::ConnectionFailed), 0));

    let pending = rig.get();
    let mut wire = server.accept().await;
    wire.head().await;
    wire.write(switching).await;
    assert_eq!(reason(pending).await, Reason::ConnectionFailed);
}
