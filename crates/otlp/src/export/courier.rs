//! Takes one signal's batches to its collector, one at a time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hearth_model::backoff;
use tokio_util::sync::CancellationToken;

use super::answer::Answer;
use super::batch::Batch;
use super::client::Client;
use super::losses::Losses;

const MAX_TRIES: u32 = 8;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

pub struct Courier {
    client: Client,
    resource: BTreeMap<String, String>,
    stopping: CancellationToken,
    failed_tries: Losses,
    undelivered: Losses,
    overflow: Losses,
    /// Whether the last thing that the operator was told is that nothing arrives.
    has_alarmed: bool,
}

impl Courier {
    pub fn new(client: Client, resource: BTreeMap<String, String>, stopping: CancellationToken) -> Self {
        let (failed_tries, undelivered, overflow) = Default::default();
        Self { client, resource, stopping, failed_tries, undelivered, overflow, has_alarmed: false }
    }

    /// Of items that found the queue full.
    pub fn note_dropped(&mut self, count: u64) {
        if let Some(count) = self.overflow.add(count, Instant::now()) {
            let (items, origin) = self.names();
            tracing::warn!("{count} {items} were dropped, since they came faster than {origin} took them");
        }
    }

    pub async fn deliver(&mut self, batch: Batch) {
        let ((items, origin), count) = (self.names(), batch.count() as u64);
        let body = self.client.wrap(batch.encode(&self.resource));
        let mut tries = 0;
        let (lost, cause) = loop {
            tries += 1;
            match self.client.send(body.clone()).await {
                Answer::Taken => {
                    if std::mem::take(&mut self.has_alarmed) {
                        tracing::info!("{origin} takes {items} again");
                    }
                    return;
                }
                Answer::Later { cause, wait } if tries < MAX_TRIES && !self.stopping.is_cancelled() => {
                    if self.failed_tries.add(1, Instant::now()).is_some() {
                        tracing::warn!("cannot send {items} to {origin}, and will try again: {cause}");
                        self.has_alarmed = true;
                    }
                    let own = backoff(tries, FIRST_DELAY, LONGEST_DELAY).mul_f64(1.0 - fastrand::f64() / 4.0);
                    let wait = wait.unwrap_or_default().min(LONGEST_DELAY).max(own);
                    self.stopping.run_until_cancelled(tokio::time::sleep(wait)).await;
                }
                Answer::Later { cause, .. } | Answer::Refused { cause } => break (count, cause),
                Answer::PartlyTaken { rejected, cause } => break (rejected.min(count), cause),
            }
        };
        if let Some(count) = self.undelivered.add(lost, Instant::now()) {
            tracing::warn!("{count} {items} did not reach {origin}: {cause}");
        }
    }

    fn names(&self) -> (&'static str, String) {
        (self.client.destination.signal.items(), self.client.destination.origin())
    }
}
