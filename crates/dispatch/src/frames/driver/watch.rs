//! Notices requests that are past their deadline, or stuck behind another inside the worker.

use std::time::{Duration, Instant};

use hearth_model::Reason;

use super::super::exchange::{Caller, Exchange, Upgrade};
use super::super::link::{Shared, request_id};
use super::{Driver, Event};

/// How long a worker may leave a request untouched while it works on another.
const STALL: Duration = Duration::from_millis(10);
/// How long a stream has to stop after it was cancelled at its deadline.
const CANCEL_GRACE: Duration = Duration::from_secs(1);

/// The worker's progress at one moment, to compare with later.
pub struct Lookout {
    pub at: Instant,
    started: u64,
    sent: u64,
}

impl Lookout {
    pub fn new(started: u64, sent: u64) -> Self {
        Self { at: Instant::now() + STALL, started, sent }
    }
}

impl<F: Fn(Event<'_>)> Driver<F> {
    pub(super) fn check(&mut self, now: Instant) {
        if let Some(lookout) = self.lookout.take_if(|lookout| lookout.at <= now) {
            self.recall_if_stalled(&lookout);
        }
        let stuck = self.skip_deadline.take_if(|deadline| *deadline <= now).is_some();
        if stuck && self.link.0.lock().unskipped > 0 {
            (self.report)(Event::Hung);
            self.has_hung = true;
        }
        self.expire(now);
    }

    /// How many requests the worker has ever taken a ticket for, recalled ones included.
    pub(super) fn started(&self, shared: &Shared, being_issued: usize) -> u64 {
        let pending = self.channel.tickets.unused() + shared.unissued_tickets + being_issued;
        shared.sent.saturating_sub(pending as u64)
    }

    /// Removes the requests that have not started and now never will, and says how many there were.
    pub(super) fn take_back(&self, shared: &mut Shared) -> (usize, Vec<Exchange>) {
        let count = self.channel.tickets.take_back() + std::mem::take(&mut shared.unissued_tickets);
        let numbers = shared.sent.saturating_sub(count as u64)..shared.sent;
        (count, numbers.filter_map(|number| shared.exchanges.remove(&request_id(number))).collect())
    }

    fn recall_if_stalled(&mut self, lookout: &Lookout) {
        let mut shared = self.link.0.lock();
        let started = self.started(&shared, 0);
        // With nothing running, the worker is only short of CPU, and any other would be too.
        let is_running_one = shared.exchanges.len() as u64 > shared.sent - started;
        if started > lookout.started || started >= lookout.sent || !is_running_one {
            return;
        }
        // Sockets share an instance in order to talk to each other, which is worth a wait.
        let mut unstarted = (started..shared.sent).filter_map(|it| shared.exchanges.get(&request_id(it)));
        if unstarted.any(|exchange| exchange.upgrade == Upgrade::Offered)
            || shared.exchanges.values().any(|exchange| exchange.upgrade == Upgrade::Accepted)
        {
            return;
        }
        let (count, recalled) = self.take_back(&mut shared);
        shared.unskipped += count;
        drop(shared);
        if count > 0 {
            (self.report)(Event::Stalled);
            self.skip_deadline = recalled.iter().map(|exchange| exchange.deadline.at()).max();
            recalled.into_iter().for_each(|exchange| exchange.hand_back(&Reason::InstanceExited.into()));
        }
    }

    fn expire(&mut self, now: Instant) {
        let mut shared = self.link.0.lock();
        if shared.next_deadline.is_none_or(|deadline| now < deadline) {
            return;
        }
        let mut overdue = Vec::new();
        for (id, exchange) in
            shared.exchanges.iter_mut().filter(|(_, it)| !it.hung && it.deadline.at() <= now)
        {
            // A handler that is reading or writing a stream will notice that it was cancelled.
            let is_streaming = matches!(exchange.caller, Caller::Reading(_))
                || (exchange.upload.is_some() && matches!(exchange.caller, Caller::Waiting(_)));
            exchange.hung = !is_streaming;
            let failure = exchange.deadline.expire(now + CANCEL_GRACE);
            overdue.push((*id, exchange.request.clone(), failure, exchange.hung));
        }
        shared.next_deadline =
            shared.exchanges.values().filter(|it| !it.hung).map(|it| it.deadline.at()).min();
        drop(shared);
        for (id, request, failure, hung) in overdue {
            if hung {
                (self.report)(Event::Hung);
                self.has_hung = true;
            }
            if failure.reason != Reason::InstanceReplaced {
                self.report_failure(&failure, request.as_ref());
            }
            self.link.cancel(id).fail(failure);
        }
    }
}
