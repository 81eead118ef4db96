//! The triggers that are running.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hearth_model::{ObjectRef, Source, Trigger, TriggerState};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::api::Api;
use crate::board::{Board, TriggerCounts};
use crate::caller::Caller;
use crate::clock::Clock;
use crate::courier::Courier;
use crate::failures::{self, Failures, RecordError};
use crate::intake::Intake;
use crate::seat::Seats;
use crate::{consumer, objects};

#[derive(Clone)]
pub struct Triggers(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    caller: Arc<dyn Caller>,
    api: Arc<dyn Api>,
    pub failures: Failures,
    pub runtime: Handle,
    tasks: TaskTracker,
    runs_started: AtomicU64,
    seats: Mutex<Seats>,
    pub owners: Mutex<HashMap<ObjectRef, Owner>>,
}

pub(crate) struct Owner {
    pub board: Arc<Board>,
    pub runs: Vec<Run>,
}

/// Dropping it stops the trigger.
pub(crate) struct Run {
    pub courier: Arc<Courier>,
    /// Only a broker's trigger has one.
    pub intake: Option<Intake>,
    task: Option<JoinHandle<()>>,
}

impl Run {
    fn topic(&self) -> Option<&String> {
        let Source::Broker(subscription) = &self.courier.trigger.source else { return None };
        Some(&subscription.topic)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.courier.stop.cancel();
    }
}

impl Triggers {
    /// They run on `runtime`, whichever runtime calls in. `record` is the file for failed messages.
    pub fn new(
        caller: Arc<dyn Caller>,
        api: Arc<dyn Api>,
        record: PathBuf,
        runtime: Handle,
    ) -> Result<Self, RecordError> {
        let failures = Failures::open(record, failures::LIMIT)?;
        let (tasks, runs_started, seats, owners) = Default::default();
        Ok(Self(Arc::new(Inner { caller, api, failures, runtime, tasks, runs_started, seats, owners })))
    }

    /// Replaces the owner's triggers. One that is the same as before goes on undisturbed.
    pub fn set(&self, owner: &ObjectRef, triggers: Vec<Trigger>) -> watch::Receiver<TriggerState> {
        let mut owners = self.0.owners.lock();
        let Owner { board, runs } = owners.entry(owner.clone()).or_insert_with(|| Owner {
            board: Board::new(self.0.runtime.clone(), self.0.failures.count(owner)),
            runs: Vec::new(),
        });
        let mut former = std::mem::take(runs);
        let mut starting = Vec::new();
        for trigger in triggers.into_iter().filter(|_| !self.0.tasks.is_closed()) {
            let index = former.iter().position(|run| run.courier.trigger.target == trigger.target);
            match index.map(|index| former.swap_remove(index)) {
                Some(run) if run.courier.trigger == trigger => runs.push(run),
                previous => starting.push((self.0.runs_started.fetch_add(1, Relaxed), trigger, previous)),
            }
        }
        let numbers = runs.iter().map(|run| run.courier.run).chain(starting.iter().map(|it| it.0));
        board.keep_lines(&Vec::from_iter(numbers));
        for (number, trigger, previous) in starting {
            let courier = Courier::new(trigger, number, board.clone(), self.0.caller.clone());
            runs.push(self.start(Arc::new(courier), previous));
        }
        board.subscribe()
    }

    /// Its record of failed messages goes with it.
    pub fn remove(&self, owner: &ObjectRef) {
        let Some(Owner { mut runs, .. }) = self.0.owners.lock().remove(owner) else { return };
        let consumers = runs.iter_mut().filter(|run| run.intake.is_some()).filter_map(|run| run.task.take());
        let (consumers, inner, owner) = (Vec::from_iter(consumers), self.0.clone(), owner.clone());
        let is_cleared = self.0.failures.count(&owner) == 0 && consumers.is_empty();
        if !is_cleared {
            self.0.tasks.spawn_on(inner.forget(owner, consumers), &self.0.runtime);
        }
    }

    pub fn counts(&self) -> Vec<(ObjectRef, TriggerCounts)> {
        self.0.owners.lock().iter().map(|(name, owner)| (name.clone(), owner.board.counts())).collect()
    }

    /// Starts nothing more, and waits for the events that are with their functions.
    pub async fn stop_all(&self) {
        self.0.tasks.close();
        self.0.owners.lock().values_mut().for_each(|owner| owner.runs.clear());
        self.0.tasks.wait().await;
    }

    fn start(&self, courier: Arc<Courier>, previous: Option<Run>) -> Run {
        let intake = match &courier.trigger.source {
            Source::Broker(subscription) => {
                // A mended password must not skip what was sent while it was wrong.
                let earlier = previous.as_ref().filter(|run| run.topic() == Some(&subscription.topic));
                let since =
                    earlier.and_then(|run| run.intake.as_ref()).map_or_else(Timestamp::now, Intake::since);
                let seat = self.0.seats.lock().find(&courier.trigger.owner, &subscription.reader);
                Some(Intake::new(courier.clone(), subscription, self.0.failures.clone(), seat, since))
            }
            Source::Clock { .. } | Source::Objects(_) => None,
        };
        let work = self.0.clone().work(courier.clone(), intake.clone());
        Run { courier, intake, task: Some(self.0.tasks.spawn_on(work, &self.0.runtime)) }
    }
}

impl Inner {
    async fn work(self: Arc<Self>, courier: Arc<Courier>, intake: Option<Intake>) {
        // The larger futures are boxed, so that a schedule does not hold the room for them.
        match (&courier.trigger.source, intake) {
            (Source::Clock { schedule, start, payload }, _) => {
                Clock { schedule, start: *start, payload }.run(&courier, &*self.api, &self.tasks).await;
            }
            (Source::Objects(watch), _) => _ = Box::pin(objects::follow(&courier, &*self.api, watch)).await,
            (Source::Broker(subscription), Some(intake)) => {
                Box::pin(consumer::run(&courier, subscription, &intake)).await;
            }
            (Source::Broker(_), None) => {}
        }
    }

    async fn forget(self: Arc<Self>, owner: ObjectRef, consumers: Vec<JoinHandle<()>>) {
        futures::future::join_all(consumers).await;
        // One of the same name that has come meanwhile inherits the record.
        if !self.owners.lock().contains_key(&owner)
            && let Err(error) = self.failures.remove(&owner, None).await
        {
            tracing::warn!("{error}");
        }
    }
}
