use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use hearth_model::ObjectRef;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

const MAX_BYTES_PER_LOG: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub time: Timestamp,
    /// The instance that printed it, or `hearth` for a note about the function.
    pub instance: Arc<str>,
    /// Which of the instance's containers, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<Arc<str>>,
    pub text: String,
}

impl LogLine {
    fn size(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

/// Every function's log. A log outlives the function's instances and versions.
#[derive(Clone, Default)]
pub struct Logs(Arc<Mutex<HashMap<ObjectRef, Log>>>);

impl Logs {
    pub fn open(&self, owner: &ObjectRef) -> Log {
        self.0.lock().entry(owner.clone()).or_default().clone()
    }

    /// Unlike `open`, never makes one.
    pub fn find(&self, owner: &ObjectRef) -> Option<Log> {
        self.0.lock().get(owner).cloned()
    }

    /// Followers end once the last writer has gone too.
    pub fn remove(&self, owner: &ObjectRef) {
        self.0.lock().remove(owner);
    }
}

#[derive(Default)]
struct Ring {
    lines: VecDeque<LogLine>,
    bytes: usize,
    /// How many older lines made room.
    dropped: u64,
}

/// One function's newest lines.
#[derive(Clone, Default)]
pub struct Log(watch::Sender<Ring>);

impl Log {
    pub(crate) fn append(
        &self,
        instance: &Arc<str>,
        container: Option<&Arc<str>>,
        texts: impl Iterator<Item = String>,
    ) {
        let time = Timestamp::now();
        let line = |text| LogLine { time, instance: instance.clone(), container: container.cloned(), text };
        self.extend(texts.map(line));
    }

    /// Adds lines that were written elsewhere.
    pub fn extend(&self, lines: impl IntoIterator<Item = LogLine>) {
        self.0.send_modify(|ring| {
            for line in lines {
                ring.bytes += line.size();
                ring.lines.push_back(line);
                while ring.bytes > MAX_BYTES_PER_LOG
                    && let Some(oldest) = ring.lines.pop_front()
                {
                    ring.bytes -= oldest.size();
                    ring.dropped += 1;
                }
            }
        });
    }

    /// Records something that happened to the function, as opposed to something it printed.
    pub fn note(&self, text: &str) {
        self.append(&"hearth".into(), None, text.lines().map(str::to_owned));
    }

    /// The newest lines that fit in `max_bytes`, as plain text.
    pub fn text(&self, max_bytes: usize) -> String {
        let ring = self.0.borrow();
        let mut bytes = 0;
        let fits = |line: &&LogLine| {
            bytes += line.text.len() + 1;
            bytes <= max_bytes
        };
        let skipped = ring.lines.len() - ring.lines.iter().rev().take_while(fits).count();
        let start = match ring.dropped + skipped as u64 {
            0 => String::new(),
            count => format!("[{count} earlier lines are left out]\n"),
        };
        ring.lines.iter().skip(skipped).fold(start, |text, line| text + &line.text + "\n")
    }

    pub fn has_readers(&self) -> bool {
        self.0.receiver_count() > 0
    }

    /// Starts at the oldest line that is kept, or `tail` lines from the end.
    pub fn reader(&self, tail: Option<usize>) -> LogReader {
        let ring = self.0.borrow();
        let skipped = tail.map_or(0, |tail| ring.lines.len().saturating_sub(tail));
        let next = ring.dropped + skipped as u64;
        drop(ring);
        LogReader { ring: self.0.subscribe(), next }
    }
}

/// A position in a log. A reader that falls behind skips lines; it never holds a writer up.
pub struct LogReader {
    ring: watch::Receiver<Ring>,
    next: u64,
}

impl LogReader {
    /// The lines since the last call.
    pub fn take(&mut self) -> Vec<LogLine> {
        let ring = self.ring.borrow_and_update();
        let seen = self.next.saturating_sub(ring.dropped) as usize;
        self.next = ring.dropped + ring.lines.len() as u64;
        ring.lines.iter().skip(seen).cloned().collect()
    }

    /// Waits for more lines. `None` once the log has been removed.
    pub async fn follow(&mut self) -> Option<Vec<LogLine>> {
        loop {
            let lines = self.take();
            if !lines.is_empty() {
                return Some(lines);
            }
            self.ring.changed().await.ok()?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(lines: Vec<LogLine>) -> Vec<String> {
        lines.into_iter().map(|line| line.text).collect()
    }

    #[tokio::test]
    async fn a_follower_sees_the_tail_then_new_lines_then_the_end() {
        let (logs, owner) = (Logs::default(), ObjectRef::new("functions", "default", "a"));
        logs.open(&owner).note("one\ntwo");
        let mut reader = logs.open(&owner).reader(Some(1));
        assert_eq!(texts(reader.take()), ["two"]);
        logs.open(&owner).note("three");
        logs.remove(&owner);
        assert_eq!(texts(reader.follow().await.unwrap()), ["three"]);
        assert_eq!(reader.follow().await, None);
    }

    #[test]
    fn a_flood_keeps_only_the_newest_lines() {
        let log = Log::default();
        let mut reader = log.reader(None);
        (0..5000).for_each(|n| log.note(&format!("{n:01000}")));
        let lines = reader.take();
        assert!(lines.iter().map(LogLine::size).sum::<usize>() <= MAX_BYTES_PER_LOG);
        assert!(lines.last().unwrap().text.ends_with("4999"));
    }
}
