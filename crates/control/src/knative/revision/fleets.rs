//! Follows what each Revision's instances are doing, at a pace that suits a durable write.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll};
use hearth_dispatch::Engine;
use hearth_model::{FleetState, ObjectRef};
use tokio::sync::watch::Receiver;

/// A change is reported this much later, which also keeps its write away from the request that caused it.
const LAG: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Fleets {
    followed: HashMap<ObjectRef, (FleetState, AbortHandle)>,
    news: SelectAll<BoxStream<'static, (ObjectRef, FleetState)>>,
}

impl Fleets {
    /// The state as it was last reported. The target must be published.
    pub fn follow(&mut self, engine: &Arc<dyn Engine>, name: &ObjectRef) -> FleetState {
        if let Some((state, _)) = self.followed.get(name) {
            return state.clone();
        }
        let Some(mut fleet) = engine.watch_fleet(name) else { return FleetState::default() };
        let first = fleet.borrow_and_update().clone();
        let states = stream::unfold((fleet, first.clone()), |(mut fleet, last)| async move {
            let state = next_state(&mut fleet, &last).await?;
            Some((state.clone(), (fleet, state)))
        });
        let owner = name.clone();
        let (news, abort) = stream::abortable(states.map(move |state| (owner.clone(), state)));
        self.news.push(news.boxed());
        self.followed.insert(name.clone(), (first.clone(), abort));
        first
    }

    pub fn forget(&mut self, name: &ObjectRef) {
        self.followed.remove(name).inspect(|(_, abort)| abort.abort());
    }

    /// Waits until a state has changed, and says whose.
    pub async fn next(&mut self) -> ObjectRef {
        let Some((name, state)) = self.news.next().await else { return std::future::pending().await };
        self.followed.entry(name.clone()).and_modify(|(last, _)| *last = state);
        name
    }
}

/// Whoever has just deployed a Revision waits to hear how its first start went, so that has no lag.
async fn next_state(fleet: &mut Receiver<FleetState>, last: &FleetState) -> Option<FleetState> {
    fleet.wait_for(|state| state != last).await.ok()?;
    if last.has_started {
        tokio::time::sleep(LAG).await;
    } else {
        let is_verdict =
            |state: &FleetState| state.has_started || state.failure.is_some() && last.failure.is_none();
        _ = tokio::time::timeout(LAG, fleet.wait_for(is_verdict)).await;
    }
    Some(fleet.borrow().clone())
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::sync::watch;

    use super::*;

    #[tokio::test]
    async fn the_first_start_is_reported_at_once_and_a_wake_only_later() {
        let (sender, mut fleet) = watch::channel(FleetState::default());
        sender.send_modify(|state| state.has_started = true);
        let started = next_state(&mut fleet, &FleetState::default()).now_or_never().flatten().unwrap();

        sender.send_modify(|state| state.desired = 1);
        let mut woken = next_state(&mut fleet, &started).boxed();
        assert_eq!((&mut woken).now_or_never(), None);
        sender.send_modify(|state| state.ready = 1);
        assert_eq!(woken.await, Some(FleetState { ready: 1, desired: 1, ..started.clone() }));
    }
}
