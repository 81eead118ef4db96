//! Runs builds of any dialect: each once, a few at a time, and within a time limit.

mod counts;
mod layers;
mod runs;
mod separable;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use counts::BuildCounts;
use counts::CountedBuild;
use hearth_artifacts::{Locks, Store};
use hearth_dispatch::Builder;
use hearth_model::{Build, Digest};
use hearth_telemetry::Log;
use parking_lot::Mutex;
pub(crate) use runs::{Ended, Keys, Progress, Runs};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub struct Builds(Arc<Shared>);

struct Shared {
    builder: Arc<dyn Builder>,
    store: Store,
    turns: Semaphore,
    time_limit: Duration,
    under_way: Locks<tokio::sync::Mutex<()>>,
    counts: Mutex<BuildCounts>,
}

/// One build, as both its job and whoever reports on it see it.
struct Order {
    build: Build,
    keys: Keys,
    may_reuse: bool,
    log: Log,
    has_begun: AtomicBool,
}

impl Builds {
    pub fn new(builder: Arc<dyn Builder>, store: Store, parallel: usize, time_limit: Duration) -> Self {
        let (turns, under_way) = (Semaphore::new(parallel), Locks::default());
        Self(Arc::new(Shared { builder, store, turns, time_limit, under_way, counts: Mutex::default() }))
    }

    pub(crate) fn counts(&self) -> BuildCounts {
        self.0.counts.lock().clone()
    }

    pub(crate) fn builder(&self) -> &dyn Builder {
        &*self.0.builder
    }

    async fn run(&self, order: &Order) -> Result<Digest, String> {
        match order.keys.of_settings {
            Some(settings) => self.run_in_layers(order, settings).await,
            None => self.run_once(order, &order.build, order.keys.whole).await,
        }
    }

    /// `build` is the order's, or a part of that.
    async fn run_once(&self, order: &Order, build: &Build, key: Digest) -> Result<Digest, String> {
        let Shared { builder, store, turns, time_limit, .. } = &*self.0;
        let mut counted = CountedBuild::waiting(&self.0.counts);
        // The second of two identical builds waits, and then finds the first one's result.
        let twins = self.0.under_way.of(key);
        let _first = twins.lock().await;
        if order.may_reuse
            && let Some(result) = on_disk(store, move |store| store.built(key)).await?
        {
            order.has_begun.store(true, Relaxed);
            order.log.note("hearth: using the result of an earlier build of the same source and settings");
            counted.reuse();
            return Ok(result);
        }
        let _turn = turns.acquire().await;
        order.has_begun.store(true, Relaxed);
        counted.begin();
        let building = tokio::time::timeout(*time_limit, builder.build(build.clone(), order.log.clone()));
        let ended = building.await;
        counted.end(matches!(ended, Ok(Ok(_))));
        let result = ended.map_err(|_| {
            format!("it did not finish within {} s (the server's --build-timeout)", time_limit.as_secs())
        })??;
        if let Err(error) = on_disk(store, move |store| store.record_build(key, result)).await? {
            tracing::warn!("a build's result will not be reused: {error}");
        }
        Ok(result)
    }
}

pub(crate) async fn on_disk<T: Send + 'static>(
    store: &Store,
    work: impl FnOnce(&Store) -> T + Send + 'static,
) -> Result<T, String> {
    let store = store.clone();
    let done = tokio::task::spawn_blocking(move || work(&store)).await;
    done.map_err(|panic| format!("cannot use the artifact store: {panic}"))
}
