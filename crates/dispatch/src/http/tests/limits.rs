//! Each test sets one limit short. Which limit passes when is tested without a clock, in `deadline`.

use super::*;

const SHORT: Duration = Duration::from_millis(300);
const LIMITS: RequestLimits = RequestLimits { total: LONG, reply_start: None, idle: None };

fn limited(limits: RequestLimits) -> Policy {
    Policy { request_limits: Some(limits), requests_per_instance: 1, ..POLICY }
}

#[tokio::test]
async fn each_limit_ends_a_request_whether_it_is_served_or_still_waits() {
    for (limits, expected) in [
        (RequestLimits { total: SHORT, ..LIMITS }, Reason::RequestTimeout),
        (RequestLimits { reply_start: Some(SHORT), ..LIMITS }, Reason::ResponseStartTimeout),
        (RequestLimits { idle: Some(SHORT), ..LIMITS }, Reason::IdleTimeout),
    ] {
        let mut rig = Rig::new(Protocol::Http1, limited(limits));
        let served = rig.get();
        let server = rig.server().await;
        assert_eq!(reason(served).await, expected);
        server.containers.send_modify(|all| all[0].is_ready = false);
        assert_eq!((reason(rig.get()).await, rig.in_flight()), (expected, 0));
    }
}

#[tokio::test]
async fn a_caller_that_reads_nothing_loses_its_slot_at_the_limit() {
    let streaming = Some(Streaming { idle_timeout: SHORT, max_duration: None });
    for (policy, expected) in [
        (limited(RequestLimits { total: SHORT, ..LIMITS }), Reason::RequestTimeout),
        (Policy { request_timeout: SHORT, ..POLICY }, Reason::FunctionTimeout),
        (Policy { streaming, ..POLICY }, Reason::FunctionTimeout),
    ] {
        let mut rig = Rig::new(Protocol::Http1, policy);
        let pending = rig.get();
        let server = rig.server().await;
        let mut wire = server.accept().await;
        wire.head().await;
        wire.write(&format!("{BEGUN}{}", "1\r\nx\r\n".repeat(10))).await;
        let unread = reply(pending).await;
        assert!(wire.is_closed().await);
        assert_eq!(rig.in_flight(), 0);
        assert_eq!(unread.collect().await.err().unwrap().reason, expected);
    }
}

#[tokio::test]
async fn a_full_queue_refuses_one_more_and_keeps_the_rest() {
    let mut rig = Rig::new(Protocol::Http1, Policy { queue_timeout: LONG, ..limited(LIMITS) });
    let served = rig.get();
    let server = rig.server().await;
    let mut wire = server.accept().await;
    let mut waiting = Vec::from_iter((0..10_000).map(|_| rig.get()));
    soon(async {
        while rig.dispatcher.observe(&rig.target.name).unwrap().waiting < 10_000 {
            tokio::task::yield_now().await;
        }
    })
    .await;
    assert_eq!(reason(rig.get()).await, Reason::CapacityExceeded);
    wire.answer("\r\n\r\n", served).await;
    wire.answer("\r\n\r\n", waiting.remove(0)).await;
}
