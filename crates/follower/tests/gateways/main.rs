mod stage;

use std::time::Duration;

use hearth_model::{Failure, ObjectRef, Policy, Reason};
use hearth_wire::Token;
use hearth_wire::claim::Answer;
use hearth_wire::gateway::{FromGateway, Obstacle, Supply, ToGateway, Usage};
use stage::{POLICY, Stage, publish, serving, target, version};

const BRIEF: Policy = Policy { idle_timeout: Duration::from_millis(500), ..POLICY };
const LOADED: Answer = Answer::Loaded { serial: true };

fn pool() -> (Supply, Usage) {
    let pool = ObjectRef::new("deployments", "default", "pool");
    (Supply::Pool { pool: pool.clone(), grant: Token::new("grant") }, Usage::Spare { pool })
}

#[tokio::test]
async fn a_cold_request_at_either_gateway_has_the_owner_ask_for_a_pod_and_name_it_when_idle() {
    let stage = Stage::new().await;
    let (pod, [mut owner, guest]) =
        (stage.pod("p").await, stage.pair(publish(BRIEF, Supply::Deployment)).await);
    let reply = guest.request();
    assert_eq!(owner.next_want().await, (1, vec![]));
    owner.send(pod.offer(serving())).await;
    assert_eq!(reply.await.unwrap(), "p");
    assert_eq!(owner.next_want().await, (0, vec![pod.name]));
}

#[tokio::test]
async fn a_relayed_request_is_timed_where_it_arrived_and_waits_where_the_queue_is() {
    let stage = Stage::new().await;
    let (pod, [mut owner, mut guest]) =
        (stage.pod("p").await, stage.pair(publish(BRIEF, Supply::Deployment)).await);
    let reply = guest.request();
    assert_eq!(owner.next_want().await, (1, vec![]));
    owner.send(pod.offer(serving())).await;
    assert_eq!(reply.await.unwrap(), "p");
    let counts = |message| {
        let FromGateway::Report(report) = message else { return None };
        let counts =
            report.measures.map(|it| [it.latency, it.queue_wait, it.cold_start].map(|it| it.count()));
        counts.filter(|[ended, waits, _]| ended + waits > 0)
    };
    assert_eq!(guest.hear(counts).await, [1, 0, 0]);
    assert_eq!(owner.hear(counts).await, [0, 1, 1]);
}

#[tokio::test]
async fn an_obstacle_fails_a_start_but_the_pod_that_comes_after_all_is_used() {
    let stage = Stage::new().await;
    let (pod, [mut owner, guest]) =
        (stage.pod("p").await, stage.pair(publish(BRIEF, Supply::Deployment)).await);
    let reply = guest.request();
    assert_eq!(owner.next_want().await, (1, vec![]));
    let obstacle = Some(Obstacle::Failed(Failure::new(Reason::RuntimeUnavailable, "no node has room")));
    owner.send(ToGateway::Obstacle { version: version(), obstacle }).await;
    assert!(reply.await.unwrap().contains("runtime_unavailable"));
    owner.send(pod.offer(serving())).await;
    assert_eq!(owner.next_want().await, (0, vec![pod.name]));
}

#[tokio::test]
async fn of_two_gateways_that_race_for_a_spare_pod_the_loser_takes_the_next() {
    let (stage, (supply, spare)) = (Stage::new().await, pool());
    let (first, second) = (stage.pod("first").await, stage.pod("second").await);
    // Neither has heard of the other, so each takes itself for the owner.
    let mut rivals = [stage.gateway("a").await, stage.gateway("b").await];
    for rival in &mut rivals {
        rival.tell(publish(POLICY, supply.clone()).into_iter().chain([first.offer(spare.clone())])).await;
    }
    let (won, mut winner) = (rivals[0].request(), first.claimed().await);
    let (lost, mut loser) = (rivals[1].request(), first.claimed().await);
    loser.send(&Answer::Taken).await.unwrap();
    winner.send(&LOADED).await.unwrap();
    assert_eq!(won.await.unwrap(), "first");
    rivals[1].send(second.offer(spare)).await;
    second.claimed().await.send(&LOADED).await.unwrap();
    assert_eq!(lost.await.unwrap(), "second");
}

#[tokio::test]
async fn the_pod_of_a_gateway_that_died_in_its_claim_is_adopted_and_released() {
    let (stage, (supply, spare)) = (Stage::new().await, pool());
    let pod = stage.pod("p").await;
    let [owner, mut heir] = stage.pair([publish(BRIEF, supply), vec![pod.offer(spare)]].concat()).await;
    let reply = owner.request();
    let _claim = pod.claimed().await;
    reply.abort();
    drop(owner);
    heir.tell([ToGateway::Peers(vec![heir.peer.clone()]), pod.offer(serving())]).await;
    let released = heir.hear(|it| if let FromGateway::Release(pod) = it { Some(pod) } else { None });
    assert_eq!(released.await, pod.name);
}

#[tokio::test]
async fn without_the_controller_requests_outlive_a_pod_and_the_owner() {
    let stage = Stage::new().await;
    let (dying, lasting) = (stage.pod("dying").await, stage.pod("lasting").await);
    let offers = vec![dying.offer(serving()), lasting.offer(serving())];
    let [mut owner, mut guest] = stage.pair([publish(POLICY, Supply::Autoscaler), offers].concat()).await;
    assert_ne!(guest.request().await.unwrap(), guest.request().await.unwrap());
    (owner.line, guest.line) = (None, None);
    drop(dying);
    for _ in 0..2 {
        assert_eq!(guest.request().await.unwrap(), "lasting");
    }
    drop(owner);
    for _ in 0..2 {
        assert_eq!(guest.request().await.unwrap(), "lasting");
    }
}

#[tokio::test]
async fn a_new_controller_that_knows_of_no_pod_yet_costs_none() {
    let stage = Stage::new().await;
    let (pod, mut gateway) = (stage.pod("p").await, stage.gateway("a").await);
    gateway.tell([publish(POLICY, Supply::Deployment), vec![pod.offer(serving())]].concat()).await;
    gateway.line = None;
    gateway.line = Some(stage.answer().await.0);
    for message in publish(POLICY, Supply::Deployment).into_iter().chain([ToGateway::Mark(2)]) {
        gateway.send(message).await;
    }
    assert_eq!(gateway.next_want().await, (1, vec![]));
    assert_eq!(gateway.request().await.unwrap(), "p");
}

#[tokio::test]
async fn a_request_that_waits_at_an_owner_that_leaves_moves_to_the_next_unprompted() {
    let stage = Stage::new().await;
    let (pod, [mut owner, mut heir]) =
        (stage.pod("p").await, stage.pair(publish(POLICY, Supply::Deployment)).await);
    let reply = heir.request();
    assert_eq!(owner.next_want().await, (1, vec![]));
    let leaver = owner.follower.clone();
    let left = tokio::spawn(async move { leaver.leave().await });
    assert_eq!(heir.next_want().await, (1, vec![]));
    heir.send(pod.offer(serving())).await;
    assert_eq!([reply.await.unwrap(), owner.request().await.unwrap()], ["p", "p"]);
    left.await.unwrap();
}

#[tokio::test]
async fn with_no_limit_a_guest_sends_straight_to_the_pods_and_tells_the_owner() {
    let stage = Stage::new().await;
    let (pod, unlimited) = (stage.pod("p").await, Policy { requests_per_instance: u32::MAX, ..POLICY });
    let [owner, mut guest] = stage.pair(publish(unlimited, Supply::Deployment)).await;
    guest.tell([pod.offer(serving())]).await;
    assert_eq!(guest.request().await.unwrap(), "p");
    let load = guest.hear(|message| match message {
        FromGateway::Load { to, target, load } => Some((to, target, load.requests)),
        _ => None,
    });
    assert_eq!(load.await, (owner.peer.name, target(), 1));
}
