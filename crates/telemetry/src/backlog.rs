//! Reads a log's past, from the archive and from memory.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use jiff::Timestamp;

use crate::archive::Extent;
use crate::ring::KEPT_BYTES;
use crate::{Filter, Log, LogLine, LogReader};

/// Carries [`Backlog::kept_since`] in the API's reply.
pub const KEPT_SINCE_HEADER: &str = "x-hearth-log-kept-since";

/// The lines up to one moment, oldest first and a file at a time. Each step may wait for the disk.
pub struct Backlog {
    stored: VecDeque<Extent>,
    /// Those after the stored ones, already filtered.
    newest: Vec<LogLine>,
    filter: Filter,
    kept_since: Option<Timestamp>,
}

impl Log {
    /// The lines so far, and a reader that starts just after them. It may wait for the disk.
    pub fn read(&self, filter: Filter) -> (Backlog, LogReader) {
        let mut receiver = self.0.ring.subscribe();
        let mut unstored = || {
            let ring = receiver.borrow_and_update();
            (ring.unstored(), ring.end())
        };
        let (stored, (run, next)) = match self.archive() {
            Some((archive, owner)) => archive.extents(owner, unstored),
            None => (VecDeque::new(), unstored()),
        };
        let mut newest = run.to_vec();
        newest.retain(|line| filter.selects(line));
        let oldest = stored.iter().filter(|file| file.follows_removed).find_map(Extent::first_time);
        let kept_since = oldest.filter(|oldest| filter.since.is_none_or(|since| since < *oldest));
        (Backlog { stored, newest, filter, kept_since }, LogReader { ring: receiver, next })
    }
}

impl Backlog {
    /// The time of the log's oldest line, if older ones have made room that might have been among these.
    pub fn kept_since(&self) -> Option<Timestamp> {
        self.kept_since
    }

    /// Leaves only the last `count` lines.
    pub fn tail(self, mut count: usize) -> Self {
        self.last_while(|_| count.checked_sub(1).inspect(|left| count = *left).is_some())
    }

    /// As much of the end as can be read in a moment.
    pub fn recent(self) -> Vec<LogLine> {
        let mut bytes = 0;
        self.last_while(|line| {
            let has_room = bytes < KEPT_BYTES;
            bytes += line.size();
            has_room
        })
        .newest
    }

    fn last_while(mut self, mut is_wanted: impl FnMut(&LogLine) -> bool) -> Self {
        let mut kept = Vec::new();
        let mut keep = |line: LogLine| {
            if !is_wanted(&line) {
                return ControlFlow::Break(());
            }
            kept.push(line);
            ControlFlow::Continue(())
        };
        let mut flow = self.newest.drain(..).rev().try_for_each(&mut keep);
        while let (ControlFlow::Continue(()), Some(extent)) = (flow, self.stored.pop_back()) {
            flow = extent.read(&self.filter).lines().rev().try_for_each(&mut keep);
        }
        kept.reverse();
        let kept_since = self.kept_since.filter(|_| flow.is_continue());
        Self { stored: VecDeque::new(), newest: kept, filter: self.filter, kept_since }
    }
}

impl Iterator for Backlog {
    /// Never empty.
    type Item = Vec<LogLine>;

    fn next(&mut self) -> Option<Vec<LogLine>> {
        while let Some(extent) = self.stored.pop_front() {
            let lines = Vec::from_iter(extent.read(&self.filter).lines());
            if !lines.is_empty() {
                return Some(lines);
            }
        }
        Some(std::mem::take(&mut self.newest)).filter(|lines| !lines.is_empty())
    }
}
