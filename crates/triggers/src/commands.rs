//! What an operator can have a trigger do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hearth_model::{ObjectRef, Source};
use serde::Serialize;

use crate::board::Board;
use crate::courier::{Courier, Outcome};
use crate::engine::Triggers;
use crate::event::{Change, Event, Kind};
use crate::failures::{RecordError, Recorded};
use crate::intake::Intake;

/// A replay that has taken this long answers, and is asked to go on.
const BATCH_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("the trigger {0} is not running; its status says why")]
    NotRunning(ObjectRef),
    #[error(transparent)]
    Record(#[from] RecordError),
}

#[derive(Serialize)]
pub struct Fired {
    function: Arc<str>,
    succeeded: bool,
    result: String,
    body: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    succeeded: u64,
    failed: u64,
    last_error: Option<String>,
    /// Where to go on from. `None` at the end.
    next: Option<i64>,
}

type Running = Vec<(Arc<Courier>, Option<Intake>)>;

impl Triggers {
    /// Calls each function once, as an event with this body would. No broker hears of it.
    pub async fn fire(&self, owner: &ObjectRef, body: Bytes) -> Result<Vec<Fired>, CommandError> {
        let calls = self.running(owner)?.into_iter().map(|(courier, _)| fire(courier, body.clone()));
        Ok(futures::future::join_all(calls).await)
    }

    pub async fn failures(&self, owner: &ObjectRef, after: i64) -> Result<Vec<Recorded>, CommandError> {
        self.board(owner)?;
        Ok(self.0.failures.list(owner, after).await?)
    }

    pub async fn discard(&self, owner: &ObjectRef) -> Result<u64, CommandError> {
        let discarded = self.remove_recorded(owner, None).await?;
        self.board(owner)?.publish_now();
        Ok(discarded)
    }

    /// Gives a batch of the recorded messages one more attempt each. Those that fail stay.
    pub async fn replay(&self, owner: &ObjectRef, after: i64) -> Result<Replayed, CommandError> {
        let (running, began, mut replayed) = (self.running(owner)?, Instant::now(), Replayed::default());
        let page = self.0.failures.list(owner, after).await?;
        for Recorded { id, function, .. } in page.iter().take_while(|_| began.elapsed() < BATCH_TIME) {
            replayed.next = Some(*id);
            let Some(message) = self.0.failures.message(owner, *id).await? else { continue };
            let run = running.iter().find(|(courier, _)| *courier.trigger.target.name == **function);
            // A trigger with one function may have been pointed at its successor.
            let run = run.or(running.first().filter(|_| running.len() == 1));
            let outcome = match run.and_then(|(_, intake)| intake.as_ref()) {
                Some(intake) => intake.replay(&message).await,
                None => Err(format!("the trigger no longer selects {function}")),
            };
            match outcome {
                Ok(()) => replayed.succeeded += self.remove_recorded(owner, Some(*id)).await?,
                Err(error) => (replayed.failed, replayed.last_error) = (replayed.failed + 1, Some(error)),
            }
        }
        self.board(owner)?.publish_now();
        // The listing alone may have taken all the time.
        replayed.next = replayed.next.or(page.first().map(|_| after));
        Ok(replayed)
    }

    async fn remove_recorded(&self, owner: &ObjectRef, id: Option<i64>) -> Result<u64, CommandError> {
        let board = self.board(owner)?;
        let removed = self.0.failures.remove(owner, id).await?;
        board.note(|state| state.recorded_failures = self.0.failures.count(owner));
        Ok(removed)
    }

    fn board(&self, owner: &ObjectRef) -> Result<Arc<Board>, CommandError> {
        let board = self.0.owners.lock().get(owner).map(|it| it.board.clone());
        board.ok_or_else(|| CommandError::NotRunning(owner.clone()))
    }

    fn running(&self, owner: &ObjectRef) -> Result<Running, CommandError> {
        let owners = self.0.owners.lock();
        let runs = owners.get(owner).into_iter().flat_map(|it| &it.runs);
        let running: Running = runs.map(|run| (run.courier.clone(), run.intake.clone())).collect();
        if running.is_empty() { Err(CommandError::NotRunning(owner.clone())) } else { Ok(running) }
    }
}

async fn fire(courier: Arc<Courier>, body: Bytes) -> Fired {
    let event = match &courier.trigger.source {
        Source::Clock { payload, .. } if body.is_empty() => Event::new(Kind::Tick, payload.clone()),
        Source::Clock { .. } => Event::new(Kind::Tick, body),
        Source::Objects(_) => Event::new(Kind::Object(Change::Added), body),
        Source::Broker(subscription) => {
            Event { subject: &subscription.topic, ..Event::new(Kind::Message, body) }
        }
    };
    let attempt = courier.attempt(&event, 0).await;
    Fired {
        function: courier.trigger.target.name.clone(),
        succeeded: attempt.outcome == Outcome::Succeeded,
        body: String::from_utf8_lossy(&attempt.body).into_owned(),
        result: attempt.result,
    }
}
