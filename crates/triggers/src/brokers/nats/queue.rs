//! Core NATS: a queue subscription. The server keeps nothing, so the hold is all the backlog there is.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{PublishErrorKind, Request};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::convert;
use super::session::Session;
use crate::brokers::dialer::Dialer;
use crate::brokers::hold::{Hold, Window};
use crate::brokers::in_time;
use crate::brokers::publisher::{Outlet, lend};
use crate::brokers::pump::{self, Ledger};
use crate::intake::Intake;
use crate::message::{Message, PublishError};

const BACKLOG_MESSAGES: usize = 65_536;
const BACKLOG_BYTES: usize = 64 << 20;
const REPORT_PERIOD: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn consume(dialer: Dialer<'_>, subject: &str, queue: &str, intake: &Intake) -> Result<(), String> {
    let reader = &Reader { subject, queue, intake, session: Mutex::default() };
    let window = Window { concurrency: intake.concurrency().max(1), messages: BACKLOG_MESSAGES };
    pump::run(intake, window, reader, |hold| async move { reader.read(dialer, &hold).await }).await
}

struct Reader<'a> {
    subject: &'a str,
    queue: &'a str,
    intake: &'a Intake,
    /// Outlives the reading, for the replies of handlers that are still running when the trigger stops.
    session: Mutex<Option<Arc<Session>>>,
}

impl Reader<'_> {
    /// Reconnects by itself while it holds messages, since to return would lose them.
    async fn read(&self, dialer: Dialer<'_>, hold: &Hold<Message>) -> Result<Infallible, String> {
        let subscription = dialer.subscription;
        let leftovers = std::mem::take(&mut *self.intake.seat().leftovers.lock());
        leftovers.into_iter().for_each(|message| hold.add(message.clone(), message));
        let Err(mut why) = self.listen(&dialer, hold).await;
        while !hold.is_empty() {
            self.session.lock().take();
            self.intake.interrupted(why);
            sleep(RECONNECT_PAUSE).await;
            Err(why) = async { self.listen(&Dialer::resolve(subscription).await?, hold).await }.await;
        }
        Err(why)
    }

    async fn listen(&self, dialer: &Dialer<'_>, hold: &Hold<Message>) -> Result<Infallible, String> {
        let Self { subject, queue, intake, .. } = *self;
        let session = Arc::new(Session::open(dialer, intake.client_name()).await?);
        let client = &session.client;
        let mut subscriber = in_time(client.queue_subscribe(subject.to_owned(), queue.to_owned()))
            .await
            .map_err(|why| format!("cannot subscribe to {subject} at {}: {why}", session.server))?;
        // The server does not confirm a subscription, but its "no responders" to a later request does.
        let probe = client.new_inbox();
        let _ = client.send_request(probe.clone(), Request::new().timeout(Some(PROBE_TIMEOUT))).await;
        if let Some(why) = session.ended().now_or_never() {
            return Err(why);
        }
        *self.session.lock() = Some(session.clone());
        intake.connected(lend(&session));

        let mut ended = std::pin::pin!(session.ended());
        let (mut dropped, mut next_report) = (0, Instant::now());
        loop {
            tokio::select! {
                           biased;
                           () = sleep_until(next_report), if dropped > 0 => {
                               intake.lost(format!(
                                   "{dropped} messages on {subject} were dropped, because the function does not keep up. \
                                    Raise the trigger's concurrency, or use JetStream"
                               ));
                               (dropped, next_report) = (0, Instant::now() + REPORT_PERIOD);
                           }
                           received = subscriber.next() => {
                               let received = received.ok_or_else(|| session.lost())?;
                               let (messages, bytes) = hold.size();
                               dropped += session.take_dropped();
                               if messages >= BACKLOG_MESSAGES || bytes >= BACKLOG_BYTES {
                                   dropped += 1;
                               } else if received.subject.as_str() != probe {
                                   let message = convert::incoming(received);
            hold.add(message.clone(), message);
                               }
                           }
                           why = &mut ended => return Err(why),
                       }
        }
    }
}

impl Ledger for Reader<'_> {
    type Receipt = Message;

    async fn acknowledge(&self, _: &[Message]) -> Result<(), String> {
        Ok(())
    }

    async fn release(&self, unhandled: &[Message]) -> Result<(), String> {
        if self.intake.has_successor() {
            self.intake.seat().leftovers.lock().extend_from_slice(unhandled);
        } else if !unhandled.is_empty() {
            let (count, subject) = (unhandled.len(), self.subject);
            self.intake
                .lost(format!("{count} messages on {subject} were dropped, because the trigger stopped"));
        }
        Ok(())
    }
}

impl Outlet for Session {
    async fn send(&self, message: &Message) -> Result<(), PublishError> {
        if let Some(why) = self.forbids(&message.topic) {
            return Err(PublishError::Refused(why));
        }
        let (headers, body) = (convert::outgoing_headers(message), message.body.clone());
        match self.client.publish_with_headers(message.topic.clone(), headers, body).await {
            Ok(()) => in_time(self.client.flush()).await.map_err(PublishError::Unconfirmed),
            Err(error) if error.kind() == PublishErrorKind::Send => {
                Err(PublishError::Unconfirmed(self.lost()))
            }
            Err(error) => Err(PublishError::Refused(error.to_string())),
        }
    }
}
