//! Waits for a request's deadline.

use std::pin::pin;
use std::time::{Duration, Instant};

use hearth_model::Failure;
use parking_lot::Mutex;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;

use crate::deadline::Deadline;

pub struct Clock {
    deadline: Mutex<Deadline>,
    /// How long after the deadline it rings, where the server keeps the same time.
    slack: Duration,
}

impl Clock {
    pub fn new(deadline: Deadline, slack: Duration) -> Self {
        Self { deadline: Mutex::new(deadline), slack }
    }

    /// Sets no timer: the one that is running finds the later deadline when it fires.
    pub fn progress(&self) {
        self.deadline.lock().progress(Instant::now);
    }

    pub fn upgrade(&self) {
        self.progress();
        self.deadline.lock().upgrade();
    }

    pub async fn expired(&self, winding_down: &CancellationToken) -> Failure {
        let mut heeds_wind_down = self.deadline.lock().heeds_wind_down();
        let mut wound_down = pin!(winding_down.cancelled());
        loop {
            let (at, slack) = {
                let deadline = self.deadline.lock();
                (deadline.at(), if deadline.is_cut_short() { Duration::ZERO } else { self.slack })
            };
            tokio::select! {
                biased;
                () = &mut wound_down, if heeds_wind_down => {
                    heeds_wind_down = false;
                    self.deadline.lock().wind_down(Instant::now());
                }
                () = sleep_until((at + slack).into()) => {
                    let mut deadline = self.deadline.lock();
                    if deadline.at() <= at {
                        return deadline.expire(at);
                    }
                }
            }
        }
    }
}
