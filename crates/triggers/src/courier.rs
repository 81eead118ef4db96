//! Takes one trigger's events to its function.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hearth_model::{Connection, REASON_HEADER, Reason, Trigger, backoff};
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use http_body_util::BodyExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::board::Board;
use crate::caller::{CallError, Caller, ReplyBody};
use crate::event::{self, Event};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(30);
/// While the function cannot be reached.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How often a tick or a change is offered to a function that cannot be reached.
pub const PATIENCE: u32 = 10;
/// Room for the platform's account of a failure.
const MIN_KEPT_BYTES: usize = 64 << 10;
const QUOTED_BYTES: usize = 1 << 10;

pub struct Courier {
    pub trigger: Trigger,
    /// Tells this run of the trigger from earlier ones.
    pub run: u64,
    pub board: Arc<Board>,
    pub stop: CancellationToken,
    caller: Arc<dyn Caller>,
    common_headers: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// No handler has seen the event.
    Unreached,
}

pub struct Attempt {
    pub outcome: Outcome,
    /// The function's status, or why it gave none.
    pub result: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether the reply was longer than `body`.
    pub is_cut: bool,
}

impl Courier {
    pub fn new(trigger: Trigger, run: u64, board: Arc<Board>, caller: Arc<dyn Caller>) -> Self {
        let common_headers = event::common_headers(&trigger);
        Self { trigger, run, board, stop: CancellationToken::new(), caller, common_headers }
    }

    pub fn set_connection(&self, connection: Connection) {
        self.board.set_connection(self.run, connection);
    }

    /// Returns the last attempt, and how many reached the function. `None` if the trigger is stopped between
    /// two. With no `patience`, it waits for as long as the function cannot be reached.
    pub async fn deliver(
        &self,
        event: &Event<'_>,
        kept_bytes: usize,
        patience: Option<u32>,
    ) -> Option<(Attempt, u32)> {
        let (mut attempts, mut waits) = (0_u32, 0_u32);
        loop {
            let attempt = self.attempt(event, kept_bytes).await;
            let delay = if attempt.outcome == Outcome::Unreached {
                waits = waits.saturating_add(1);
                patience.is_none_or(|it| waits < it).then(|| backoff(waits, FIRST_DELAY, LONGEST_WAIT))
            } else {
                attempts = attempts.saturating_add(1);
                (attempt.outcome == Outcome::Failed && attempts <= self.trigger.delivery.retries)
                    .then(|| backoff(attempts, FIRST_DELAY, LONGEST_RETRY_DELAY))
            };
            let Some(delay) = delay else { return Some((attempt, attempts)) };
            self.pause(delay).await?;
        }
    }

    pub async fn attempt(&self, event: &Event<'_>, kept_bytes: usize) -> Attempt {
        let began = Timestamp::now();
        let attempt = match self.caller.call(event::request(&self.trigger, &self.common_headers, event)).await
        {
            Ok(response) => self.read(response, kept_bytes.max(MIN_KEPT_BYTES)).await,
            Err(error) => Attempt::unanswered(error),
        };
        let error = (attempt.outcome != Outcome::Succeeded).then(|| self.describe(&attempt));
        self.board.count(attempt.outcome);
        self.board.note(|state| {
            state.last_run = Some((began, attempt.result.clone()));
            error.into_iter().for_each(|error| state.last_error = Some((began, error)));
        });
        attempt
    }

    /// `None` if the trigger is stopped first.
    pub async fn pause(&self, delay: Duration) -> Option<()> {
        self.stop.run_until_cancelled(tokio::time::sleep(delay)).await
    }

    /// Of an attempt that did not succeed.
    pub fn describe(&self, Attempt { result, body, .. }: &Attempt) -> String {
        let said = String::from_utf8_lossy(body);
        let said = said[..said.floor_char_boundary(QUOTED_BYTES)].trim();
        let function = &self.trigger.target.name;
        if said.is_empty() {
            format!("{function}: {result}")
        } else {
            format!("{function}: {result}: {said}")
        }
    }

    async fn read(&self, response: Response<ReplyBody>, kept_bytes: usize) -> Attempt {
        let (head, mut stream) = response.into_parts();
        let (mut body, mut is_cut) = (BytesMut::new(), false);
        while let Some(frame) = stream.frame().await {
            let data = match frame {
                Ok(frame) => frame.into_data().unwrap_or_default(),
                Err(cause) => return Attempt::unanswered(CallError { may_have_run: true, cause }),
            };
            let room = kept_bytes - body.len();
            is_cut |= data.len() > room;
            body.extend_from_slice(&data[..data.len().min(room)]);
        }
        let outcome = match self.trigger.delivery.success.includes(head.status) {
            true => Outcome::Succeeded,
            false => Outcome::Failed,
        };
        let attempt = Attempt {
            outcome,
            result: head.status.to_string(),
            headers: head.headers,
            body: body.freeze(),
            is_cut,
        };
        if outcome == Outcome::Failed { attempt.explained() } else { attempt }
    }
}

impl Attempt {
    fn unanswered(CallError { may_have_run, cause }: CallError) -> Self {
        let outcome = if may_have_run { Outcome::Failed } else { Outcome::Unreached };
        let result = "connection_failed".to_owned();
        Self { outcome, result, headers: HeaderMap::new(), body: cause.into(), is_cut: false }
    }

    /// In the platform's words, if the reply is the platform's.
    fn explained(self) -> Self {
        let Some(name) = self.headers.get(REASON_HEADER).and_then(|it| it.to_str().ok()) else { return self };
        let Ok(reason) = serde_json::from_value(name.into()) else { return self };
        let said: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let body = match reason {
            Reason::RouteNotFound => "the function does not exist",
            _ => said["detail"].as_str().or(said["message"].as_str()).unwrap_or_default(),
        };
        let body = body.to_owned().into();
        Self { outcome: outcome_of(reason), result: name.to_owned(), body, ..self }
    }
}

fn outcome_of(reason: Reason) -> Outcome {
    match reason {
        Reason::RouteNotFound
        | Reason::CapacityExceeded
        | Reason::QueueTimeout
        | Reason::SpecializationFailed
        | Reason::SpecializationTimeout
        | Reason::RuntimeUnavailable => Outcome::Unreached,
        _ => Outcome::Failed,
    }
}
