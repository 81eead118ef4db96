//! Waits for a request's deadline.

use std::pin::pin;
use std::time::Instant;

use hearth_model::Failure;
use parking_lot::Mutex;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;

use crate::deadline::Deadline;

pub struct Clock(Mutex<Deadline>);

impl Clock {
    pub fn new(deadline: Deadline) -> Self {
        Self(Mutex::new(deadline))
    }

    /// Sets no timer: the one that is running finds the later deadline when it fires.
    pub fn progress(&self) {
        self.0.lock().progress(Instant::now);
    }

    pub fn upgrade(&self) {
        self.progress();
        self.0.lock().upgrade();
    }

    pub async fn expired(&self, winding_down: &CancellationToken) -> Failure {
        let mut heeds_wind_down = self.0.lock().heeds_wind_down();
        let mut wound_down = pin!(winding_down.cancelled());
        loop {
            let at = self.0.lock().at();
            tokio::select! {
                biased;
                () = &mut wound_down, if heeds_wind_down => {
                    heeds_wind_down = false;
                    self.0.lock().wind_down(Instant::now());
                }
                () = sleep_until(at.into()) => {
                    let mut deadline = self.0.lock();
                    if deadline.at() <= at {
                        return deadline.expire(at);
                    }
                }
            }
        }
    }
}
