//! A member of the consumer group. It never waits for the function, so it stays in the group however
//! long a message takes.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Message as _, Offset, TopicPartitionList};
use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;

use super::complaints::{self, Complaints};
use super::lane::{self, Feed};
use super::lookout::{self, Sighting};
use super::positions::{self, Committed, Positions};
use super::{News, Plan, no_thread, prefetch, settings};

const TICK: Duration = Duration::from_millis(200);
const TICK_WHILE_PAUSED: Duration = Duration::from_millis(20);
const COMMIT_INTERVAL: Duration = Duration::from_millis(200);
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// For the messages that are with the function when their partitions are revoked.
const TIME_TO_FINISH: Duration = Duration::from_secs(3);
/// Longer than the group waits for a member that has died.
const TIME_TO_JOIN: Duration = Duration::from_secs(15);
/// Nothing tells when the request to leave has gone out. If it has not, the session runs out instead.
const TIME_TO_SAY_GOODBYE: Duration = Duration::from_millis(200);

pub fn run(plan: &Plan, news: &Sender<News>, leave: &CancellationToken) -> Result<(), String> {
    let Some(found) = lookout::wait_for_topic(plan, news, leave)? else { return Ok(()) };
    let client: BaseConsumer<Callbacks> = settings::member(plan, found.partitions)
        .create_with_context(Callbacks::default())
        .map_err(settings::unusable)?;
    let mut member = Member {
        client: &client,
        plan,
        news,
        first_new: if found.was_missing { 0 } else { found.partitions.try_into().unwrap_or(i32::MAX) },
        partitions: BTreeMap::new(),
        held_bytes: 0,
        has_paused: false,
        committed_at: Instant::now(),
        joining_since: Some(Instant::now()),
        reported: None,
    };
    let sighting = Mutex::new(Sighting::Topic { partitions: found.partitions, leaderless: None });
    thread::scope(|scope| {
        let (_keep_looking, ended) = mpsc::channel();
        thread::Builder::new()
            .name("kafka-lookout".to_owned())
            .spawn_scoped(scope, || keep_looking(&client, plan, &sighting, ended))
            .map_err(no_thread)?;
        let outcome = member.serve(&sighting, leave);
        if let Err(why) = &outcome {
            // Closing may take a while, and the status should not wait for it.
            member.tell(News::Failed(why.clone()));
        }
        // After a failure the next client takes this one's place, which spares the group a rebalance.
        member.close(outcome.is_ok());
        Ok(())
    })
}

fn keep_looking(client: &BaseConsumer<Callbacks>, plan: &Plan, seen: &Mutex<Sighting>, ended: Receiver<()>) {
    while ended.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let sighting = lookout::look(client, plan, || client.context().complaints.about_connection());
        *seen.lock() = sighting;
    }
}

struct Member<'a> {
    client: &'a BaseConsumer<Callbacks>,
    plan: &'a Plan,
    news: &'a Sender<News>,
    /// Partitions from this one on were made after the trigger.
    first_new: i32,
    partitions: BTreeMap<i32, Partition>,
    /// By all lanes. What they have handled is taken off at each tick.
    held_bytes: usize,
    has_paused: bool,
    committed_at: Instant,
    joining_since: Option<Instant>,
    reported: Option<Result<(), String>>,
}

struct Partition {
    feed: Feed,
    committed: i64,
    held_when_paused: Option<usize>,
}

impl Member<'_> {
    fn serve(&mut self, sighting: &Mutex<Sighting>, leave: &CancellationToken) -> Result<(), String> {
        let client = self.client;
        client.subscribe(&[&self.plan.topic]).map_err(|error| self.failure(error))?;
        let mut ticked_at = Instant::now();
        loop {
            match client.poll(if self.has_paused { TICK_WHILE_PAUSED } else { TICK }) {
                Some(Ok(message)) => {
                    self.take(&message).map_err(|error| self.failure(error))?;
                    if ticked_at.elapsed() < TICK_WHILE_PAUSED {
                        continue;
                    }
                }
                Some(Err(error)) => self.judge(error)?,
                None => {}
            }
            if leave.is_cancelled() {
                return Ok(());
            }
            self.tick().map_err(|error| self.failure(error))?;
            let seen = sighting.lock().clone();
            self.report(seen)?;
            ticked_at = Instant::now();
        }
    }

    fn take(&mut self, message: &BorrowedMessage<'_>) -> KafkaResult<()> {
        let lanes = self.partitions.len();
        let Some(partition) = self.partitions.get_mut(&message.partition()) else { return Ok(()) };
        self.held_bytes += partition.feed.push(message);
        let held = partition.feed.held_bytes();
        if partition.held_when_paused.is_none() && prefetch::is_full(held, self.held_bytes, lanes) {
            partition.held_when_paused = Some(held);
            self.has_paused = true;
            self.client
                .pause(&positions::list(&self.plan.topic, [(message.partition(), Offset::Invalid)])?)?;
        }
        Ok(())
    }

    fn judge(&self, error: KafkaError) -> Result<(), String> {
        match error.rdkafka_error_code() {
            Some(code) if complaints::is_about_connection(code) => Ok(()),
            // The lookout tells whether the topic is gone, and the library rejoins after a long pause.
            Some(RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::PollExceeded) => Ok(()),
            _ => Err(self.failure(self.client.context().complaints.last_reason())),
        }
    }

    fn tick(&mut self) -> KafkaResult<()> {
        let rebalance = self.client.context().rebalance.lock().take();
        match rebalance {
            Some(Rebalance::Assign(partitions)) => self.assign(&partitions).inspect_err(|_| {
                // The library cannot close while it waits for an answer.
                let _ = self.client.assign(&TopicPartitionList::new());
            })?,
            Some(Rebalance::Revoke) => self.revoke()?,
            None => {}
        }
        self.held_bytes = self.partitions.values().map(|partition| partition.feed.held_bytes()).sum();
        self.resume(prefetch::wants_more)?;
        if self.committed_at.elapsed() >= COMMIT_INTERVAL {
            let again = self.client.context().commit_failed.swap(false, Relaxed);
            self.commit(again, CommitMode::Async)?;
        }
        Ok(())
    }

    fn assign(&mut self, partitions: &[i32]) -> KafkaResult<()> {
        let Self { client, plan, .. } = *self;
        let Committed { positions: mut starts, by_hearth } = positions::committed(client, plan, partitions)?;
        let unread: Vec<i32> = partitions.iter().copied().filter(|id| !starts.contains_key(id)).collect();
        let initial = positions::initial(client, plan, &unread, if by_hearth { 0 } else { self.first_new })?;
        starts.extend(&initial);
        if starts.len() < partitions.len() {
            return Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable));
        }
        // Until these are committed, a restart would skip what was sent in the meantime.
        match self.send_commit(&initial, CommitMode::Sync) {
            Ok(()) => self.joining_since = None,
            // Another assignment follows.
            Err(KafkaError::ConsumerCommit(
                RDKafkaErrorCode::RebalanceInProgress | RDKafkaErrorCode::IllegalGeneration,
            )) => {}
            Err(error) => return Err(error),
        }
        client.assign(&positions::to_list(&plan.topic, &starts)?)?;
        for (id, start) in starts {
            let (feed, lane) = lane::open(&plan.topic, id, start);
            self.partitions.insert(id, Partition { feed, committed: start, held_when_paused: None });
            self.tell(News::Assigned(lane));
        }
        Ok(())
    }

    fn revoke(&mut self) -> KafkaResult<()> {
        let started = Instant::now();
        self.joining_since.get_or_insert(started);
        self.partitions.values().for_each(|partition| partition.feed.revoke());
        while self.partitions.values().any(|p| p.feed.is_busy()) && started.elapsed() < TIME_TO_FINISH {
            thread::sleep(Duration::from_millis(5));
        }
        // The library rejoins only once this commit is answered. A pause would outlast the assignment.
        let released = self.commit(true, CommitMode::Async).and(self.resume(|_, _| true));
        self.partitions.clear();
        self.client.unassign().and(released)
    }

    fn resume(&mut self, is_due: impl Fn(usize, usize) -> bool) -> KafkaResult<()> {
        let mut due = Vec::new();
        for (&id, Partition { feed, held_when_paused, .. }) in &mut self.partitions {
            if held_when_paused.take_if(|then| is_due(feed.held_bytes(), *then)).is_some() {
                due.push((id, Offset::Invalid));
            }
        }
        self.has_paused = self.partitions.values().any(|partition| partition.held_when_paused.is_some());
        if due.is_empty() { Ok(()) } else { self.client.resume(&positions::list(&self.plan.topic, due)?) }
    }

    fn commit(&mut self, even_unchanged: bool, mode: CommitMode) -> KafkaResult<()> {
        self.committed_at = Instant::now();
        let mut due = Positions::new();
        for (&id, partition) in &mut self.partitions {
            let position = partition.feed.position();
            if std::mem::replace(&mut partition.committed, position) != position || even_unchanged {
                due.insert(id, position);
            }
        }
        self.send_commit(&due, mode)
    }

    fn send_commit(&self, due: &Positions, mode: CommitMode) -> KafkaResult<()> {
        if due.is_empty() {
            return Ok(());
        }
        self.client.commit(&positions::to_list(&self.plan.topic, due)?, mode)
    }

    fn report(&mut self, sighting: Sighting) -> Result<(), String> {
        let Plan { topic, group, .. } = self.plan;
        let complaints = &self.client.context().complaints;
        let state = match (sighting, self.joining_since.map(|since| since.elapsed())) {
            // One that is made again has other offsets, so all starts afresh.
            (Sighting::NoTopic, _) => return Err(lookout::no_topic(self.plan)),
            (Sighting::Trouble(why), _) => Err(why),
            (Sighting::Topic { leaderless: Some(id), .. }, _) => {
                Err(format!("partition {id} of the Kafka topic \"{topic}\" has no leader. Check its brokers"))
            }
            (Sighting::Topic { .. }, None) => Ok(()),
            (Sighting::Topic { .. }, Some(waited)) => match complaints.about_connection() {
                Some(why) if waited > LOOK_INTERVAL * 2 => Err(why),
                None if waited > TIME_TO_JOIN => Err(format!(
                    "Kafka has not let this consumer into the group \"{group}\" yet. Check the group's \
                     other members, and that the topic __consumer_offsets is available"
                )),
                _ => return Ok(()),
            },
        };
        if self.reported.as_ref() != Some(&state) {
            if state.is_ok() {
                complaints.forget();
            }
            self.tell(state.clone().map_or_else(News::Interrupted, |()| News::Connected));
            self.reported = Some(state);
        }
        Ok(())
    }

    fn close(&mut self, leaves_group: bool) {
        let callbacks = self.client.context();
        callbacks.is_closing.store(true, Relaxed);
        if let Err(error) = self.commit(true, CommitMode::Sync) {
            tracing::debug!(group = self.plan.group, "the last commit to Kafka failed: {error}");
        }
        self.partitions.clear();
        if let Some(rebalance) = callbacks.rebalance.lock().take() {
            decline(self.client, &rebalance);
        }
        if leaves_group {
            // A static member that merely closes keeps its partitions until its session runs out.
            self.client.unsubscribe();
            let started = Instant::now();
            while started.elapsed() < TIME_TO_SAY_GOODBYE {
                self.client.poll(TICK_WHILE_PAUSED);
            }
        }
    }

    fn tell(&self, news: News) {
        // If nobody listens, this member has also been told to leave.
        let _ = self.news.blocking_send(news);
    }

    fn failure(&self, why: impl std::fmt::Display) -> String {
        let Plan { topic, group, .. } = self.plan;
        let complaint = self.client.context().complaints.about_connection();
        let advice = "Check that this user may use both, and the broker's log";
        format!(
            "cannot read the Kafka topic \"{topic}\" in the group \"{group}\": {why}. {}",
            complaint.map_or(advice.to_owned(), |complaint| format!("Before that, {complaint}"))
        )
    }
}

enum Rebalance {
    Assign(Vec<i32>),
    Revoke,
}

/// What the library says during a poll, for the member to act on after it.
#[derive(Default)]
struct Callbacks {
    complaints: Complaints,
    /// The library waits until this is answered, so there is never a second.
    rebalance: Mutex<Option<Rebalance>>,
    commit_failed: AtomicBool,
    is_closing: AtomicBool,
}

impl ClientContext for Callbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        // rdkafka's `commit_callback` is never called for a commit that is not waited for.
        if facility == "COMMITFAIL" {
            self.commit_failed.store(true, Relaxed);
        }
        self.complaints.log(level, facility, line);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }
}

impl ConsumerContext for Callbacks {
    fn rebalance(&self, client: &BaseConsumer<Self>, kind: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let rebalance = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                Rebalance::Assign(list.elements().iter().map(|entry| entry.partition()).collect())
            }
            _ => Rebalance::Revoke,
        };
        if self.is_closing.load(Relaxed) {
            decline(client, &rebalance);
        } else {
            *self.rebalance.lock() = Some(rebalance);
        }
    }
}

fn decline(client: &BaseConsumer<Callbacks>, rebalance: &Rebalance) {
    let _ = match rebalance {
        Rebalance::Assign(_) => client.assign(&TopicPartitionList::new()),
        Rebalance::Revoke => client.unassign(),
    };
}
