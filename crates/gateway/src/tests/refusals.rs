//! A request that is refused queues again, and runs once.

use tokio::net::TcpSocket;

use super::*;

fn in_parts(content: &Bytes) -> Body {
    let parts: Vec<_> = content.chunks(10_000).map(|part| Ok(Frame::data(content.slice_ref(part)))).collect();
    StreamBody::new(futures::stream::iter(parts)).boxed_unsync()
}

#[tokio::test]
async fn any_body_is_intact_after_refusals_at_each_hop() {
    let (small, large) = (Bytes::from("small"), large());
    for chain in Chain::all(POLICY).await {
        for (content, body) in
            [(&small, whole(small.clone())), (&large, whole(large.clone())), (&large, in_parts(&large))]
        {
            let doors = || chain.owner.iter().chain([&chain.agent]).map(|it| &it.refusals);
            doors()
                .for_each(|door| door.lock().extend([Refusal::Full, Refusal::Draining, Refusal::Elsewhere]));
            let reply = send(chain.front.address, Protocol::Http1, Request::put("/shop"), body).await;
            assert!(bytes(reply).await == content);
            assert!(doors().all(|door| door.lock().is_empty()));
        }
        assert_eq!(chain.app.count(), 3);
        assert!(chain.gateways().all(|node| node.incidents().is_empty()));
    }
}

#[tokio::test]
async fn a_request_passes_by_a_closed_port_and_a_wrong_key_and_a_wrong_version() {
    for protocol in PROTOCOLS {
        let (app, told) = (App::start().await, Arc::<Mutex<Vec<Refusal>>>::default());
        let agent = Agent::beside(&app, protocol, POLICY).await;
        // Bound, so that no other test gets its port.
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let server = |address, key, version| {
            let (told, (ready, containers)) = (told.clone(), watch::channel(Vec::new()));
            let relay = Relay::new(Hop::Agent, key, &name(), version).on_refusal(move |refusal| {
                told.lock().push(refusal);
                ready.send_replace(vec![ContainerState { name: "it".into(), is_ready: false, restarts: 0 }]);
            });
            HttpServer::relayed(address, protocol, containers, relay)
        };
        // The instance that started last is tried first.
        let servers = vec![
            server(agent.address, KEY, version()),
            server(agent.address, KEY, Digest::of(b"second")),
            server(agent.address, "not-key", version()),
            server(closed.local_addr().unwrap(), KEY, version()),
        ];
        let (front, large) = (Front::new(servers, POLICY).await, large());
        let reply = send(front.address, protocol, Request::post("/shop"), in_parts(&large)).await;
        assert!(bytes(reply).await == large);
        assert_eq!(*told.lock(), [Refusal::Unreachable, Refusal::Draining, Refusal::Elsewhere]);
        assert_eq!(app.count(), 1);
    }
}

#[tokio::test]
async fn a_caller_without_the_key_reaches_nothing() {
    let chain = Chain::new(false, Protocol::Http1, POLICY).await;
    let reply = send(chain.agent.address, Protocol::Http1, Request::get("/"), whole("")).await;
    assert_eq!((reply.status().as_u16(), chain.app.count()), (421, 0));
}

#[tokio::test]
async fn an_agent_that_stays_full_is_asked_only_now_and_then_until_the_queue_s_time_is_up() {
    let app = App::start().await;
    let agent = Agent::beside(&app, Protocol::Http1, Policy { requests_per_instance: 1, ..POLICY }).await;
    let (mut server, told) =
        (relayed(agent.address, Protocol::Http1, Hop::Agent), Arc::new(Mutex::new(Vec::new())));
    let tally = told.clone();
    server.relay = server.relay.map(|relay| relay.on_refusal(move |refusal| tally.lock().push(refusal)));
    let front =
        Front::new(vec![server], Policy { queue_timeout: Duration::from_millis(500), ..POLICY }).await;
    let _holding = front.get("/shop/stall").await;

    let failure = json(front.get("/shop").await).await;
    assert_eq!(failure["detail"], "no instance took a request in time: pod has no room");
    let told = told.lock();
    assert!(told.len() <= 12 && told.iter().all(|it| *it == Refusal::Full), "{told:?}");
    assert_eq!((app.count(), agent.served.lock().len(), agent.node.log()), (1, 0, String::new()));
}

#[tokio::test]
async fn an_agent_that_drains_finishes_its_stream_and_fails_no_request() {
    for protocol in PROTOCOLS {
        let app = App::start().await;
        let (staying, going) =
            (Agent::beside(&app, protocol, POLICY).await, Agent::beside(&app, protocol, POLICY).await);
        let servers = [&staying, &going].map(|agent| relayed(agent.address, protocol, Hop::Agent));
        let front = Front::new(servers.into(), POLICY).await;
        let (sender, body) = stream();
        let held = send(front.address, protocol, Request::post("/shop/mirror"), body).await;
        let drain = tokio::spawn({
            let listener = going.listener.clone();
            async move { listener.drain().await }
        });
        let post = async || {
            let reply = send(front.address, Protocol::Http1, Request::post("/shop"), whole("sent")).await;
            assert_eq!(bytes(reply).await, "sent");
        };
        while TcpStream::connect(going.address).await.is_ok() {
            tokio::join!(post(), post(), post());
        }
        tokio::join!(post(), post(), post());
        assert!(!drain.is_finished());
        sender.send(Frame::data("last".into())).await.unwrap();
        drop(sender);
        assert_eq!(bytes(held).await, "last");
        soon(drain).await.unwrap();
        assert_eq!(*going.served.lock(), [200]);
    }
}
