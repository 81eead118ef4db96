//! A watch: a cursor on the history that moves when its client reads, and so has no queue to fill.

use std::mem;
use std::time::Duration;

use futures::Stream;
use tokio::time::{Instant, timeout_at};

use super::events;
pub use super::events::Events;
use crate::limits;
use crate::status::{ApiError, Result};
use crate::store::{Page, Position, Source, blocking};

const INITIAL_PAGE: Option<usize> = Some(500);

pub struct WatchOptions {
    pub start: Start,
    pub bookmarks: bool,
    pub timeout: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Start {
    Now,
    After(u64),
    /// With every object that exists, and if `mark_end`, a bookmark after the last.
    Existing {
        not_older_than: u64,
        mark_end: bool,
    },
}

enum Phase {
    SendPage { page: Page, mark_end: bool },
    ReadPage { from: Position, mark_end: bool },
    Follow { cursor: u64 },
    Fail(ApiError),
    Ended,
}

struct Watch {
    source: Source,
    events: Events,
    phase: Phase,
    bookmarks: bool,
    next_bookmark: Instant,
    deadline: Instant,
}

/// Fixes the starting point before it returns, so no write after the response's head is missed.
pub async fn start(
    source: Source,
    events: Events,
    options: WatchOptions,
) -> Result<impl Stream<Item = Vec<u8>>> {
    let phase = match options.start {
        Start::Now => Phase::Follow { cursor: source.revision().await? },
        Start::After(cursor) if cursor > source.revision().await? => {
            Phase::Fail(ApiError::never_issued(cursor))
        }
        Start::After(cursor) => match source.history().since(cursor, &events.selector, 0) {
            Ok(_) => Phase::Follow { cursor },
            Err(expired) => Phase::Fail(expired),
        },
        Start::Existing { not_older_than, mark_end } => {
            let page = source.list(&events.selector, None, INITIAL_PAGE).await?;
            if not_older_than > page.revision {
                return Err(ApiError::version_too_large(not_older_than, page.revision));
            }
            Phase::SendPage { page, mark_end }
        }
    };
    let now = Instant::now();
    let watch = Watch {
        source,
        events,
        phase,
        bookmarks: options.bookmarks,
        next_bookmark: now + limits::BOOKMARK_INTERVAL,
        deadline: now + options.timeout,
    };
    Ok(futures::stream::unfold(watch, |mut watch| async { Some((watch.next_lines().await?, watch)) }))
}

impl Watch {
    async fn next_lines(&mut self) -> Option<Vec<u8>> {
        loop {
            let step = match mem::replace(&mut self.phase, Phase::Ended) {
                Phase::SendPage { page, mark_end } => self.send_page(page, mark_end).await,
                Phase::ReadPage { from, mark_end } => self.read_page(from, mark_end).await,
                Phase::Follow { cursor } => self.follow(cursor).await,
                Phase::Fail(error) => Err(error),
                Phase::Ended => return None,
            };
            match step {
                Ok((lines, next)) => {
                    self.phase = next;
                    if !lines.is_empty() {
                        return Some(lines);
                    }
                }
                Err(error) => return Some(events::error(&error)),
            }
        }
    }

    async fn read_page(&self, from: Position, mark_end: bool) -> Result<(Vec<u8>, Phase)> {
        let page = self.source.list(&self.events.selector, Some(from), INITIAL_PAGE).await?;
        Ok((Vec::new(), Phase::SendPage { page, mark_end }))
    }

    async fn send_page(&self, page: Page, mark_end: bool) -> Result<(Vec<u8>, Phase)> {
        let (next, cursor, events) = (page.next(), page.revision, self.events.clone());
        let mut lines = blocking(move || events.existing(page.items)).await?;
        if let Some(from) = next {
            return Ok((lines, Phase::ReadPage { from, mark_end }));
        }
        if mark_end {
            lines.extend(self.events.bookmark(cursor, true));
        }
        Ok((lines, Phase::Follow { cursor }))
    }

    async fn follow(&mut self, cursor: u64) -> Result<(Vec<u8>, Phase)> {
        let history = self.source.history();
        // Changes and the clock both end the wait, and both are looked at below.
        let _ = timeout_at(self.deadline.min(self.next_bookmark), self.source.reach(cursor + 1)).await;
        let batch = history.since(cursor, &self.events.selector, limits::BATCH_BYTES)?;
        let (cursor, events) = (batch.through, self.events.clone());
        let mut lines = Vec::new();
        if !batch.changes.is_empty() {
            lines = blocking(move || events.changes(&batch.changes)).await?;
        }
        let now = Instant::now();
        if now >= self.deadline.min(self.next_bookmark) {
            self.next_bookmark = now + limits::BOOKMARK_INTERVAL;
            if self.bookmarks {
                lines.extend(self.events.bookmark(cursor, false));
            }
        }
        Ok((lines, if now >= self.deadline { Phase::Ended } else { Phase::Follow { cursor } }))
    }
}
