//! Kafka, through librdkafka. Its calls block, and so does dropping a client, so a [`member`] of the
//! group lives on a thread of its own. That feeds a [`lane`] for each partition, which is a task.

mod complaints;
mod lane;
mod lookout;
mod member;
mod positions;
mod prefetch;
mod publisher;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Broker, Reader, SaslMechanism, Subscription};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::lane::Lane;
use self::publisher::KafkaPublisher;
use crate::intake::Intake;

/// For the last commit, and to leave the group. A broker that is away is not waited for.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

/// What to read, and as whom.
#[derive(Clone)]
struct Plan {
    broker: Broker,
    mechanism: SaslMechanism,
    client_name: String,
    topic: String,
    group: String,
    /// Where a partition with no committed offset starts, if not at the earliest.
    since: Option<Timestamp>,
}

/// From the member's thread. The channel closes when that has ended.
enum News {
    Assigned(Lane),
    Connected,
    Interrupted(String),
    Failed(String),
}

pub async fn consume(subscription: &Subscription, intake: &Intake) -> Result<(), String> {
    let Reader::Kafka { group, starts_at_earliest, mechanism } = &subscription.reader else {
        return Err(format!("a Kafka client cannot read from {}", subscription.reader.broker_name()));
    };
    let plan = Plan {
        broker: subscription.broker.clone(),
        mechanism: *mechanism,
        client_name: intake.client_name().to_owned(),
        topic: subscription.topic.clone(),
        group: group.clone(),
        since: (!starts_at_earliest).then(|| intake.since()),
    };
    let publisher = Arc::new(KafkaPublisher::new(plan.clone()));
    let (reporter, mut news) = mpsc::channel(64);
    let leave = CancellationToken::new();
    let _leave_if_dropped = leave.clone().drop_guard();
    let told_to_leave = leave.clone();
    spawn_thread("kafka-member", move || {
        if let Err(why) = member::run(&plan, &reporter, &told_to_leave) {
            let _ = reporter.blocking_send(News::Failed(why));
        }
    })?;

    let mut lanes = JoinSet::new();
    let mut has_joined = false;
    while !(intake.is_stopping() && lanes.is_empty()) {
        tokio::select! {
            news = news.recv() => match news {
                Some(News::Assigned(lane)) => drop(lanes.spawn(lane.run(intake.clone()))),
                Some(News::Connected) => {
                    has_joined = true;
                    intake.connected(publisher.clone());
                }
                Some(News::Interrupted(why)) => intake.interrupted(why),
                Some(News::Failed(why)) => return Err(why),
                None => return Err("the Kafka client ended unexpectedly".to_owned()),
            },
            Some(ended) = lanes.join_next() => {
                ended.map_err(|error| format!("the reader of a Kafka partition ended: {error}"))?;
            }
            () = intake.stopping(), if lanes.is_empty() => {}
        }
    }
    leave.cancel();
    if has_joined {
        let _ = tokio::time::timeout(TIME_TO_LEAVE, async { while news.recv().await.is_some() {} }).await;
    }
    Ok(())
}

fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop).map_err(no_thread)
}

fn no_thread(error: std::io::Error) -> String {
    format!("cannot start a thread for Kafka: {error}")
}
