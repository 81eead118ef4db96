//! A queue as one of those that share a machine.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::{Queue, State};
use crate::capacity::plan::Standing;
use crate::capacity::{Holder, Permit};
use crate::scheduler::InstanceId;

/// Each change writes to the cgroup of every instance.
const WEIGHING_INTERVAL: Duration = Duration::from_millis(250);

/// Among how many instances the workload's one share of the CPU is split.
pub(super) struct CpuShare {
    pub ways: u32,
    since: Instant,
}

impl CpuShare {
    pub fn whole() -> Self {
        Self { ways: 1, since: Instant::now() }
    }
}

impl Queue {
    pub(super) fn enrol(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.is_enrolled, true) {
            self.capacity.enrol(Arc::downgrade(self) as Weak<Self>);
        }
    }

    /// Instances that compute side by side then weigh as much together as another workload's one.
    pub(super) fn split_cpu_share(&self, computing: u32, sampled: u32) {
        let state = self.state.lock();
        if computing > 1 && state.cpu_share.since.elapsed() >= WEIGHING_INTERVAL {
            let ways = state.scheduler.busy_instances() * computing / sampled.max(1);
            drop(state);
            self.reweigh(|_| ways);
        }
    }

    pub(super) fn reweigh(&self, ways: impl FnOnce(u32) -> u32) {
        let mut state = self.state.lock();
        let ways = ways(state.cpu_share.ways).min(state.instances.len() as u32).max(1);
        // A request is a share for each instance, which its owner has asked for.
        if ways == state.cpu_share.ways || self.workload.limits.cpu_request_millis.is_some() {
            return;
        }
        state.cpu_share = CpuShare { ways, since: Instant::now() };
        let running = state.instances.values().filter_map(|member| member.running.as_ref());
        let processes: Vec<_> = running.map(|(_, process)| process.clone()).collect();
        drop(state);
        processes.iter().for_each(|process| process.split_cpu_share(ways));
    }

    pub fn note_if_evicted(&self, id: InstanceId, name: &str) {
        if self.read(|scheduler| scheduler.is_evicted(id)) {
            self.stats
                .log
                .note(&format!("the idle instance {name} was stopped, since the server needs room"));
        }
    }
}

impl Holder for Queue {
    fn standing(&self) -> Option<Standing> {
        let mut state = self.state.lock();
        let standing = state.scheduler.standing();
        state.is_enrolled = standing.is_some();
        standing
    }

    fn offer(self: Arc<Self>, permit: Permit) {
        self.update_with(Some(permit), |_, _| ());
    }

    fn evict_idle(self: Arc<Self>) {
        self.update(|scheduler, now| scheduler.evict_idle(now));
    }

    fn set_owing(self: Arc<Self>, is_owing: bool) {
        self.update(|scheduler, _| scheduler.set_owing(is_owing));
    }
}
