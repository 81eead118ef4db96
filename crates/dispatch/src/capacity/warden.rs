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
            self.rest(pause_after(&plan, memory), memory).await;
            // Otherwise it is the count that is in the way, and a claim need not wait for a reading.
            let may_decide = memory.starts_for(Need::More) < self.capacity.max_instances;
            if may_decide || read_at.elapsed() >= pause_for(memory) {
                (memory, read_at) = (backend.memory().await, Instant::now());
            }
        }
    }

    async fn rest(&mut self, pause: Duration, memory: Memory) {
        let mut changed = std::pin::pin!(self.capacity.changed.notified());
        if self.holders.is_empty() && !memory.is_short() {
            tokio::select! {
                () = &mut changed => return,
                newcomer = self.enrolments.recv() => self.holders.extend(newcomer),
            }
        }
        _ = tokio::time::timeout(pause, changed).await;
    }

    pub(super) fn look(&mut self, memory: Memory, now: Instant) -> Plan {
        let (holders, standings) = self.survey();
        let capacity = &self.capacity;
        let supply =
            Supply { held: capacity.held.load(SeqCst), max_instances: capacity.max_instances, memory };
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

pub(super) fn pause_after(plan: &Plan, memory: Memory) -> Duration {
    if plan.unmet.is_some_and(|need| need != Need::Ahead) { URGENT_PAUSE } else { pause_for(memory) }
}

fn pause_for(memory: Memory) -> Duration {
    let seconds = memory.room.saturating_sub(memory.reserve) as f64 / FILL_RATE;
    Duration::from_secs_f64(seconds.min(LONGEST_PAUSE.as_secs_f64())).max(SHORTEST_PAUSE)
}
