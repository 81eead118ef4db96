//! Connections and instances that go away.

use super::*;

fn rig() -> Rig {
    Rig::new(Protocol::Http1, POLICY)
}

#[tokio::test]
async fn a_kept_connection_that_was_closed_fails_no_request() {
    let mut rig = rig();
    let (server, mut wire) = rig.warm().await;
    // Tasks run before sockets are looked at, so with no pause the runtime has not seen the close.
    for pause in [None, Some(Duration::from_millis(5))] {
        for is_streamed in [false, true] {
            drop(wire);
            futures::future::OptionFuture::from(pause.map(tokio::time::sleep)).await;
            let (upload, body) = stream();
            // More than is kept of a stream.
            upload.try_send(Frame::data("sent".repeat(20_000).into())).unwrap();
            drop(upload);
            let pending = if is_streamed { rig.send(Request::post("/"), body) } else { rig.post() };
            wire = server.accept().await;
            wire.answer(if is_streamed { "sent\r\n0\r\n\r\n" } else { "sent" }, pending).await;
        }
    }
}

#[tokio::test]
async fn nor_does_one_that_is_closed_with_the_request_unread() {
    for (rig, server, wire) in Rig::warm_either_way().await {
        let pending = rig.post();
        soon(wire.0.peek(&mut [0])).await.unwrap();
        drop(wire);
        server.accept().await.answer("sent", pending).await;
    }
}

#[tokio::test]
async fn a_request_that_was_read_is_sent_again_only_if_its_method_is_safe() {
    for (rig, server, mut wire) in Rig::warm_either_way().await {
        let pending = rig.get();
        wire.head().await;
        drop(wire);
        let mut wire = server.accept().await;
        wire.answer("\r\n\r\n", pending).await;

        let pending = rig.post();
        wire.read_until("sent").await;
        drop(wire);
        assert_eq!(reason(pending).await, Reason::ConnectionFailed);
        assert!(server.has_no_caller());
    }
}

#[tokio::test]
async fn a_request_that_never_reached_a_dying_instance_goes_to_the_next() {
    let mut rig = rig();
    let (Server { listener, signals, .. }, wire) = rig.warm().await;
    drop((listener, wire));
    let pending = rig.post();
    tokio::task::yield_now().await;
    assert_eq!(rig.in_flight(), 1);
    signals.exited.cancel();
    rig.server().await.accept().await.answer("sent", pending).await;
}

#[tokio::test]
async fn one_that_never_reached_a_restarting_container_waits_for_it() {
    let mut rig = rig();
    let (server, wire) = rig.warm().await;
    drop(wire);
    let pending = rig.post();
    let unread = server.accept().await;
    soon(unread.0.peek(&mut [0])).await.unwrap();
    server.containers.send_modify(|all| all[0].is_ready = false);
    drop(unread);
    while rig.in_flight() > 0 {
        tokio::task::yield_now().await;
    }
    server.containers.send_modify(|all| all[0].is_ready = true);
    server.accept().await.answer("sent", pending).await;
}

#[tokio::test]
async fn a_request_that_may_have_killed_an_instance_goes_to_no_other() {
    let mut rig = rig();
    let (Server { listener, signals, .. }, mut wire) = rig.warm().await;
    let pending = rig.get();
    wire.head().await;
    drop((listener, wire));
    signals.exited.cancel();
    assert_eq!(reason(pending).await, Reason::ConnectionFailed);
    assert!(rig.started.is_empty());
    let log = rig.dispatcher.log(&rig.target.name).unwrap().text(1000);
    assert!(log.contains("gave no reply") && !log.contains("cannot connect"), "{log}");
}

#[tokio::test]
async fn the_log_says_why_a_server_that_lives_gave_no_reply() {
    let mut rig = rig();
    let (server, mut wire) = rig.warm().await;
    let pending = rig.get();
    wire.head().await;
    wire.write("SSH-2.0\r\n").await;
    assert_eq!(reason(pending).await, Reason::ConnectionFailed);
    drop(server.listener);
    assert_eq!(reason(rig.get()).await, Reason::ConnectionFailed);
    let log = rig.dispatcher.log(&rig.target.name).unwrap().text(1000);
    assert!(log.contains("the container gave no reply in HTTP/1.1: invalid HTTP version"), "{log}");
    assert!(log.contains("cannot connect to port 8080 of the container: connection refused"), "{log}");
}

#[tokio::test]
async fn a_reply_that_breaks_off_does_not_look_whole() {
    let mut rig = rig();
    let (_server, mut wire) = rig.warm().await;
    let pending = rig.get();
    wire.head().await;
    wire.write(&format!("{BEGUN}4\r\nhalf\r\n")).await;
    let mut body = reply(pending).await.into_body();
    drop(wire);
    assert_eq!(
        [next(&mut body).await, next(&mut body).await],
        [Ok("half".into()), Err(Reason::ConnectionFailed)]
    );
}

#[tokio::test]
async fn a_replaced_instance_is_told_to_stop_after_its_requests_and_killed_after_its_grace() {
    let mut rig = Rig::new(Protocol::Http1, Policy { stop_grace: Duration::from_millis(20), ..POLICY });
    let (old, mut wire) = rig.warm().await;
    let pending = rig.get();
    wire.head().await;
    rig.publish("second");
    let _new = rig.warm().await;
    assert!(!old.signals.terminated.is_cancelled());
    wire.write(OK).await;
    assert_eq!(text(pending).await, "ok");
    soon(old.signals.terminated.cancelled()).await;
    assert!(wire.is_closed().await);
    soon(old.signals.exited.cancelled()).await;
}
