//! Keeps a trigger connected to its broker.

use std::time::Duration;

use hearth_model::{Subscription, backoff};
use tokio::time::{Instant, sleep};

use crate::brokers;
use crate::courier::Courier;
use crate::intake::Intake;

const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// For the messages that are with the function when the trigger is stopped.
const GRACE: Duration = Duration::from_secs(30);

/// Returns once the trigger is stopped.
pub async fn run(courier: &Courier, subscription: &Subscription, intake: &Intake) {
    let Some(_turn) = courier.stop.run_until_cancelled(intake.seat().turn.lock()).await else { return };
    let out_of_time = async {
        intake.stopping().await;
        sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        _ = reconnect(courier, subscription, intake) => {}
        () = out_of_time => {}
    }
    intake.disconnected();
}

async fn reconnect(courier: &Courier, subscription: &Subscription, intake: &Intake) -> Option<()> {
    let (mut failures, mut last_cause) = (0_u32, String::new());
    while !intake.is_stopping() {
        let began = Instant::now();
        let cause = brokers::consume(subscription, intake).await.err()?;
        let had_held = intake.disconnected() && began.elapsed() > LONGEST_DELAY;
        if had_held || cause != last_cause {
            tracing::warn!("trigger {}: {cause}", courier.trigger.owner);
        }
        intake.interrupted(cause.clone());
        (failures, last_cause) = (if had_held { 1 } else { failures.saturating_add(1) }, cause);
        // At random, so that the triggers of one broker do not all come back at once.
        let delay = backoff(failures, FIRST_DELAY, LONGEST_DELAY).mul_f64(0.5 + fastrand::f64() / 2.0);
        courier.pause(delay).await?;
    }
    None
}
