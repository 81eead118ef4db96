//! The place for a trial load, which has no queue to claim it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::{Failure, Reason};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::plan::{Claim, Need, Standing};
use super::{Capacity, Holder, Permit};

/// Evicting an idle instance takes less, and is not worth a word.
const NOTICEABLE: Duration = Duration::from_millis(500);
const CAUSE: &str = "every place is taken by a busy instance; see --max-instances and --max-memory";

struct Trial {
    since: Instant,
    waiter: Mutex<Option<oneshot::Sender<Permit>>>,
}

impl Capacity {
    pub async fn take_for_trial(
        self: &Arc<Self>,
        limit: Duration,
        on_delay: impl Fn(&str),
    ) -> Result<Permit, Failure> {
        if let Some(permit) = self.try_take() {
            return Ok(permit);
        }
        let (waiter, mut offered) = oneshot::channel();
        let trial: Arc<dyn Holder> = Arc::new(Trial { since: Instant::now(), waiter: Some(waiter).into() });
        self.enrol(Arc::downgrade(&trial));
        self.announce_claim();
        let mut outcome = tokio::time::timeout(NOTICEABLE, &mut offered).await;
        if outcome.is_err() {
            on_delay(&format!("waiting for room: {CAUSE}"));
            outcome = tokio::time::timeout(limit, offered).await;
        }
        let permit = outcome.ok().and_then(Result::ok);
        permit.ok_or_else(|| Failure::new(Reason::AtCapacity, format!("it could not be loaded: {CAUSE}")))
    }
}

impl Holder for Trial {
    fn standing(&self) -> Option<Standing> {
        let claim = Some(Claim { need: Need::First, since: self.since });
        self.waiter.lock().is_some().then(|| Standing { claim, ..Standing::default() })
    }

    fn offer(self: Arc<Self>, permit: Permit) {
        if let Some(waiter) = self.waiter.lock().take() {
            _ = waiter.send(permit);
        }
    }
}
