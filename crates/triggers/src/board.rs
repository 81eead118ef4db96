//! What an object's triggers have to say of themselves.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Connection, TriggerState};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::courier::Outcome;

/// Each publication is a write to the object's status.
const PERIOD: Duration = Duration::from_secs(2);
/// Lets a tick and its result be published together.
const GATHERING: Duration = Duration::from_millis(100);

pub struct Board {
    live: Mutex<Live>,
    published: watch::Sender<TriggerState>,
    runtime: Handle,
}

/// How often an object's triggers have called their functions, and how they stand now.
#[derive(Clone, Copy, Debug, Default)]
pub struct TriggerCounts {
    pub succeeded: u64,
    pub failed: u64,
    /// No handler saw the event.
    pub unreached: u64,
    pub is_connected: bool,
    pub recorded_failures: u64,
}

#[derive(Default)]
struct Live {
    succeeded: u64,
    failed: u64,
    unreached: u64,
    state: TriggerState,
    /// By the number of the run.
    lines: HashMap<u64, Line>,
    last_publication: Option<Instant>,
    is_due: bool,
}

#[derive(Default)]
struct Line {
    connection: Connection,
    stall: Option<String>,
}

impl Board {
    pub fn new(runtime: Handle, recorded_failures: u64) -> Arc<Self> {
        let state = TriggerState { recorded_failures, ..TriggerState::default() };
        let published = watch::Sender::new(state.clone());
        Arc::new(Self { live: Mutex::new(Live { state, ..Live::default() }), published, runtime })
    }

    pub fn subscribe(&self) -> watch::Receiver<TriggerState> {
        self.published.subscribe()
    }

    /// What any other run says of its connection no longer counts.
    pub fn keep_lines(&self, runs: &[u64]) {
        let mut live = self.live.lock();
        if live.lines.len() != runs.len() || runs.iter().any(|run| !live.lines.contains_key(run)) {
            live.lines = runs.iter().map(|run| (*run, live.lines.remove(run).unwrap_or_default())).collect();
            live.state.next_run = None;
            self.publish(&mut live);
        }
    }

    pub fn set_connection(&self, run: u64, connection: Connection) {
        let mut live = self.live.lock();
        let Some(line) = live.lines.get_mut(&run).filter(|line| line.connection != connection) else {
            return;
        };
        line.connection = connection.clone();
        if let Connection::Failed(why) = connection {
            live.state.last_error = Some((Timestamp::now(), why));
        }
        self.publish(&mut live);
    }

    pub fn set_stall(&self, run: u64, stall: Option<String>) {
        let mut live = self.live.lock();
        let Some(line) = live.lines.get_mut(&run).filter(|line| line.stall != stall) else { return };
        line.stall = stall;
        self.publish(&mut live);
    }

    /// For news that can wait a little.
    pub fn note(self: &Arc<Self>, change: impl FnOnce(&mut TriggerState)) {
        let mut live = self.live.lock();
        change(&mut live.state);
        if std::mem::replace(&mut live.is_due, true) {
            return;
        }
        let soonest = Instant::now() + GATHERING;
        let (due, board) =
            (live.last_publication.map_or(soonest, |it| soonest.max(it + PERIOD)), self.clone());
        self.runtime.spawn(async move {
            tokio::time::sleep_until(due).await;
            let mut live = board.live.lock();
            (live.is_due, live.last_publication) = (false, Some(Instant::now()));
            board.publish(&mut live);
        });
    }

    pub fn count(&self, outcome: Outcome) {
        let mut live = self.live.lock();
        match outcome {
            Outcome::Succeeded => live.succeeded += 1,
            Outcome::Failed => live.failed += 1,
            Outcome::Unreached => live.unreached += 1,
        }
    }

    pub fn counts(&self) -> TriggerCounts {
        let live = self.live.lock();
        let Live { succeeded, failed, unreached, ref state, .. } = *live;
        let (is_connected, recorded_failures) =
            (state.connection == Connection::Made, state.recorded_failures);
        TriggerCounts { succeeded, failed, unreached, is_connected, recorded_failures }
    }

    pub fn note_error(self: &Arc<Self>, error: String) {
        self.note(|state| state.last_error = Some((Timestamp::now(), error)));
    }

    /// For what a command has changed, since the next one may rely on it.
    pub fn publish_now(&self) {
        self.publish(&mut self.live.lock());
    }

    fn publish(&self, live: &mut Live) {
        let of_line = |line: &Line| match (&line.connection, &line.stall) {
            (Connection::Made, Some(stall)) => Connection::Stalled(stall.clone()),
            (connection, _) => connection.clone(),
        };
        live.state.connection = live.lines.values().map(of_line).max().unwrap_or_default();
        self.published.send_if_modified(|old| std::mem::replace(old, live.state.clone()) != live.state);
    }
}
