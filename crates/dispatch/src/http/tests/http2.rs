use h2::RecvStream;
use h2::server::SendResponse;

use super::*;

type Streams = mpsc::UnboundedReceiver<(Request<RecvStream>, SendResponse<Bytes>)>;

/// The connection goes when the task is aborted.
async fn accept(server: &Server) -> (Streams, JoinHandle<()>) {
    let mut connection = h2::server::handshake(server.accept().await.0).await.unwrap();
    let (sender, streams) = mpsc::unbounded_channel();
    let task = tokio::spawn(async move {
        while let Some(Ok(stream)) = connection.accept().await {
            _ = sender.send(stream);
        }
    });
    (streams, task)
}

async fn answer(streams: &mut Streams, pending: Pending) -> Bytes {
    let (request, mut respond) = soon(streams.recv()).await.unwrap();
    let sent = soon(request.into_body().data()).await.map(Result::unwrap).unwrap_or_default();
    respond.send_response(Response::new(()), false).unwrap().send_data("ok".into(), true).unwrap();
    assert_eq!(text(pending).await, "ok");
    sent
}

#[tokio::test]
async fn requests_share_a_connection_and_stream_with_trailers() {
    let mut rig = Rig::new(Protocol::H2c, POLICY);
    let (upload, body) = stream();
    let pending = rig.send(Request::post("/a?b").header("host", "name:1"), body);
    let server = rig.server().await;
    let (mut streams, _task) = accept(&server).await;
    let (mut request, mut respond) = soon(streams.recv()).await.unwrap();
    assert_eq!(request.uri(), "http://name:1/a?b");
    let mut download = respond.send_response(Response::new(()), false).unwrap();
    let mut body = reply(pending).await.into_body();
    answer(&mut streams, rig.get()).await;

    upload.send(data("up")).await.unwrap();
    download.send_data(soon(request.body_mut().data()).await.unwrap().unwrap(), false).unwrap();
    assert_eq!(next(&mut body).await.unwrap(), "up");
    upload.send(Frame::trailers(sum("up"))).await.unwrap();
    download.send_trailers(soon(request.body_mut().trailers()).await.unwrap().unwrap()).unwrap();
    assert_eq!(body.collect().await.unwrap().trailers(), Some(&sum("up")));
    assert_eq!(rig.in_flight(), 0);
}

#[tokio::test]
async fn a_caller_that_leaves_resets_its_stream() {
    let mut rig = Rig::new(Protocol::H2c, POLICY);
    let (_upload, body) = stream();
    let pending = rig.send(Request::post("/"), body);
    let (mut streams, _task) = accept(&rig.server().await).await;
    let (_request, mut respond) = soon(streams.recv()).await.unwrap();
    let mut download = respond.send_response(Response::new(()), false).unwrap();
    drop(reply(pending).await);
    assert_eq!(soon(std::future::poll_fn(|cx| download.poll_reset(cx))).await.unwrap(), h2::Reason::CANCEL);
}

#[tokio::test]
async fn a_refused_stream_is_sent_again_from_its_start_and_a_failed_one_is_not() {
    let mut rig = Rig::new(Protocol::H2c, POLICY);
    let (upload, body) = stream();
    let pending = rig.send(Request::post("/"), body);
    upload.send(data("sent")).await.unwrap();
    let server = rig.server().await;
    let (mut streams, _task) = accept(&server).await;
    let (mut request, mut respond) = soon(streams.recv()).await.unwrap();
    soon(request.body_mut().data()).await;
    respond.send_reset(h2::Reason::REFUSED_STREAM);
    let (mut streams, _task) = accept(&server).await;
    assert_eq!(answer(&mut streams, pending).await, "sent");

    let pending = rig.get();
    soon(streams.recv()).await.unwrap().1.send_reset(h2::Reason::INTERNAL_ERROR);
    assert_eq!(reason(pending).await, Reason::ConnectionFailed);
}

#[tokio::test]
async fn a_connection_that_was_closed_fails_no_request() {
    let mut rig = Rig::new(Protocol::H2c, POLICY);
    let mut pending = rig.post();
    let server = rig.server().await;
    for _ in 0..3 {
        let (mut streams, task) = accept(&server).await;
        assert_eq!(answer(&mut streams, pending).await, "sent");
        task.abort();
        _ = task.await;
        pending = rig.post();
    }
}

#[tokio::test]
async fn more_requests_than_a_connection_carries_get_another() {
    let mut rig = Rig::new(Protocol::H2c, POLICY);
    let _pending: Vec<_> = (0..150).map(|_| rig.get()).collect();
    let (server, mut held) = (rig.server().await, Vec::new());
    for count in [100, 50] {
        let (mut streams, _task) = accept(&server).await;
        for _ in 0..count {
            held.push(soon(streams.recv()).await.unwrap());
        }
    }
    assert!(server.has_no_caller());
}

#[tokio::test]
async fn a_request_that_goaway_disowns_gets_a_new_connection() {
    const SETTINGS: &str = "\0\0\0\x04\0\0\0\0\0";
    // The last stream is 0, and there is no error.
    const GOAWAY: &str = "\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\0";
    let mut rig = Rig::new(Protocol::H2c, POLICY);
    let pending = rig.post();
    let server = rig.server().await;
    let mut leaving = server.accept().await;
    leaving.write(SETTINGS).await;
    leaving.read_until("sent").await;
    leaving.write(GOAWAY).await;
    let (mut streams, _task) = accept(&server).await;
    assert_eq!(answer(&mut streams, pending).await, "sent");
    assert_eq!(answer(&mut streams, rig.post()).await, "sent");
}
