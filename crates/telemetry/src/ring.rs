//! The lines of one log that are in memory, and the account of those that were lost.

use std::collections::VecDeque;

use crate::LogLine;
use crate::line::{Batch, size_of_all};

/// Of a log that is only in memory, or cannot be stored.
pub const KEPT_BYTES: usize = 1 << 20;
/// What a function may print between two rounds of the archive.
pub const UNSTORED_BYTES: usize = 4 << 20;

/// The oldest lines make room, so that the end of a flood, which says how it ended, is never lost.
#[derive(Default)]
pub struct Ring {
    batches: VecDeque<Batch>,
    bytes: usize,
    /// Lines are numbered from 0. This is the oldest that is here.
    first: u64,
    end: u64,
    /// The first line that the archive has yet to take. `None` if it takes none.
    unstored: Option<u64>,
    /// Lines that were lost just before `unstored`, and have no note yet.
    gap: u64,
    dropped: u64,
}

/// Consecutive lines, and how many were lost before them.
#[derive(Default)]
pub struct Run {
    batches: Vec<Batch>,
    /// Of the first batch's first line.
    number: u64,
    skipped: usize,
    gap: u64,
}

impl Ring {
    pub fn archived() -> Self {
        Self { unstored: Some(0), ..Self::default() }
    }

    pub fn first(&self) -> u64 {
        self.first
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    pub fn push(&mut self, batch: Batch, size: usize) {
        self.dropped = batch.iter().fold(self.dropped, |sum, line| sum.saturating_add(line.dropped));
        self.end += batch.len() as u64;
        self.bytes += size;
        self.batches.push_back(batch);
        self.shrink_to(if self.unstored.is_some() { UNSTORED_BYTES } else { KEPT_BYTES });
    }

    /// From line `next` on.
    pub fn since(&self, next: u64) -> Run {
        let (mut batches, mut number) = (Vec::new(), self.end);
        for batch in self.batches.iter().rev() {
            if number <= next {
                break;
            }
            number -= batch.len() as u64;
            batches.push(batch.clone());
        }
        batches.reverse();
        let (skipped, gap) = (next.saturating_sub(number) as usize, number.saturating_sub(next));
        Run { batches, number, skipped, gap }
    }

    /// All that is not in the archive.
    pub fn unstored(&self) -> Run {
        Run { gap: self.gap, ..self.since(self.unstored.unwrap_or(self.first)) }
    }

    /// The lines then count as stored, unless they are put back.
    pub fn take_unstored(&mut self) -> Run {
        let run = self.unstored();
        (self.unstored, self.gap) = (Some(self.end), 0);
        run
    }

    pub fn put_back(&mut self, run: Run) {
        self.gap = self.gap.saturating_add(run.gap);
        let gone = self.first.saturating_sub(run.number) as usize;
        run.batches.iter().flat_map(|batch| batch.iter()).take(gone).for_each(|line| self.lose(line));
        self.unstored = Some(run.number.max(self.first));
        self.shrink_to(KEPT_BYTES);
    }

    /// Gives up the lines that are stored, for the caller to free once it holds no lock.
    pub fn release_stored(&mut self) -> Vec<Batch> {
        let mut released = Vec::new();
        while Some(self.first) < self.unstored {
            released.extend(self.pop());
        }
        self.batches.shrink_to_fit();
        released
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes && self.batches.len() > 1 {
            let is_lost = self.unstored == Some(self.first);
            if let Some(oldest) = self.pop().filter(|_| is_lost) {
                oldest.iter().for_each(|line| self.lose(line));
                self.unstored = Some(self.first);
            }
        }
    }

    fn pop(&mut self) -> Option<Batch> {
        let oldest = self.batches.pop_front()?;
        self.bytes -= size_of_all(&oldest);
        self.first += oldest.len() as u64;
        Some(oldest)
    }

    fn lose(&mut self, line: &LogLine) {
        self.gap = self.gap.saturating_add(line.dropped.max(1));
        // The lines that a note stands for were counted when it came.
        self.dropped = self.dropped.saturating_add(u64::from(line.dropped == 0));
    }
}

impl Run {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// The note that comes before the lines, if any were lost.
    pub fn note(&self) -> Option<LogLine> {
        self.lines().next().filter(|_| self.gap > 0).map(|next| LogLine::gap(next.time, self.gap))
    }

    pub fn lines(&self) -> impl Iterator<Item = &LogLine> {
        self.batches.iter().flat_map(|batch| batch.iter()).skip(self.skipped)
    }

    pub fn to_vec(&self) -> Vec<LogLine> {
        self.note().into_iter().chain(self.lines().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn print(ring: &mut Ring, count: usize) {
        for _ in 0..count {
            let line = LogLine::new(Timestamp::UNIX_EPOCH, "a".into(), "x".repeat(50_000));
            let size = line.size();
            ring.push([line].into(), size);
        }
    }

    fn accounted_for(run: &Run) -> u64 {
        run.to_vec().iter().map(|line| line.dropped.max(1)).sum()
    }

    #[test]
    fn only_lines_that_were_never_stored_count_as_dropped() {
        let mut ring = Ring::archived();
        print(&mut ring, 50);
        assert_eq!(accounted_for(&ring.take_unstored()), 50);
        print(&mut ring, 50);
        assert_eq!(ring.dropped(), 0);
        print(&mut ring, 150);
        let run = ring.take_unstored();
        assert_eq!((accounted_for(&run), run.note().unwrap().dropped), (200, ring.dropped()));
        ring.release_stored();
        assert_eq!((ring.bytes, ring.batches.capacity()), (0, 0));
    }

    #[test]
    fn lines_that_go_during_a_write_that_fails_are_counted_once() {
        for meanwhile in [0, 30, 200] {
            let mut ring = Ring::archived();
            print(&mut ring, 100);
            let run = ring.take_unstored();
            print(&mut ring, meanwhile);
            ring.put_back(run);
            let run = ring.unstored();
            assert!(ring.bytes <= KEPT_BYTES);
            assert_eq!(accounted_for(&run), 100 + meanwhile as u64);
            assert_eq!(run.note().unwrap().dropped, ring.dropped());
        }
    }

    #[test]
    fn lines_that_were_lost_elsewhere_count_even_if_their_note_is_lost_too() {
        let (mut ring, note) = (Ring::archived(), LogLine::gap(Timestamp::UNIX_EPOCH, 1000));
        ring.push([note.clone()].into(), note.size());
        print(&mut ring, 100);
        let run = ring.unstored();
        assert_eq!((accounted_for(&run), run.note().unwrap().dropped), (1100, ring.dropped()));
    }
}
