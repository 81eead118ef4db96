//! Looks at the queues and at memory, and carries out the plan. With no instance it does not wake.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::plan::{Memory, Need, Plan, Standing, Supply, plan};
use super::{Capacity, Holder};
use crate::backend::Backend;

/// Between looks while requests wait for a place. Instances fall idle without telling.
const URGENT_PAUSE: Duration = Duration::from_millis(25);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Memory is read again before what is left could have been filled at this many bytes a second.
const FILL_RATE: f64 = (1 << 30) as f64;
/// After a look that changed nothing, so that claims which come and go cannot keep a core busy.
const BREATHER: Duration = Duration::from_millis(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Warden {
    capacity: Arc<Capacity>,
    enrolments: mpsc::UnboundedReceiver<Weak<dyn Holder>>,
    holders: Vec<Weak<dyn Holder>>,
    warned: Option<Instant>,
}

impl Warden {
    pub(super) fn new(
        capacity: Arc<Capacity>,
        enrolments: mpsc::UnboundedReceiver<Weak<dyn Holder>>,
    ) -> Self {
        Self { capacity, enrolments, holders: Vec::new(), warned: None }
    }

    pub async fn run(mut self, backend: Arc<dyn Backend>) {
        let (mut memory, mut read_at) = (backend.memory().await, Instant::now());
        loop {
            let plan = self.look(memory, Instant::now());
            if plan.drops_spares {
                backend.drop_spares();
            }
            if plan.grant.is_empty() && plan.evict.is_empty() {
                tokio::time::sleep(BREATHER).await;
            }
            self.rest(pause_after(&plan, memory)).await;
            if may_be_in_the_way(self.supply(memory)) || read_at.elapsed() >= pause_for(memory) {
                (memory, read_at) = (backend.memory().await, Instant::now());
            }
        }
    }

    async fn rest(&mut self, pause: Duration) {
        let mut changed = std::pin::pin!(self.capacity.changed.notified());
        // Even if memory is short: the spares have gone, and the next start must claim its place.
        if self.holders.is_empty() {
            tokio::select! {
                () = &mut changed => return,
                newcomer = self.enrolments.recv() => self.holders.extend(newcomer),
            }
        }
        _ = tokio::time::timeout(pause, changed).await;
    }

    pub(super) fn look(&mut self, memory: Memory, now: Instant) -> Plan {
        let (holders, standings) = self.survey();
        let (capacity, supply) = (&self.capacity, self.supply(memory));
        let plan = plan(&standings, supply, now);
        // Taken before the ceiling is raised, so that no other start gets them.
        let take = |index: &usize| Some((*index, capacity.take_below(supply.max_instances)?));
        let granted: Vec<_> = plan.grant.iter().filter_map(take).collect();
        capacity.ceiling.store(plan.ceiling, SeqCst);
        granted.into_iter().for_each(|(index, permit)| holders[index].clone().offer(permit));
        plan.evict.iter().for_each(|index| holders[*index].clone().evict_idle());
        for (index, (holder, standing)) in holders.into_iter().zip(standings).enumerate() {
            let is_owing = plan.owing.binary_search(&index).is_ok();
            if is_owing || standing.is_owing {
                holder.set_owing(is_owing);
            }
        }
        if plan.unmet.is_some() || !plan.evict.is_empty() {
            self.warn(supply);
        }
        plan
    }

    fn supply(&self, memory: Memory) -> Supply {
        Supply { held: self.capacity.held.load(SeqCst), max_instances: self.capacity.max_instances, memory }
    }

    fn survey(&mut self) -> (Vec<Arc<dyn Holder>>, Vec<Standing>) {
        self.holders.extend(std::iter::from_fn(|| self.enrolments.try_recv().ok()));
        let living = self.holders.iter().filter_map(Weak::upgrade);
        let (holders, standings): (Vec<_>, _) =
            living.filter_map(|holder| holder.standing().map(|standing| (holder, standing))).unzip();
        self.holders = holders.iter().map(Arc::downgrade).collect();
        (holders, standings)
    }

    fn warn(&mut self, Supply { held, max_instances, memory }: Supply) {
        if self.warned.is_some_and(|warned| warned.elapsed() < WARNING_INTERVAL) {
            return;
        }
        self.warned = Some(Instant::now());
        let cause = match held < max_instances {
            true => format!("instances have {} MiB of memory left (--max-memory)", memory.room >> 20),
            false => format!("all {max_instances} places for instances are taken (--max-instances)"),
        };
        tracing::warn!("{cause}, so idle ones are stopped and requests may wait");
    }
}

/// Whether memory could not bear a start in every free place. If it could, a claim need not wait for a reading.
fn may_be_in_the_way(Supply { held, max_instances, memory }: Supply) -> bool {
    memory.starts_for(Need::More) < max_instances.saturating_sub(held).max(1)
}

pub(super) fn pause_after(plan: &Plan, memory: Memory) -> Duration {
    if plan.unmet.is_some_and(|need| need != Need::Ahead) { URGENT_PAUSE } else { pause_for(memory) }
}

fn pause_for(memory: Memory) -> Duration {
    let seconds = memory.room.saturating_sub(memory.reserve) as f64 / FILL_RATE;
    Duration::from_secs_f64(seconds.min(LONGEST_PAUSE.as_secs_f64())).max(SHORTEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::capacity::Bounds;

    /// The defaults of a machine with 1 GiB.
    const BOUNDS: Bounds = Bounds { instances: 56, waiting: 1 };
    const PLENTY: Memory = Memory { room: 700 << 20, reserve: 112 << 20 };
    const SHORT: Memory = Memory { room: 100 << 20, ..PLENTY };

    #[test]
    fn with_room_a_start_neither_waits_for_the_warden_nor_asks_for_a_look() {
        let (capacity, mut warden) = Capacity::new(BOUNDS);
        warden.look(PLENTY, Instant::now());
        assert!((0..1000).all(|_| capacity.try_take().is_some()));
        assert!(capacity.changed.notified().now_or_never().is_none());
    }

    #[test]
    fn a_claim_waits_for_a_reading_only_if_memory_may_decide() {
        let waits =
            |held, memory| may_be_in_the_way(Supply { held, max_instances: BOUNDS.instances, memory });
        assert!(!waits(56, PLENTY) && !waits(55, PLENTY));
        assert!(waits(18, PLENTY) && waits(56, SHORT) && waits(0, SHORT));
    }

    #[tokio::test]
    async fn with_no_instance_only_a_claim_ends_its_rest_though_memory_is_short() {
        let (capacity, mut warden) = Capacity::new(BOUNDS);
        assert!(warden.look(SHORT, Instant::now()).drops_spares && capacity.try_take().is_none());
        let mut rest = std::pin::pin!(warden.rest(Duration::ZERO));
        assert!(tokio::time::timeout(URGENT_PAUSE, &mut rest).await.is_err());
        capacity.announce_claim();
        assert!(rest.now_or_never().is_some());
    }
}
