//! The task that owns a worker's socket. It writes all that is pending in one call and handles all
//! that one read brings, which is what makes several requests per wake-up cheap.

mod receive;
mod watch;

use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::{Buf, BytesMut};
use hearth_model::Failure;
use http::HeaderValue;
use tokio::io::{AsyncReadExt, AsyncWrite};

use super::channel::Channel;
use super::codec::{self, HEADER_LENGTH, Violation};
use super::link::{Link, request_id};
use watch::Lookout;

const READ_SIZE: usize = 16 << 10;
/// A buffer that a large body has grown past this is given back once it is empty.
const MAX_KEPT_BUFFER: usize = 64 << 10;

/// What the instance's owner needs to hear.
pub enum Event<'a> {
    /// Requests are about to be taken back, since the worker is not picking them up.
    Stalled,
    Resumed,
    /// A handler has passed its deadline and cannot be stopped.
    Hung,
    /// With the id of the request that failed.
    Failed(&'a Failure, Option<&'a str>),
}

pub enum End {
    Closed,
    /// Only hung requests are left.
    Hung,
    Violation(Violation),
}

pub struct Driver<F> {
    link: Arc<Link>,
    channel: Channel,
    report: F,
    input: BytesMut,
    /// Frames whose tickets have been issued, and that the socket has not yet taken.
    output: BytesMut,
    lookout: Option<Lookout>,
    /// The worker is known to have started this many requests. While that is all, it needs no watching.
    seen_started: u64,
    /// When to give up on a worker that has not skipped what was recalled.
    skip_deadline: Option<Instant>,
    has_hung: bool,
}

impl<F: Fn(Event<'_>)> Driver<F> {
    pub fn new(channel: Channel, report: F) -> Self {
        let (link, input, output, lookout, skip_deadline) = Default::default();
        Self {
            link,
            channel,
            report,
            input,
            output,
            lookout,
            seen_started: 0,
            skip_deadline,
            has_hung: false,
        }
    }

    pub fn link(&self) -> Arc<Link> {
        self.link.clone()
    }

    pub async fn run(&mut self) -> End {
        let mut timer = pin!(tokio::time::sleep_until(Instant::now().into()));
        poll_fn(|cx| {
            loop {
                if let Err(end) = self.poll_read(cx) {
                    return Poll::Ready(end);
                }
                let wake_at = self.poll_write(cx);
                if self.only_hung_are_left() {
                    return Poll::Ready(End::Hung);
                }
                let Some(wake_at) = wake_at else { return Poll::Pending };
                if timer.deadline() != wake_at.into() {
                    timer.as_mut().reset(wake_at.into());
                }
                std::task::ready!(timer.as_mut().poll(cx));
                self.check(Instant::now());
            }
        })
        .await
    }

    /// The id of the one request that is running, unless there are several.
    pub fn sole_request(&self) -> Option<String> {
        let shared = self.link.0.lock();
        let started = self.started(&shared, 0);
        let unstarted: HashSet<u32> = (started..shared.sent).map(request_id).collect();
        let mut running = shared.exchanges.iter().filter(|(id, _)| !unstarted.contains(id));
        let (_, exchange) = running.next().filter(|_| running.next().is_none())?;
        Some(exchange.request.as_ref()?.to_str().ok()?.to_owned())
    }

    /// Ends every request: those that never started go back to the queue, the rest fail. Returns
    /// whether there were none.
    pub fn close(self, failure: &Failure) -> bool {
        let (not_started, started_any, rest) = {
            let mut shared = self.link.0.lock();
            shared.closed = true;
            let (count, not_started) = self.take_back(&mut shared);
            (not_started, shared.sent > count as u64, std::mem::take(&mut shared.exchanges))
        };
        let was_idle = not_started.is_empty() && rest.is_empty();
        for mut exchange in not_started {
            // If it died before its very first request, so would the next instance, without end.
            if started_any {
                exchange.hand_back(failure)
            } else {
                exchange.take_caller().fail(failure.clone())
            }
        }
        rest.into_values().for_each(|mut exchange| exchange.take_caller().fail(failure.clone()));
        was_idle
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Result<(), End> {
        loop {
            self.input.reserve(READ_SIZE);
            match pin!(self.channel.socket.read_buf(&mut self.input)).poll(cx) {
                Poll::Pending => break,
                Poll::Ready(Ok(0) | Err(_)) => return Err(End::Closed),
                Poll::Ready(Ok(_)) => {}
            }
            while let Some((header, payload)) = codec::peek(&self.input).map_err(End::Violation)? {
                self.receive(header, payload).map_err(End::Violation)?;
                self.input.advance(HEADER_LENGTH + payload.len());
            }
        }
        shrink(&mut self.input);
        Ok(())
    }

    /// Returns when the timer is next needed.
    fn poll_write(&mut self, cx: &mut Context<'_>) -> Option<Instant> {
        loop {
            let mut shared = self.link.0.lock();
            let mut tickets = 0;
            if self.output.is_empty() {
                shrink(&mut self.output);
                std::mem::swap(&mut self.output, &mut shared.outbox);
                tickets = std::mem::take(&mut shared.unissued_tickets);
                shared.blocked_uploads.drain(..).for_each(std::task::Waker::wake);
            }
            let may_stall = shared.exchanges.len() > 1 && self.seen_started < shared.sent;
            if self.lookout.is_none() && may_stall && shared.unskipped == 0 {
                self.seen_started = self.started(&shared, tickets);
                self.lookout = Some(Lookout::new(self.seen_started, shared.sent));
            }
            if shared.driver.is_none() {
                shared.driver = Some(cx.waker().clone());
            }
            let wakes =
                [shared.next_deadline, self.lookout.as_ref().map(|lookout| lookout.at), self.skip_deadline];
            drop(shared);
            // After a failure here the worker has gone, or will: reading finds that out.
            _ = self.channel.tickets.issue(tickets);
            if !self.output.is_empty()
                && let Poll::Ready(Ok(written)) =
                    Pin::new(&mut self.channel.socket).poll_write(cx, &self.output)
            {
                self.output.advance(written);
                continue;
            }
            return wakes.into_iter().flatten().min();
        }
    }

    fn report_failure(&self, failure: &Failure, request: Option<&HeaderValue>) {
        (self.report)(Event::Failed(failure, request.and_then(|id| id.to_str().ok())));
    }

    fn only_hung_are_left(&self) -> bool {
        self.has_hung && self.link.0.lock().exchanges.values().all(|exchange| exchange.hung)
    }
}

fn shrink(buffer: &mut BytesMut) {
    if buffer.is_empty() && buffer.try_reclaim(MAX_KEPT_BUFFER) {
        *buffer = BytesMut::new();
    }
}
