//! What becomes of a message between its broker's handing it over and being told to forget it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_model::{Connection, Digest, Subscription, backoff};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::courier::{Attempt, Courier, Outcome};
use crate::event::{self, Event};
use crate::failures::Failures;
use crate::message::{Message, PublishError, Publisher};
use crate::seat::Seat;

const MAX_RESPONSE_BYTES: usize = 16 << 20;
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handled {
    /// The function has succeeded, or its failure is recorded.
    Done,
    /// The trigger was stopped first, so the broker must keep the message.
    Stopped,
}

#[derive(Clone)]
pub struct Intake(Arc<Inner>);

struct Inner {
    courier: Arc<Courier>,
    response_topic: Option<String>,
    error_topic: Option<String>,
    failures: Failures,
    seat: Arc<Seat>,
    slots: Semaphore,
    publisher: Mutex<Option<Arc<dyn Publisher>>>,
    since: Timestamp,
    client_name: String,
}

impl Intake {
    pub fn new(
        courier: Arc<Courier>,
        subscription: &Subscription,
        failures: Failures,
        seat: Arc<Seat>,
        since: Timestamp,
    ) -> Self {
        let trigger = &courier.trigger;
        let identity = Digest::of(format!("{} {}", trigger.uid, trigger.target.name).as_bytes()).to_string();
        Self(Arc::new(Inner {
            response_topic: subscription.response_topic.clone(),
            error_topic: subscription.error_topic.clone(),
            failures,
            seat,
            slots: Semaphore::new(trigger.concurrency),
            publisher: Mutex::new(None),
            since,
            client_name: format!("hearth-{}", &identity[identity.len() - 24..]),
            courier,
        }))
    }

    /// From now on a message that is sent will be delivered.
    pub fn connected(&self, publisher: Arc<dyn Publisher>) {
        let _former = self.0.publisher.lock().replace(publisher);
        self.0.courier.set_connection(Connection::Made);
    }

    /// Stands in the status until [`Self::connected`] is called again.
    pub fn interrupted(&self, why: String) {
        self.0.courier.set_connection(Connection::Failed(why));
    }

    /// Tells of messages that a broker which keeps nothing has dropped.
    pub fn lost(&self, why: String) {
        tracing::warn!("trigger {}: {why}", self.0.courier.trigger.owner);
        self.0.courier.board.note_error(why);
    }

    pub fn seat(&self) -> &Seat {
        &self.0.seat
    }

    /// Whether another consumer waits for its seat.
    pub fn has_successor(&self) -> bool {
        Arc::strong_count(&self.0.seat) > 1
    }

    /// Returns whether there had been a connection.
    pub fn disconnected(&self) -> bool {
        let former = self.0.publisher.lock().take();
        former.is_some()
    }

    pub async fn stopping(&self) {
        self.0.courier.stop.cancelled().await;
    }

    pub fn is_stopping(&self) -> bool {
        self.0.courier.stop.is_cancelled()
    }

    pub fn concurrency(&self) -> usize {
        self.0.courier.trigger.concurrency
    }

    /// When the trigger began to read this topic.
    pub fn since(&self) -> Timestamp {
        self.0.since
    }

    /// Its own, and the same after a restart.
    pub fn client_name(&self) -> &str {
        &self.0.client_name
    }

    /// Takes as long as the function stays out of reach, or its result cannot be stored.
    pub async fn handle(&self, message: &Message) -> Handled {
        self.0.settle(message).await.map_or(Handled::Stopped, |()| Handled::Done)
    }

    /// One attempt, for a message from the record. It takes no slot, as a stalled consumer holds them all.
    pub async fn replay(&self, message: &Message) -> Result<(), String> {
        let attempt = self.0.courier.attempt(&Event::of_message(message), self.0.kept_bytes()).await;
        let Some(response) = self.0.response(attempt)? else { return Ok(()) };
        self.0.publish(&response).await.map_err(|error| unpublished(&response, &error))
    }
}

impl Inner {
    async fn settle(&self, message: &Message) -> Option<()> {
        let _slot = self.courier.stop.run_until_cancelled(self.slots.acquire()).await?;
        let (attempt, attempts) =
            self.courier.deliver(&Event::of_message(message), self.kept_bytes(), None).await?;
        let error = match self.response(attempt) {
            Ok(None) => return Some(()),
            Ok(Some(response)) => match self.insist(&response).await? {
                Ok(()) => return Some(()),
                Err(refusal) => refusal,
            },
            Err(error) => error,
        };
        // Boxed, as every message would otherwise take the room for it.
        Box::pin(self.keep(message, attempts, &error)).await
    }

    fn kept_bytes(&self) -> usize {
        if self.response_topic.is_some() { MAX_RESPONSE_BYTES } else { 0 }
    }

    /// What is left to publish, or why the message has failed.
    fn response(&self, attempt: Attempt) -> Result<Option<Message>, String> {
        match &self.response_topic {
            _ if attempt.outcome != Outcome::Succeeded => Err(self.courier.describe(&attempt)),
            None => Ok(None),
            Some(topic) if attempt.is_cut => {
                let error = format!("the reply for {topic} is larger than {} MiB", MAX_RESPONSE_BYTES >> 20);
                self.courier.board.note_error(error.clone());
                Err(error)
            }
            Some(topic) => {
                let headers = attempt.headers.iter().filter(|(name, _)| event::is_end_to_end(name.as_str()));
                let headers =
                    headers.map(|(name, it)| (name.to_string(), Bytes::copy_from_slice(it.as_bytes())));
                let (topic, headers) = (topic.clone(), headers.collect());
                Ok(Some(Message { topic, headers, body: attempt.body, ..Message::default() }))
            }
        }
    }

    async fn keep(&self, message: &Message, attempts: u32, error: &str) -> Option<()> {
        if let Some(topic) = &self.error_topic
            && self.insist(&for_error_topic(topic, message, attempts, error)).await?.is_ok()
        {
            return Some(());
        }
        let Courier { trigger, board, run, .. } = &*self.courier;
        loop {
            let stall = match self.failures.add(&trigger.owner, &trigger.target.name, message, error).await {
                Ok(true) => break,
                Ok(false) => format!(
                    "its record of failed messages is full, so the rest wait in the broker; run `hearth trigger \
                     replay {0}` or `hearth trigger discard {0}`",
                    trigger.owner.name
                ),
                Err(error) => error.to_string(),
            };
            board.set_stall(*run, Some(stall));
            self.courier.pause(LONGEST_DELAY).await?;
        }
        board.set_stall(*run, None);
        board.note(|state| state.recorded_failures = self.failures.count(&trigger.owner));
        Some(())
    }

    /// Publishes until the broker has confirmed or refused.
    async fn insist(&self, message: &Message) -> Option<Result<(), String>> {
        let mut failures = 0_u32;
        loop {
            let Err(error) = self.publish(message).await else { return Some(Ok(())) };
            self.courier.board.note_error(unpublished(message, &error));
            if let PublishError::Refused(_) = error {
                return Some(Err(unpublished(message, &error)));
            }
            failures = failures.saturating_add(1);
            self.courier.pause(backoff(failures, FIRST_DELAY, LONGEST_DELAY)).await?;
        }
    }

    async fn publish(&self, message: &Message) -> Result<(), PublishError> {
        let publisher = self.publisher.lock().clone();
        let publisher =
            publisher.ok_or_else(|| PublishError::Unconfirmed("the broker is not connected".into()))?;
        publisher.publish(message).await
    }
}

fn unpublished(message: &Message, error: &PublishError) -> String {
    format!("cannot publish to {}: {error}", message.topic)
}

fn for_error_topic(topic: &str, original: &Message, attempts: u32, error: &str) -> Message {
    let added = [
        ("MessageSource", original.topic.clone()),
        ("RecycleCounter", attempts.to_string()),
        ("Hearth-Error", error.replace(char::is_control, " ")),
    ];
    let mut headers = original.headers.clone();
    headers.retain(|(name, _)| !added.iter().any(|(ours, _)| ours.eq_ignore_ascii_case(name)));
    headers.extend(added.map(|(name, value)| (name.to_owned(), value.into())));
    Message { topic: topic.to_owned(), headers, id: None, time: None, ..original.clone() }
}
