//! A failure is worded as on one machine, logged by the agent, and counted by the gateway next to it.

use super::*;

const SHORT: Duration = Duration::from_millis(300);

#[tokio::test]
async fn a_failure_reaches_the_first_gateway_with_its_detail() {
    for chain in Chain::all(POLICY).await {
        let reply = chain.front.get("/shop/drop").await;
        assert_eq!(reply.status(), 502);
        let failure = json(reply).await;
        assert_eq!(failure["reason"], "connection_failed");
        assert!(failure["detail"].as_str().unwrap().starts_with("the container gave no reply"), "{failure}");
        let incidents: Vec<_> = chain.gateways().flat_map(Node::incidents).collect();
        assert_eq!(incidents, [Reason::ConnectionFailed]);
        assert!(chain.gateways().all(|node| node.log().is_empty()));
        let head = send(chain.front.address, Protocol::Http1, Request::head("/shop/drop"), whole("")).await;
        assert_eq!(head.headers()["x-hearth-reason"], "connection_failed");
    }
}

#[tokio::test]
async fn a_timeout_is_told_once_before_a_reply_and_within_one() {
    let limits = Some(RequestLimits { total: SHORT, reply_start: None, idle: None });
    for (policy, reason) in [
        (Policy { request_timeout: SHORT, ..POLICY }, "function_timeout"),
        (Policy { request_limits: limits, ..POLICY }, "request_timeout"),
    ] {
        let check = async |chain: Chain| {
            let (late, stalled) = tokio::join!(chain.front.get("/shop/hang"), chain.front.get("/shop/stall"));
            assert_eq!(late.status(), 504);
            assert_eq!(json(late).await["reason"], reason);
            assert_eq!(bytes(stalled).await, "begun(late)");
            assert_eq!(chain.agent.node.log().matches("did not finish").count(), 2);
            assert!(chain.gateways().all(|node| node.log().is_empty()));
        };
        futures::future::join_all(Chain::all(policy).await.into_iter().map(check)).await;
    }
}

#[tokio::test]
async fn a_limit_that_counts_from_arrival_is_not_begun_again_by_a_hop() {
    let limits = Some(RequestLimits { total: LONG, reply_start: None, idle: None });
    let chain = Chain::new(false, Protocol::Http1, Policy { request_limits: limits, ..POLICY }).await;
    let request = Request::get("/hang")
        .header("x-hearth-relay", format!("{KEY} {} revisions team shop", version()))
        .header("x-hearth-relay-notes", format!("age={}", LONG.as_millis()));
    let reply = send(chain.agent.address, Protocol::Http1, request, whole("")).await;
    assert!(reply.headers()["x-hearth-relay"].to_str().unwrap().contains("request_timeout"));
}

#[tokio::test]
async fn a_request_ends_with_its_pod_though_no_connection_closes() {
    let chain = Chain::new(false, Protocol::Http1, POLICY).await;
    let vanish = async {
        until(|| chain.app.count() == 1).await;
        chain.front.node.end.0.cancel();
    };
    let (reply, ()) = tokio::join!(chain.front.get("/shop/hang"), vanish);
    assert_eq!(json(reply).await["detail"], "its node has gone");
}
