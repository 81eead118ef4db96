//! What each frame from a worker does.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hearth_model::{Failure, Reason};
use http::{HeaderValue, StatusCode};
use tokio_util::task::AbortOnDropHandle;

use super::super::codec::{self, Header, Kind, Violation};
use super::super::download::{Download, Inbox};
use super::super::exchange::{Caller, Exchange, Upgrade};
use super::super::head;
use super::super::upload::upload;
use super::{Driver, Event};
use crate::body::{RequestBody, ResponseBody};
use crate::link::Outcome;
use crate::upgrade::Uplink;

struct Ended {
    caller: Caller,
    request: Option<HeaderValue>,
    is_head: bool,
    upgrade: Upgrade,
}

impl<F: Fn(Event<'_>)> Driver<F> {
    pub(super) fn receive(&self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        match header.kind {
            Kind::Response if header.more => self.begin_stream(header, payload)?,
            Kind::Response => self.reply(header, payload)?,
            Kind::Data => self.continue_stream(header, payload)?,
            Kind::Credit => self.credit(header),
            Kind::Failed => self.fail(header, payload),
            Kind::Skipped => self.skipped()?,
            _ => return Err("a frame out of turn"),
        }
        Ok(())
    }

    /// Frees the slot before the caller hears, so that its next request finds the instance idle.
    fn end(&self, header: Header) -> Option<Ended> {
        let exchange = self.link.0.lock().exchanges.remove(&header.id);
        let Exchange { lease, caller, request, is_head, upgrade, .. } = exchange?;
        match upgrade {
            // How long a caller stayed connected says nothing about the handler's pace.
            Upgrade::Accepted => drop(lease),
            _ => lease.finish(header.elapsed()),
        }
        Some(Ended { caller, request, is_head, upgrade })
    }

    fn reply(&self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        let (head, body) = split(header, payload)?;
        match self.end(header) {
            Some(Ended { caller: Caller::Waiting(reply), request, is_head, .. }) => {
                let is_sent = !is_head && header.status != 304;
                let outcome = match head::parse_response(header.status, &head, is_sent.then_some(body.len()))
                {
                    Ok(response) => Outcome::Replied(response.map(|()| body.into())),
                    Err(problem) => Outcome::Failed(self.function_error(problem, request)),
                };
                _ = reply.send(outcome);
            }
            Some(Ended { caller: Caller::Reading(inbox), .. }) => {
                inbox.end(Err(Reason::InstanceExited.into()))
            }
            Some(Ended { caller: Caller::Gone, .. }) | None => {}
        }
        Ok(())
    }

    fn begin_stream(&self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        let (head, start) = split(header, payload)?;
        let was_offered =
            || self.link.0.lock().exchanges.get(&header.id).is_some_and(|it| it.upgrade == Upgrade::Offered);
        let upgrades = header.status == StatusCode::SWITCHING_PROTOCOLS && was_offered();
        let parsed = if upgrades {
            head::parse_upgrade(&head)
        } else {
            head::parse_response(header.status, &head, None)
        };
        let mut response = match parsed {
            Ok(response) => response,
            Err(problem) => {
                let request = self.link.0.lock().exchanges.get(&header.id).and_then(|it| it.request.clone());
                self.link.cancel(header.id).fail(self.function_error(problem, request));
                return Ok(());
            }
        };
        let inbox = Arc::new(Inbox::default());
        inbox.push(&start);
        let mut shared = self.link.0.lock();
        let winding_down = shared.winding_down;
        let Some(exchange) = shared.exchanges.get_mut(&header.id) else { return Ok(()) };
        spend_credit(exchange, start.len())?;
        match exchange.take_caller() {
            Caller::Waiting(reply) => {
                exchange.caller = Caller::Reading(inbox.clone());
                exchange.deadline.progress(Instant::now);
                if upgrades {
                    response.extensions_mut().insert(upgrade(exchange, winding_down));
                    let deadline = exchange.deadline.at();
                    shared.wake_by(deadline);
                }
                drop(shared);
                let body = ResponseBody::from(Download::new(self.link(), header.id, inbox));
                _ = reply.send(Outcome::Replied(response.map(|()| body)));
            }
            other => exchange.caller = other,
        }
        Ok(())
    }

    fn continue_stream(&self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        if let Some(exchange) = self.link.0.lock().exchanges.get_mut(&header.id) {
            spend_credit(exchange, payload.len())?;
            match &exchange.caller {
                Caller::Reading(inbox) => {
                    inbox.push(payload);
                    exchange.deadline.progress(Instant::now);
                }
                Caller::Waiting(_) => return Err("a body before its head"),
                Caller::Gone => {}
            }
        }
        if !header.more
            && let Some(Ended { caller: Caller::Reading(inbox), .. }) = self.end(header)
        {
            inbox.end(Ok(()));
        }
        Ok(())
    }

    fn credit(&self, header: Header) {
        let mut shared = self.link.0.lock();
        let Some(exchange) = shared.exchanges.get_mut(&header.id) else { return };
        exchange.upload_credit = exchange.upload_credit.saturating_add(header.argument as usize);
        if let Some(RequestBody::Stream(body)) = exchange.unsent_body.take() {
            exchange.upload =
                Some(AbortOnDropHandle::new(tokio::spawn(upload(self.link(), header.id, body))));
        }
        if let Some(waker) = exchange.upload_waker.take() {
            waker.wake();
        }
    }

    fn fail(&self, header: Header, text: &[u8]) {
        let Some(Ended { caller, request, upgrade, .. }) = self.end(header) else { return };
        let refused = upgrade == Upgrade::Offered && matches!(caller, Caller::Waiting(_));
        let reason = if refused { Reason::WebsocketRefused } else { Reason::FunctionError };
        caller.fail(self.reported(Failure::new(reason, codec::failure_text(text)), request));
    }

    fn skipped(&self) -> Result<(), Violation> {
        let mut shared = self.link.0.lock();
        shared.unskipped = shared.unskipped.checked_sub(1).ok_or("it skipped a request that had a ticket")?;
        if shared.unskipped == 0 {
            drop(shared);
            (self.report)(Event::Resumed);
        }
        Ok(())
    }

    fn function_error(&self, detail: String, request: Option<HeaderValue>) -> Failure {
        self.reported(Failure::new(Reason::FunctionError, detail), request)
    }

    fn reported(&self, failure: Failure, request: Option<HeaderValue>) -> Failure {
        self.report_failure(&failure, request.as_ref());
        failure
    }
}

/// From here on the caller's bytes are the request's body, which starts with the worker's first credit.
fn upgrade(exchange: &mut Exchange, winding_down: bool) -> Uplink {
    let (uplink, body) = Uplink::new();
    exchange.unsent_body = Some(RequestBody::Stream(body));
    exchange.upgrade = Upgrade::Accepted;
    exchange.deadline.upgrade();
    if winding_down {
        exchange.deadline.wind_down(Instant::now());
    }
    uplink
}

/// A response's head and body, copied so that a slow caller does not pin the read buffer.
fn split(header: Header, payload: &[u8]) -> Result<(Bytes, Bytes), Violation> {
    if header.argument as usize > payload.len() {
        return Err("a head longer than its frame");
    }
    let mut body = Bytes::copy_from_slice(payload);
    Ok((body.split_to(header.argument as usize), body))
}

fn spend_credit(exchange: &mut Exchange, bytes: usize) -> Result<(), Violation> {
    exchange.download_credit =
        exchange.download_credit.checked_sub(bytes).ok_or("a body beyond its credit")?;
    Ok(())
}
