//! What differs when the server is the receiving end of a relay.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hearth_model::{Failure, Reason};
use http::HeaderValue;
use tokio::time::sleep;

use super::clock::Clock;
use super::download::Download;
use super::link::{Link, broken};
use crate::body::{RequestBody, ResponseBody};
use crate::deadline::Deadline;
use crate::link::{Call, Outcome};
use crate::queue::Lease;
use crate::relay::trunk::Rest;
use crate::relay::{Hop, Refusal, Relay, Verdict};

/// How long a hop has to report that a request's time is up, before the sender says so itself.
const SLACK: Duration = Duration::from_secs(2);
const LONGEST_QUEUE: Duration = Duration::from_secs(24 * 3600);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const MAX_DOUBLINGS: u32 = 6;

pub fn slack(relay: &Relay, call: &Call<'_>) -> Duration {
    match relay.hop {
        Hop::Agent => SLACK,
        Hop::Gateway if call.limits.from_arrival.is_some() => 2 * SLACK,
        // The limits begin only once the request has left the owner's queue.
        Hop::Gateway => 2 * SLACK + call.queue_timeout.min(LONGEST_QUEUE),
    }
}

impl Link {
    /// The body of a reply that comes in parts over a trunk.
    pub(super) fn carry(
        self: &Arc<Self>,
        mut rest: Rest,
        id: Option<HeaderValue>,
        clock: Clock,
        lease: Lease,
    ) -> ResponseBody {
        let link = self.clone();
        clock.progress();
        Download::spawn(Bytes::new(), |caller| async move {
            let copy = async {
                loop {
                    match rest.next().await {
                        Ok(Some(frame)) if frame.is_data() => _ = caller.send(frame).await,
                        last => {
                            return last.map_err(|error| broken("the container's reply broke off", &error));
                        }
                    }
                    clock.progress();
                }
            };
            tokio::select! {
                biased;
                failure = link.cut_off(&clock) => {
                    link.report(id.as_ref(), &failure);
                    Err(failure)
                }
                // The agent has logged a failure that it passes on.
                last = copy => last.inspect(|_| lease.finish(None)),
            }
        })
    }

    /// `body` is `None` if the request cannot be sent again.
    pub(super) async fn settle(
        &self,
        call: &Call<'_>,
        verdict: Verdict,
        body: Option<RequestBody>,
        lease: Lease,
    ) -> Outcome {
        let refusal = match verdict {
            Verdict::Refused(refusal) => refusal,
            Verdict::Failed(failure) => {
                if failure.reason == Reason::FunctionError {
                    lease.finish(None);
                }
                return Outcome::Failed(self.take_over(failure).await);
            }
        };
        self.relay().into_iter().for_each(|relay| (relay.on_refusal)(refusal));
        // The slot stays taken for a while, so that the request finds another instance, or waits its turn.
        let pause = FIRST_PAUSE * (1 << call.returns.min(MAX_DOUBLINGS));
        tokio::spawn(async move {
            sleep(2 * pause).await;
            drop(lease);
        });
        if call.returns > 0 {
            sleep(pause).await;
        }
        match self.may_queue_again(call, refusal, body) {
            Ok(body) => Outcome::NotStarted(body),
            Err(failure) => {
                self.report(call.id, &failure);
                Outcome::Failed(failure)
            }
        }
    }

    /// A request that is always offered a slot never waits in the queue, which would keep its time.
    fn may_queue_again(
        &self,
        call: &Call<'_>,
        refusal: Refusal,
        body: Option<RequestBody>,
    ) -> Result<RequestBody, Failure> {
        let why = match refusal {
            Refusal::Full => "has no room",
            Refusal::Draining => "is going away",
            Refusal::Elsewhere => "does not serve it",
            Refusal::Unreachable => "cannot be reached",
        };
        let failure = |reason, what| Failure::new(reason, format!("{what}: {} {why}", self.instance));
        let now = Instant::now();
        let deadline = call.limits.from_arrival.map(|(limits, at)| Deadline::from_arrival(limits, at));
        if let Some(deadline) = deadline.filter(|deadline| deadline.at() <= now) {
            return Err(deadline.cause());
        }
        if now - call.queued >= call.queue_timeout {
            return Err(failure(Reason::QueueTimeout, "no instance took a request in time"));
        }
        body.ok_or_else(|| failure(Reason::ConnectionFailed, "a request came back with its body partly sent"))
    }

    /// The agent has logged it. It counts as an incident once, next to the agent.
    async fn take_over(&self, failure: Failure) -> Failure {
        // An instance's end is recorded when it is noticed.
        let is_incident = !failure.reason.is_callers_fault()
            && !matches!(
                failure.reason,
                Reason::InstanceReplaced | Reason::InstanceExited | Reason::OutOfMemory
            );
        if is_incident && self.relay().is_some_and(|relay| relay.hop == Hop::Agent) {
            self.stats.count_incident(&failure);
        }
        self.explain(failure).await
    }
}
