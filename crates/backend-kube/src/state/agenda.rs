//! What is to be reviewed, now or later, and whose turn it is to be written.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use hearth_model::{Digest, ObjectRef};
use hearth_wire::PodName;

use crate::pods::DeploymentName;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(15);

/// In the order of review: each depends on those before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Pod(PodName),
    Deployment(DeploymentName),
    Version(Digest),
    Pool(ObjectRef),
    Target(ObjectRef),
}

/// Something that has one call to the API at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Pod(PodName),
    Deployment(DeploymentName),
}

#[derive(Default)]
pub struct Agenda {
    touched: BTreeSet<Item>,
    alarms: BTreeSet<(Instant, Item)>,
    /// The second waits for the first, so that clearing up never holds up a start.
    turns: [VecDeque<Subject>; 2],
    queued: HashSet<Subject>,
    busy: HashSet<Subject>,
    /// The last pause after a failed call, and its end.
    pauses: HashMap<Subject, (Duration, Instant)>,
}

impl Agenda {
    pub fn touch(&mut self, item: impl Into<Item>) {
        self.touched.insert(item.into());
    }

    /// If the time has not come, the item is reviewed again once it has.
    pub fn has_come(&mut self, time: Instant, now: Instant, item: impl Into<Item>) -> bool {
        if time > now {
            self.alarms.insert((time, item.into()));
        }
        time <= now
    }

    pub fn next_alarm(&self) -> Option<Instant> {
        self.alarms.first().map(|(time, _)| *time)
    }

    pub fn next_review(&mut self, now: Instant) -> Option<Item> {
        while self.next_alarm().is_some_and(|time| time <= now) {
            self.touched.extend(self.alarms.pop_first().map(|(_, item)| item));
        }
        self.touched.pop_first()
    }

    pub fn queue(&mut self, subject: Subject, can_wait: bool) {
        if self.queued.insert(subject.clone()) {
            self.turns[usize::from(can_wait)].push_back(subject);
        }
    }

    pub fn has_writes(&self) -> bool {
        !self.queued.is_empty()
    }

    /// One that is passed over is queued again by the review that ends its call or its pause.
    pub fn next_turn(&mut self, now: Instant) -> Option<Subject> {
        loop {
            let subject = self.turns.iter_mut().find_map(VecDeque::pop_front)?;
            self.queued.remove(&subject);
            if !self.busy.contains(&subject) && self.pauses.get(&subject).is_none_or(|(_, end)| *end <= now) {
                return Some(subject);
            }
        }
    }

    pub fn begin(&mut self, subject: Subject) {
        self.busy.insert(subject);
    }

    pub fn end(&mut self, subject: Subject, has_failed: bool, now: Instant) {
        self.busy.remove(&subject);
        let before = self.pauses.remove(&subject);
        if has_failed {
            let pause = before.map_or(FIRST_RETRY, |(pause, _)| (pause * 2).min(LAST_RETRY));
            self.has_come(now + pause, now, &subject);
            self.pauses.insert(subject.clone(), (pause, now + pause));
        }
        self.touch(&subject);
    }

    /// It needs no call, so none has failed.
    pub fn rest(&mut self, subject: &Subject) {
        self.pauses.remove(subject);
    }
}

impl From<&PodName> for Item {
    fn from(name: &PodName) -> Self {
        Self::Pod(name.clone())
    }
}

impl From<&DeploymentName> for Item {
    fn from(name: &DeploymentName) -> Self {
        Self::Deployment(name.clone())
    }
}

impl From<Digest> for Item {
    fn from(version: Digest) -> Self {
        Self::Version(version)
    }
}

impl From<&Subject> for Item {
    fn from(subject: &Subject) -> Self {
        match subject {
            Subject::Pod(name) => name.into(),
            Subject::Deployment(name) => name.into(),
        }
    }
}
