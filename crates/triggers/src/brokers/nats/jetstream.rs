//! Reads a stream through a durable consumer, which pulls unless it was made elsewhere to push.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{StatusCode, Subject, Subscriber};
use bytes::Bytes;
use futures::StreamExt;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use super::api::{Api, Consumer, Wanted};
use super::convert;
use super::session::Session;
use crate::brokers::dialer::Dialer;
use crate::brokers::hold::{Hold, Window};
use crate::brokers::publisher::lend;
use crate::brokers::pump::{self, Ledger};
use crate::brokers::{CALL_TIMEOUT, in_time};
use crate::intake::Intake;
use crate::message::Message;

const MESSAGES_PER_SLOT: usize = 32;
const PULL_BYTES: usize = 8 << 20;
const PULL_LIFETIME: Duration = Duration::from_secs(5);
const SHORTEST_KEEP_PERIOD: Duration = Duration::from_millis(20);

const DONE: Bytes = Bytes::from_static(b"+ACK");
const IN_PROGRESS: Bytes = Bytes::from_static(b"+WPI");
const SEND_AGAIN: Bytes = Bytes::from_static(b"-NAK");

pub async fn consume(dialer: &Dialer<'_>, wanted: &Wanted<'_>, intake: &Intake) -> Result<(), String> {
    let window = Window::new(intake.concurrency(), MESSAGES_PER_SLOT);
    let api = Arc::new(Api(Session::open(dialer, intake.client_name()).await?));
    let consuming = async {
        let reader = &Reader { api: &api, consumer: api.find_or_make(wanted, window.messages).await? };
        reader.recall_unacknowledged().await?;
        intake.connected(lend(&api));
        pump::run(intake, window, reader, |hold| async move { reader.read(&hold).await }).await
    };
    tokio::select! {
        biased;
        why = api.0.ended() => Err(why),
        result = consuming => result,
    }
}

struct Reader<'a> {
    api: &'a Api,
    consumer: Consumer,
}

impl Reader<'_> {
    /// What an earlier connection held would otherwise come only after `ack_wait`, behind newer messages.
    /// The server does not say which those are, but it ignores a refusal of one that is not pending.
    async fn recall_unacknowledged(&self) -> Result<(), String> {
        let Consumer { stream_name: stream, name, delivered, ack_floor, num_ack_pending, .. } =
            &self.consumer;
        let subjects: Vec<Subject> = likely_pending(ack_floor.stream_seq, delivered.stream_seq)
            .take_while(|_| *num_ack_pending > 0)
            .map(|it| format!("$JS.ACK.{stream}.{name}.1.{it}.{}.0.0", delivered.consumer_seq).into())
            .collect();
        let Some((last, others)) = subjects.split_last() else { return Ok(()) };
        self.tell(others, SEND_AGAIN).await?;
        // The answer shows that all have taken effect. With none, `ack_wait` still brings the messages back.
        let _ = self.api.0.client.request(last.clone(), SEND_AGAIN).await;
        Ok(())
    }

    async fn read(&self, hold: &Hold<Subject>) -> Result<Infallible, String> {
        let (client, config) = (&self.api.0.client, &self.consumer.config);
        let inbox = config.deliver_subject.clone().unwrap_or_else(|| client.new_inbox());
        let subscribed = match config.deliver_group.clone() {
            Some(group) => in_time(client.queue_subscribe(inbox.clone(), group)).await,
            None => in_time(client.subscribe(inbox.clone())).await,
        };
        let mut subscriber = subscribed.map_err(|why| self.api.ended(&self.consumer, &why))?;
        loop {
            match config.deliver_subject {
                Some(_) => self.take_pushed(&mut subscriber, hold).await?,
                None => self.pull(&inbox, &mut subscriber, hold).await?,
            }
        }
    }

    /// Makes one request, and takes its messages as they come.
    async fn pull(
        &self,
        inbox: &str,
        subscriber: &mut Subscriber,
        hold: &Hold<Subject>,
    ) -> Result<(), String> {
        let Consumer { stream_name: stream, name, config, .. } = &self.consumer;
        let Session { client, .. } = &self.api.0;
        let batch = hold.room().await.min(config.max_batch.unwrap_or(usize::MAX));
        let lifetime = PULL_LIFETIME.min(config.max_expires.map_or(Duration::MAX, Duration::from_nanos));
        let request = json!({
            "batch": batch,
            "max_bytes": config.max_bytes.unwrap_or(PULL_BYTES.max(2 * client.max_payload())),
            "expires": lifetime.as_nanos(),
        });
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{name}");
        let sent = client.publish_with_reply(subject.clone(), inbox.to_owned(), request.to_string().into());
        in_time(sent).await.map_err(|_| self.api.0.lost())?;

        let deadline = Instant::now() + lifetime + CALL_TIMEOUT;
        for taken in 0..batch {
            let Ok(received) = timeout_at(deadline, subscriber.next()).await else {
                return match self.api.0.forbids(&subject) {
                    Some(why) => Err(self.api.ended(&self.consumer, &why)),
                    None => self.api.confirm_exists(&self.consumer).await,
                };
            };
            let received = received.ok_or_else(|| self.api.0.lost())?;
            if let Some(status) = received.status {
                let why = received.description.unwrap_or_else(|| format!("status {status}"));
                let is_routine = ends_only_the_pull(status, &why, taken);
                return if is_routine { Ok(()) } else { Err(self.api.ended(&self.consumer, &why)) };
            }
            take(received, hold);
        }
        Ok(())
    }

    /// Needs no room, as the server keeps to the consumer's `max_ack_pending`.
    async fn take_pushed(&self, subscriber: &mut Subscriber, hold: &Hold<Subject>) -> Result<(), String> {
        let Ok(received) = timeout(PULL_LIFETIME, subscriber.next()).await else {
            return self.api.confirm_exists(&self.consumer).await;
        };
        let received = received.ok_or_else(|| self.api.0.lost())?;
        if received.status.is_none() {
            take(received, hold);
            return Ok(());
        }
        // Flow control asks for an answer, and a heartbeat repeats the question if that was lost.
        let stalled = received.headers.as_ref().and_then(|it| it.get("Nats-Consumer-Stalled"));
        let asker = received.reply.or(stalled.map(|it| it.to_string().into()));
        self.tell(asker.as_slice(), Bytes::new()).await
    }

    async fn tell(&self, subjects: &[Subject], word: Bytes) -> Result<(), String> {
        let sending = async {
            for subject in subjects {
                self.api.0.client.publish(subject.clone(), word.clone()).await?;
            }
            Ok::<_, async_nats::PublishError>(())
        };
        in_time(sending).await.map_err(|_| self.api.0.lost())
    }
}

impl Ledger for Reader<'_> {
    type Receipt = Subject;

    async fn acknowledge(&self, handled: &[Subject]) -> Result<(), String> {
        self.tell(handled, DONE).await
    }

    fn keep_period(&self) -> Option<Duration> {
        Some((Duration::from_nanos(self.consumer.config.ack_wait) / 3).max(SHORTEST_KEEP_PERIOD))
    }

    async fn keep(&self, held: &[Subject]) -> Result<(), String> {
        self.tell(held, IN_PROGRESS).await
    }

    /// The next connection recalls the rest. Given back now, the first could go to the pull that is still
    /// open, and so come after the others.
    async fn release(&self, _: &[Subject]) -> Result<(), String> {
        self.api.confirm_exists(&self.consumer).await
    }
}

fn take(mut received: async_nats::Message, hold: &Hold<Subject>) {
    // Anyone may publish to a deliver subject, but only the stream's messages can be acknowledged.
    let Some(receipt) = received.reply.take() else { return };
    let Some((id, time)) = convert::origin(&receipt) else { return };
    hold.add(Message { id: Some(id), time: Some(time), ..convert::incoming(received) }, receipt);
}

fn ends_only_the_pull(status: StatusCode, description: &str, taken: usize) -> bool {
    let description = description.to_lowercase();
    status == StatusCode::TIMEOUT
        || description.contains("leadership change")
        || description.contains("batch completed")
        // If not even one message fits, none ever will.
        || (description.contains("exceeds maxbytes") && taken > 0)
}

/// The sequence numbers after `floor` up to `last`. Of a long run, the oldest and the newest.
fn likely_pending(floor: u64, last: u64) -> impl Iterator<Item = u64> {
    const AT_EACH_END: u64 = 8192;
    let oldest_end = last.min(floor.saturating_add(AT_EACH_END));
    let newest_start = last.saturating_sub(AT_EACH_END).max(oldest_end);
    (floor..oldest_end).chain(newest_start..last).map(|before| before + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recall_is_in_order_and_bounded() {
        assert_eq!(likely_pending(4, 7).collect::<Vec<_>>(), [5, 6, 7]);
        assert_eq!(likely_pending(7, 7).count() + likely_pending(9, 7).count(), 0);
        assert!(likely_pending(0, 10_000).eq(1..=10_000));
        assert!(likely_pending(0, 1_000_000).eq((1..=8192).chain(991_809..=1_000_000)));
    }

    #[test]
    fn a_status_that_would_only_repeat_ends_the_connection() {
        let conflict = StatusCode::REQUEST_TERMINATED;
        assert!(ends_only_the_pull(StatusCode::TIMEOUT, "Request Timeout", 0));
        assert!(ends_only_the_pull(conflict, "Message Size Exceeds MaxBytes", 3));
        assert!(!ends_only_the_pull(conflict, "Message Size Exceeds MaxBytes", 0));
        assert!(!ends_only_the_pull(conflict, "Consumer Deleted", 3));
    }
}
