//! A gateway's own listeners on a cluster.

use super::*;

#[tokio::test]
async fn pods_reach_private_routes_by_every_form_of_their_names_until_the_gateway_drains() {
    let Chain { front, .. } = &Chain::new(false, Protocol::Http1, POLICY).await;
    let private = |host: &str| Route { visibility: Visibility::Private, host: Some(host.into()), ..route() };
    front.routes.set_routes(&name(), ["shop.team", "shop.team.svc.cluster.local"].map(private).into());
    let (listener, address) = bind().await;
    tokio::spawn(front.gateway.clone().serve_pods(listener, |ip| ip.is_loopback().then(|| "team".into())));
    for (host, status) in
        [("shop", 200), ("shop.team:80", 200), ("shop.team.svc.cluster.local.", 200), ("shop.other", 404)]
    {
        let reply =
            send(address, Protocol::Http1, Request::get("/shop").header("host", host), whole("")).await;
        assert_eq!(reply.status(), status, "{host}");
    }
    let _idle = TcpStream::connect(address).await.unwrap();
    soon(front.gateway.drain()).await;
}

#[tokio::test]
async fn a_gateway_that_winds_down_serves_and_then_ends_each_connection() {
    let Chain { front, .. } = &Chain::new(false, Protocol::Http1, POLICY).await;
    front.gateway.wind_down();
    let reply = front.get("/shop").await;
    assert_eq!((reply.status().as_u16(), reply.headers()["connection"].as_bytes()), (200, &b"close"[..]));

    let io = TokioIo::new(TcpStream::connect(front.address).await.unwrap());
    let (mut sender, connection) = http2::handshake(TokioExecutor::new(), io).await.unwrap();
    tokio::spawn(connection);
    let reply = sender.send_request(Request::get("http://shop.example/shop").body(whole("")).unwrap());
    assert_eq!(soon(reply).await.unwrap().status(), 200);
    until(|| sender.is_closed()).await;
}

#[tokio::test]
async fn a_lull_begins_anew_with_each_connection() {
    const LENGTH: Duration = Duration::from_millis(200);
    let Chain { front, .. } = &Chain::new(false, Protocol::Http1, POLICY).await;
    let mut lull = std::pin::pin!(front.gateway.lull(LENGTH));
    // Each poll is at most one of its looks, of which it needs ten.
    for _ in 0..15 {
        assert!(futures::poll!(&mut lull).is_pending());
        assert_eq!(front.get("/shop").await.status(), 200);
        tokio::time::sleep(LENGTH / 10).await;
    }
    soon(lull).await;
}

#[tokio::test]
async fn a_routes_own_port_leads_to_nothing_else_and_closes_with_it() {
    let Chain { front, .. } = &Chain::new(false, Protocol::Http1, POLICY).await;
    let (opened, mut addresses) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(front.gateway.clone().serve_ports(move |port| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        opened.send((port, listener.local_addr()?)).unwrap();
        TcpListener::from_std(listener)
    }));
    let private = Route { visibility: Visibility::Private, ..route() };
    let path = PathMatch::Prefix(PathTemplate::parse("/own").unwrap());
    let own = Route { host: Some(hearth_model::host_of_port(7)), path, ..private.clone() };
    front.routes.set_routes(&name(), vec![route(), private, own]);
    let (port, address) = soon(addresses.recv()).await.unwrap();
    assert_eq!(port, 7);
    for (path, status) in [("/own", 200), ("/shop", 404)] {
        assert_eq!(send(address, Protocol::Http1, Request::get(path), whole("")).await.status(), status);
    }
    front.routes.set_routes(&name(), vec![route()]);
    until(|| std::net::TcpStream::connect(address).is_err()).await;
}
