//! Slow work on behalf of objects: bounded in parallel, and repeated with backoff until it succeeds.
//!
//! Jobs are polled by the task that reconciles, never spawned. So a job that has been cancelled takes
//! no further step, and a trial load cannot publish a function that was deleted meanwhile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll};
use hearth_model::ObjectRef;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

/// Every job that has not succeeded yet.
#[derive(Default)]
pub struct Jobs(SelectAll<BoxStream<'static, ObjectRef>>);

impl Jobs {
    /// Has [`Self::next`] return `owner` at each change too, until the sender has gone.
    pub fn follow<T: Send + Sync + 'static>(&mut self, owner: &ObjectRef, news: watch::Receiver<T>) {
        let changes = stream::unfold((owner.clone(), news), |(owner, mut news)| async {
            news.changed().await.ok()?;
            Some((owner.clone(), (owner, news)))
        });
        self.0.push(changes.boxed());
    }

    /// Runs them until an attempt ends, and returns its owner.
    pub async fn next(&mut self) -> ObjectRef {
        match self.0.next().await {
            Some(owner) => owner,
            None => std::future::pending().await,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub parallel: usize,
    pub first_delay: Duration,
    pub longest_delay: Duration,
}

impl Pace {
    pub const API_WRITES: Self =
        Self { parallel: 8, first_delay: Duration::from_millis(100), longest_delay: Duration::from_secs(30) };
    /// Waiting costs nothing, so no wait queues behind another.
    pub const WAITS: Self = Self { parallel: 1 << 20, ..Self::API_WRITES };
}

/// Jobs of one sort, at most one per object. `K` says what a job is for.
pub struct Lane<K, T, E> {
    pace: Pace,
    permits: Arc<Permits>,
    jobs: HashMap<ObjectRef, Job<K, T, E>>,
}

struct Permits {
    attempts: Semaphore,
    /// Fewer, so that objects which keep failing slowly leave room for new work.
    retries: Semaphore,
}

struct Job<K, T, E> {
    key: K,
    outcome: Arc<Mutex<Option<Result<T, E>>>>,
    abort: AbortHandle,
}

impl<K, T, E> Drop for Job<K, T, E> {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

impl<K: PartialEq, T: Clone + Send + 'static, E: Clone + Send + 'static> Lane<K, T, E> {
    pub fn new(pace: Pace) -> Self {
        let permits = Permits {
            attempts: Semaphore::new(pace.parallel),
            retries: Semaphore::new(pace.parallel.div_ceil(4)),
        };
        Self { pace, permits: Arc::new(permits), jobs: HashMap::new() }
    }

    pub fn has(&self, owner: &ObjectRef, key: &K) -> bool {
        self.jobs.get(owner).is_some_and(|job| job.key == *key)
    }

    pub fn key(&self, owner: &ObjectRef) -> Option<&K> {
        self.jobs.get(owner).map(|job| &job.key)
    }

    pub fn is_idle(&self, owner: &ObjectRef) -> bool {
        !self.jobs.contains_key(owner)
    }

    /// Starts a job in place of the owner's present one, unless that has the same key.
    pub fn ensure<F>(
        &mut self,
        jobs: &mut Jobs,
        owner: &ObjectRef,
        key: K,
        attempt: impl Fn() -> F + Send + 'static,
    ) where
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        if self.has(owner, &key) {
            return;
        }
        let outcome = Arc::new(Mutex::new(None));
        let (pace, permits, shared, name) = (self.pace, self.permits.clone(), outcome.clone(), owner.clone());
        // The state is the wait before the next attempt, or `None` after a success.
        let attempts = stream::unfold(Some(Duration::ZERO), move |delay| {
            let next = delay.map(|delay| (delay, attempt()));
            let (permits, shared, name) = (permits.clone(), shared.clone(), name.clone());
            async move {
                let (delay, attempt) = next?;
                let result = permits.run(delay, attempt).await;
                let delay = result.is_err().then(|| (delay * 2).clamp(pace.first_delay, pace.longest_delay));
                *shared.lock() = Some(result);
                Some((name, delay))
            }
        });
        let (attempts, abort) = stream::abortable(attempts);
        jobs.0.push(attempts.boxed());
        self.jobs.insert(owner.clone(), Job { key, outcome, abort });
    }

    /// How the last attempt ended. A failure stands while the next attempt runs.
    pub fn outcome(&self, owner: &ObjectRef) -> Option<(&K, Result<T, E>)> {
        let job = self.jobs.get(owner)?;
        Some((&job.key, job.outcome.lock().clone()?))
    }

    pub fn cancel(&mut self, owner: &ObjectRef) {
        self.jobs.remove(owner);
    }
}

impl Permits {
    async fn run<F: Future>(&self, delay: Duration, attempt: F) -> F::Output {
        let _retry = if delay.is_zero() {
            None
        } else {
            tokio::time::sleep(delay).await;
            Some(self.retries.acquire().await)
        };
        let _permit = self.attempts.acquire().await;
        attempt.await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use futures::FutureExt;

    use super::*;

    const PACE: Pace =
        Pace { parallel: 1, first_delay: Duration::from_millis(1), longest_delay: Duration::from_millis(2) };

    fn object(name: &str) -> ObjectRef {
        ObjectRef::new("things", "default", name)
    }

    #[tokio::test]
    async fn a_job_is_repeated_until_it_succeeds_and_then_rests() {
        let (mut jobs, mut lane, owner) = (Jobs::default(), Lane::new(PACE), object("a"));
        let count = Arc::new(AtomicU32::new(0));
        for expected in [Err(0), Err(1), Ok(2)] {
            let count = count.clone();
            lane.ensure(&mut jobs, &owner, "same", move || {
                let attempt = count.fetch_add(1, Ordering::Relaxed);
                async move { if attempt < 2 { Err(attempt) } else { Ok(attempt) } }
            });
            assert_eq!(jobs.next().await, owner);
            assert_eq!(lane.outcome(&owner), Some((&"same", expected)));
        }
        assert_eq!(jobs.next().now_or_never(), None);
        assert!(jobs.0.is_empty());
    }

    #[tokio::test]
    async fn a_job_waits_for_room_and_gets_it_from_a_cancelled_one() {
        let (mut jobs, mut lane) = (Jobs::default(), Lane::<(), (), ()>::new(PACE));
        lane.ensure(&mut jobs, &object("slow"), (), std::future::pending);
        lane.ensure(&mut jobs, &object("quick"), (), || async { Ok(()) });
        assert_eq!(jobs.next().now_or_never(), None);
        lane.cancel(&object("slow"));
        assert_eq!(jobs.next().await, object("quick"));
    }
}
