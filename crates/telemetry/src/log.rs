//! One function's log, as its writers and followers see it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use hearth_model::ObjectRef;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::LogLine;
use crate::archive::Archive;
use crate::line::{Batch, HEARTH, size_of_all};
use crate::pace::Pace;
use crate::ring::Ring;
use crate::tap::{Inlet, Share};

/// A ring makes room a batch at a time.
const MAX_BATCH_LINES: usize = 32;

/// Writing to it never waits for a disk or a reader. By default it is only in memory.
#[derive(Clone, Default)]
pub struct Log(pub(crate) Arc<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    pub ring: watch::Sender<Ring>,
    pace: Mutex<Pace>,
    outlets: Option<Outlets>,
    /// The archive has been told of new lines, and has not come for them yet.
    pub is_due: AtomicBool,
    pub is_removed: AtomicBool,
}

struct Outlets {
    owner: ObjectRef,
    archive: Option<Arc<Archive>>,
    tap: Arc<OnceLock<Inlet>>,
    share: Share,
}

impl Log {
    pub(crate) fn new(owner: ObjectRef, archive: Option<Arc<Archive>>, tap: Arc<OnceLock<Inlet>>) -> Self {
        let ring = watch::Sender::new(if archive.is_some() { Ring::archived() } else { Ring::default() });
        let outlets = Some(Outlets { owner, archive, tap, share: Share::default() });
        let (pace, is_due, is_removed) = Default::default();
        Self(Arc::new(Shared { ring, pace, outlets, is_due, is_removed }))
    }

    pub(crate) fn archive(&self) -> Option<(&Archive, &ObjectRef)> {
        let outlets = self.0.outlets.as_ref()?;
        Some((outlets.archive.as_ref()?, &outlets.owner))
    }

    pub(crate) fn downgrade(&self) -> Weak<Shared> {
        Arc::downgrade(&self.0)
    }

    /// Each line comes with the id of its request.
    pub fn append(
        &self,
        instance: &Arc<str>,
        container: Option<&Arc<str>>,
        lines: impl Iterator<Item = (Option<Arc<str>>, String)>,
    ) {
        let time = Timestamp::now();
        self.extend(lines.map(|(request, text)| LogLine {
            container: container.cloned(),
            request,
            ..LogLine::new(time, instance.clone(), text)
        }));
    }

    /// Adds lines that were written elsewhere.
    pub fn extend(&self, lines: impl IntoIterator<Item = LogLine>) {
        let mut lines = lines.into_iter().fuse().peekable();
        while lines.peek().is_some() {
            self.push(lines.by_ref().take(MAX_BATCH_LINES).collect());
        }
    }

    fn push(&self, batch: Batch) {
        let size = size_of_all(&batch);
        self.0.pace.lock().count_bytes(size, Instant::now());
        if let Some(Outlets { owner, tap, share, .. }) = &self.0.outlets {
            tap.get().inspect(|tap| tap.offer(owner, share, &batch, size));
        }
        self.0.ring.send_modify(|ring| ring.push(batch, size));
        if let Some((archive, _)) = self.archive()
            && !self.0.is_due.swap(true, SeqCst)
        {
            archive.call(self);
        }
    }

    /// Records something that happened to the function, as opposed to something it printed.
    pub fn note(&self, text: &str) {
        self.note_about(None, text);
    }

    /// Records something that happened to one request.
    pub fn note_about(&self, request: Option<&str>, text: &str) {
        let request = request.map(Arc::<str>::from);
        self.append(&HEARTH.into(), None, text.lines().map(|line| (request.clone(), line.to_owned())));
    }

    /// For the reader of an instance's output, after each read: how long to leave it unread. A function that
    /// floods its log thus waits for its own pipe, and costs the server little.
    pub fn pause(&self) -> Duration {
        self.0.pace.lock().count_read(Instant::now())
    }

    pub(crate) fn is_overdrawn(&self) -> bool {
        self.0.pace.lock().is_overdrawn(Instant::now())
    }

    /// How many lines were lost before they could be stored, here or on their way here.
    pub fn dropped(&self) -> u64 {
        self.0.ring.borrow().dropped()
    }

    /// The newest lines in memory that fit in `max_bytes`, as plain text.
    pub fn text(&self, max_bytes: usize) -> String {
        let (run, end) = {
            let ring = self.0.ring.borrow();
            (ring.since(ring.first()), ring.end())
        };
        let (lines, mut bytes) = (Vec::from_iter(run.lines()), 0);
        let fits = |line: &&&LogLine| {
            bytes += line.text.len() + 1;
            bytes <= max_bytes
        };
        let shown = lines.iter().rev().take_while(fits).count();
        let start = match end - shown as u64 {
            0 => String::new(),
            count => format!("[{count} earlier lines are left out]\n"),
        };
        lines[lines.len() - shown..].iter().fold(start, |text, line| text + &line.text + "\n")
    }

    pub fn has_readers(&self) -> bool {
        self.0.ring.receiver_count() > 0
    }

    /// Starts at the oldest line in memory, or `tail` lines from the end. [`Self::read`] also has the stored ones.
    pub fn reader(&self, tail: Option<usize>) -> LogReader {
        let receiver = self.0.ring.subscribe();
        let ring = receiver.borrow();
        let next = ring.first().max(tail.map_or(0, |tail| ring.end().saturating_sub(tail as u64)));
        drop(ring);
        LogReader { ring: receiver, next }
    }
}

/// A position in a log. A reader that falls behind gets a note in place of lines; it never holds a writer up.
pub struct LogReader {
    pub(crate) ring: watch::Receiver<Ring>,
    pub(crate) next: u64,
}

impl LogReader {
    /// The lines since the last call.
    pub fn take(&mut self) -> Vec<LogLine> {
        let ring = self.ring.borrow_and_update();
        let run = ring.since(std::mem::replace(&mut self.next, ring.end()));
        drop(ring);
        run.to_vec()
    }

    /// Waits until there are lines to take. `None` once the log has been removed.
    pub async fn wait(&mut self) -> Option<()> {
        let next = self.next;
        self.ring.wait_for(|ring| ring.end() > next).await.ok().map(drop)
    }

    /// Waits for more lines. `None` once the log has been removed.
    pub async fn follow(&mut self) -> Option<Vec<LogLine>> {
        self.wait().await?;
        Some(self.take())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Logs;
    use crate::ring::KEPT_BYTES;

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
    fn a_flood_keeps_the_newest_lines_and_the_next_log_counts_the_rest() {
        let (log, next) = (Log::default(), Log::default());
        let mut reader = log.reader(None);
        (0..5000).for_each(|n| log.note(&format!("{n:01000}")));
        let lines = reader.take();
        assert!(size_of_all(&lines[1..]) <= KEPT_BYTES);
        assert!(lines.last().unwrap().text.ends_with("4999"));
        let missed = 5001 - lines.len() as u64;
        next.extend(lines);
        assert_eq!((log.dropped(), next.dropped()), (0, missed));
        assert!(log.text(2500).starts_with("[4998 earlier lines are left out]\n"));
    }
}
