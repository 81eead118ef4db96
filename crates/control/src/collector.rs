//! Has the artifact store collected now and then.

use std::collections::HashSet;
use std::time::Duration;

use hearth_artifacts::{Collected, Store};
use hearth_model::Digest;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

/// A blob's last use is noted only by a collection, so this is also how exact its age is.
const COLLECTIONS_PER_GRACE: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Collector {
    store: Store,
    grace: Duration,
    next: Instant,
    running: Option<JoinHandle<()>>,
}

impl Collector {
    pub fn new(store: Store, grace: Duration) -> Self {
        Self { store, grace, next: Instant::now(), running: None }
    }

    /// Nothing is lost if this is dropped.
    pub async fn due(&mut self) {
        if let Some(running) = &mut self.running {
            _ = running.await;
            self.running = None;
            self.next = Instant::now() + (self.grace / COLLECTIONS_PER_GRACE).min(LONGEST_PAUSE);
        }
        sleep_until(self.next).await;
    }

    pub fn start(&mut self, needed: HashSet<Digest>) {
        let (store, grace) = (self.store.clone(), self.grace);
        self.running = Some(tokio::task::spawn_blocking(move || match store.collect(&needed, grace) {
            Ok(Collected { archives: 0, .. }) => {}
            Ok(Collected { archives, bytes }) => {
                tracing::info!("removed unused archives: {archives}, with {} KiB", bytes.div_ceil(1024));
            }
            Err(error) => tracing::warn!("unused archives stay for now: {error}"),
        }));
    }
}
