//! A queue as one of those that share a machine.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Queue, State};
use crate::capacity::plan::Standing;
use crate::capacity::{Holder, Permit};
use crate::scheduler::InstanceId;

/// Each change writes to the cgroup of every instance.
const WEIGHING_INTERVAL: Duration = Duration::from_millis(250);

/// Among how many instances the workload's one share of the CPU is split.
pub(super) struct CpuShare {
    pub ways: u32,
    /// Whether a task is keeping `ways` up to date.
    is_followed: bool,
}

impl CpuShare {
    pub fn whole() -> Self {
        Self { ways: 1, is_followed: false }
    }
}

impl Queue {
    pub(super) fn enrol(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.is_enrolled, true) {
            self.capacity.enrol(Arc::downgrade(self) as Weak<Self>);
        }
    }

    /// Instances that compute side by side then weigh as much together as another workload's one.
    pub(super) fn split_cpu_share(self: &Arc<Self>, computing: u32) {
        // A request is a share for each instance, which its owner has asked for.
        let is_wanted = computing > 1 && self.workload.limits.cpu_request_millis.is_none();
        if is_wanted && !std::mem::replace(&mut self.state.lock().cpu_share.is_followed, true) {
            self.runtime.spawn(self.clone().follow_computing());
        }
    }

    /// Until the share is whole again, whether or not requests still wait.
    async fn follow_computing(self: Arc<Self>) {
        loop {
            let (computing, sampled) = self.count_computing(|scheduler| scheduler.sample_of_busy());
            let busy = self.read(|scheduler| scheduler.busy_instances());
            self.reweigh(|_| busy * computing / sampled.max(1));
            tokio::time::sleep(WEIGHING_INTERVAL).await;
            let mut state = self.state.lock();
            if state.cpu_share.ways == 1 {
                state.cpu_share.is_followed = false;
                return;
            }
        }
    }

    pub(super) fn reweigh(&self, ways: impl FnOnce(u32) -> u32) {
        let mut state = self.state.lock();
        let ways = ways(state.cpu_share.ways).min(state.instances.len() as u32).max(1);
        if std::mem::replace(&mut state.cpu_share.ways, ways) == ways {
            return;
        }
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
