//! Requests that crowd an agent share a connection, and fare as those that do not.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hyper::ext::ReasonPhrase;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::task::AbortOnDropHandle;

use super::*;

const CROWD: usize = 3;

/// A chain in which so many requests hang that every further one takes the trunk.
struct Crowded {
    front: Front,
    agent: Agent,
    app: App,
    /// Of the wire between gateway and agent.
    connections: Arc<AtomicUsize>,
    cut_trunks: CancellationToken,
    crowd: Vec<AbortOnDropHandle<Response<Incoming>>>,
}

impl Crowded {
    async fn new(passes_trunks: bool) -> Self {
        let app = App::start().await;
        let agent = Agent::beside(&app, Protocol::Http1, POLICY).await;
        let ((wire, address), connections) = (bind().await, Arc::<AtomicUsize>::default());
        let (count, cut_trunks, to) = (connections.clone(), CancellationToken::new(), agent.address);
        let cut = cut_trunks.clone();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = wire.accept().await {
                count.fetch_add(1, Relaxed);
                let mut first = [1];
                near.peek(&mut first).await.unwrap();
                if first == [0] && !passes_trunks {
                    near.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
                    continue;
                }
                let cut = if first == [0] { cut.clone() } else { CancellationToken::new() };
                tokio::spawn(cut.run_until_cancelled_owned(async move {
                    tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(to).await?).await
                }));
            }
        });
        let front = Front::new(vec![relayed(address, Protocol::Http1, Hop::Agent)], POLICY).await;
        let mut chain = Self { front, agent, app, connections, cut_trunks, crowd: Vec::new() };
        for _ in 0..CROWD {
            let hanging = chain.hang(Request::get("/shop/hang")).await;
            chain.crowd.push(hanging);
        }
        chain
    }

    /// Returns once the container has the request.
    async fn hang(&self, request: request::Builder) -> AbortOnDropHandle<Response<Incoming>> {
        let before = self.app.count();
        let task = tokio::spawn(send(self.front.address, Protocol::Http1, request, whole("")));
        until(|| self.app.count() > before).await;
        AbortOnDropHandle::new(task)
    }

    async fn echo(&self, text: String) {
        let reply = send(self.front.address, Protocol::Http1, Request::post("/shop"), whole(text.clone()));
        assert_eq!(bytes(reply.await).await, text);
    }

    async fn await_in_flight(&self, count: usize) {
        for node in [&self.front.node, &self.agent.node] {
            until(|| node.dispatcher.observe(&name()).unwrap().in_flight as usize == count).await;
        }
    }

    fn further_connections(&self) -> usize {
        self.connections.load(Relaxed) - CROWD
    }
}

#[tokio::test]
async fn each_of_many_callers_gets_its_own_reply_over_one_connection() {
    let chain = Crowded::new(true).await;
    chain.agent.refusals.lock().extend([Refusal::Full, Refusal::Elsewhere]);
    for round in 0..8 {
        futures::future::join_all((0..50).map(|it| chain.echo(format!("{round} {it}")))).await;
    }
    assert_eq!((chain.further_connections(), chain.app.count()), (1, CROWD + 400));
}

#[tokio::test]
async fn a_container_and_its_log_cannot_tell_the_difference() {
    let (chain, alone) = (Crowded::new(true).await, Chain::new(false, Protocol::Http1, POLICY).await);
    for (protocol, version) in PROTOCOLS.into_iter().zip(["HTTP/1.1", "HTTP/2.0"]) {
        let seen = async |front: &Front, app: &App| {
            let request = Request::put("/shop//a?b")
                .header("id", "given")
                .header("x-hearth-relay", "forged")
                .header("x-hearth-relay-caller", "192.0.2.1:1")
                .header("x-hearth-relay-notes", "age=99999999,http/1.0");
            assert_eq!(bytes(send(front.address, protocol, request, whole("sent")).await).await, "sent");
            let head = app.seen.lock().pop().unwrap();
            (head.method, head.uri, head.version, head.headers)
        };
        assert_eq!(seen(&chain.front, &chain.app).await, seen(&alone.front, &alone.app).await);
        until(|| chain.agent.node.log().contains(&format!(" {version} 200"))).await;
    }
    assert!(!chain.agent.node.log().contains("192.0.2.1"));
    assert_eq!(chain.further_connections(), 1);
}

#[tokio::test]
async fn any_reply_passes_and_one_that_nobody_reads_holds_up_no_other() {
    let chain = Crowded::new(true).await;
    let unread = futures::future::join_all((0..4).map(|_| chain.front.get("/shop/large"))).await;
    let head = send(chain.front.address, Protocol::Http1, Request::head("/shop/large"), whole("")).await;
    assert_eq!(head.headers()["content-length"], large().len().to_string());
    let request = Request::get("/shop/trailers").header("te", "trailers");
    let reply = send(chain.front.address, Protocol::Http1, request, whole("")).await;
    assert_eq!(soon(reply.collect()).await.unwrap().trailers().unwrap()["x-sum"], "7");
    assert_eq!(bytes(chain.front.get("/shop/forge").await).await, "its own");
    assert_eq!(json(chain.front.get("/shop/drop").await).await["reason"], "connection_failed");
    for reply in unread {
        assert_eq!(reply.extensions().get(), Some(&ReasonPhrase::from_static(b"Plenty")));
        assert!(bytes(reply).await == large());
    }
    chain.await_in_flight(CROWD).await;
    assert_eq!(chain.further_connections(), 1);
}

#[tokio::test]
async fn a_caller_that_leaves_frees_its_slot_in_the_agent() {
    let chain = Crowded::new(true).await;
    let before_reply = chain.hang(Request::get("/shop/hang")).await;
    let mut within_reply = chain.front.get("/shop/stall").await;
    assert_eq!(soon(within_reply.frame()).await.unwrap().unwrap().into_data().unwrap(), "begun");
    chain.await_in_flight(CROWD + 2).await;
    drop((before_reply, within_reply));
    chain.await_in_flight(CROWD).await;
    chain.echo("next".into()).await;
    assert_eq!(chain.further_connections(), 1);
}

#[tokio::test]
async fn when_a_trunk_is_lost_only_a_request_that_is_safe_runs_again() {
    let chain = Crowded::new(true).await;
    let _safe = chain.hang(Request::get("/shop/hang")).await;
    let unsafe_one = chain.hang(Request::post("/shop/hang")).await;
    let begun = chain.front.get("/shop/stall").await;
    chain.cut_trunks.cancel();
    assert_eq!(json(soon(unsafe_one).await.unwrap()).await["reason"], "connection_failed");
    assert!(soon(begun.collect()).await.is_err());
    until(|| chain.app.count() == CROWD + 4).await;
    assert_eq!(chain.app.seen.lock().last().unwrap().method, "GET");
    chain.await_in_flight(CROWD + 1).await;
}

#[tokio::test]
async fn a_proxy_that_passes_only_http_is_asked_once_and_fails_no_request() {
    let chain = Crowded::new(false).await;
    for text in ["one", "two", "three"] {
        chain.echo(text.into()).await;
    }
    assert_eq!(chain.further_connections(), 2);
}

#[tokio::test]
async fn a_drain_waits_for_a_reply_on_a_trunk() {
    let mut chain = Crowded::new(true).await;
    let held = chain.front.get("/shop/stall").await;
    chain.crowd.clear();
    let listener = chain.agent.listener.clone();
    let drain = tokio::spawn(async move { listener.drain().await });
    while TcpStream::connect(chain.agent.address).await.is_ok() {
        tokio::task::yield_now().await;
    }
    chain.await_in_flight(1).await;
    assert!(!drain.is_finished());
    drop(held);
    soon(drain).await.unwrap();
}

#[tokio::test]
async fn a_trunk_without_the_key_is_closed() {
    let chain = Chain::new(false, Protocol::Http1, POLICY).await;
    for (key, is_opened) in [(KEY, true), ("not-key", false)] {
        let pass = format!("{key} {} revisions team shop", version());
        let mut stream = TcpStream::connect(chain.agent.address).await.unwrap();
        let opening = [&[0; 5][..], &(pass.len() as u32).to_be_bytes(), pass.as_bytes()].concat();
        stream.write_all(&opening).await.unwrap();
        assert_eq!(soon(stream.read(&mut [0; 9])).await.unwrap() > 0, is_opened);
    }
}
