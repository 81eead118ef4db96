//! Fires a schedule.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_model::cron::Schedule;
use hearth_model::{Connection, backoff};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::api::Api;
use crate::courier::{Courier, PATIENCE};
use crate::event::{Event, Kind};

/// Timers do not follow a clock that is set, or count while the machine sleeps. So all schedules look at the
/// clock again, together, at each multiple of this.
const LOOK_MILLIS: i64 = 60_000;
const FIRST_CLAIM_DELAY: Duration = Duration::from_millis(100);
const LONGEST_CLAIM_DELAY: Duration = Duration::from_secs(10);

pub struct Clock<'a> {
    pub schedule: &'a Schedule,
    pub start: Timestamp,
    pub payload: &'a Bytes,
}

impl Clock<'_> {
    /// Returns once the trigger is stopped. Calls that have begun go on in `tasks`.
    pub async fn run(&self, courier: &Arc<Courier>, api: &dyn Api, tasks: &TaskTracker) -> Option<()> {
        let slots = Arc::new(Semaphore::new(courier.trigger.concurrency));
        let mut last = Timestamp::now();
        loop {
            let next = self.schedule.next_tick(self.start, last);
            courier.board.note(|state| state.next_run = next);
            courier.set_connection(Connection::Made);
            let tick = next?;
            let ready = async {
                wait_until(tick).await;
                slots.clone().acquire_owned().await.ok()
            };
            let slot = courier.stop.run_until_cancelled(ready).await??;
            // Ticks that have passed during the wait are not made up.
            last = Timestamp::now().max(tick);
            // Boxed, as an idle schedule would otherwise hold the room for it.
            if Box::pin(claim(courier, api, tick)).await? {
                let id = format!("{}-{}", courier.trigger.uid, tick.as_second()).into();
                let event = Event { id, time: tick, ..Event::new(Kind::Tick, self.payload.clone()) };
                let courier = courier.clone();
                tasks.spawn(async move {
                    courier.deliver(&event, 0, Some(PATIENCE)).await;
                    drop(slot);
                });
            }
        }
    }
}

async fn claim(courier: &Courier, api: &dyn Api, tick: Timestamp) -> Option<bool> {
    for failures in 1..=PATIENCE {
        match api.claim(&courier.trigger.owner, tick).await {
            Ok(is_ours) => return Some(is_ours),
            Err(why) => courier.board.note_error(format!("the tick of {tick} could not be claimed: {why}")),
        }
        courier.pause(backoff(failures, FIRST_CLAIM_DELAY, LONGEST_CLAIM_DELAY)).await?;
    }
    Some(false)
}

async fn wait_until(time: Timestamp) {
    while let Some(nap) = nap(Timestamp::now(), time) {
        tokio::time::sleep(nap).await;
    }
}

fn nap(now: Timestamp, time: Timestamp) -> Option<Duration> {
    let left = Duration::try_from(time.duration_since(now)).ok().filter(|left| !left.is_zero())?;
    let until_look = LOOK_MILLIS - now.as_millisecond().rem_euclid(LOOK_MILLIS);
    Some(left.min(Duration::from_millis(until_look.unsigned_abs())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nap_ends_at_the_tick_or_the_full_minute() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let naps =
            [(10, 12), (10, 9999), (60, 9999), (12, 12), (13, 12)].map(|(now, tick)| nap(at(now), at(tick)));
        assert_eq!(naps.map(|nap| nap.map(|it| it.as_secs())), [Some(2), Some(50), Some(60), None, None]);
    }
}
