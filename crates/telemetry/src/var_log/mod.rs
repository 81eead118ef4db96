//! Copies what a container writes to files under its `/var/log` into a log.

mod tails;
mod watcher;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;

use crate::LineWriter;
pub use tails::MAX_FOLDERS;
use tails::Tails;
use watcher::Watcher;

/// Between passes over a folder that keeps changing.
const PAUSE: Duration = Duration::from_millis(100);

static WATCHER: OnceCell<Arc<Watcher>> = OnceCell::const_new();

pub struct Collector {
    folder: PathBuf,
    writer: Box<dyn Fn() -> LineWriter + Send>,
    on_gap: Option<Box<dyn FnOnce(io::Error) + Send>>,
    watcher: &'static Watcher,
    changed: Arc<Notify>,
    tails: Tails,
}

impl Collector {
    /// Each file gets a `writer`. `on_gap` is told the first time that something has to be left out.
    pub async fn new(
        folder: PathBuf,
        writer: impl Fn() -> LineWriter + Send + 'static,
        on_gap: impl FnOnce(io::Error) + Send + 'static,
    ) -> io::Result<Self> {
        Ok(Self {
            folder,
            writer: Box::new(writer),
            on_gap: Some(Box::new(on_gap)),
            watcher: WATCHER.get_or_try_init(async || Watcher::start()).await?,
            changed: Arc::default(),
            tails: Tails::default(),
        })
    }

    /// Reads the folder a last time once `ended` is cancelled.
    pub async fn run(mut self, ended: CancellationToken) {
        loop {
            let is_last = ended.is_cancelled();
            self = match tokio::task::spawn_blocking(move || self.pass()).await {
                Ok(collector) if !is_last => collector,
                _ => return,
            };
            let changed = &self.changed;
            let next = async { tokio::join!(changed.notified(), tokio::time::sleep(PAUSE)) };
            ended.run_until_cancelled(next).await;
        }
    }

    fn pass(mut self) -> Self {
        let watch = |folder: &_| self.watcher.tell(folder, &self.changed);
        if let Err(error) = self.tails.catch_up(&self.folder, watch, &self.writer)
            && let Some(on_gap) = self.on_gap.take()
        {
            on_gap(error);
        }
        self
    }
}
