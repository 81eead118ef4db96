//! How much memory the sandboxes may have together, and how much of it is left.

use std::sync::Arc;
use std::time::Duration;

use hearth_dispatch::Memory;
use hearth_sandbox::{Cgroups, MemoryGroup};

const MIB: u64 = 1 << 20;
/// The least that is left to the server and the system by default.
const FOR_THE_SERVER: u64 = 128 * MIB;
const BYTES_PER_PLACE: u64 = 16 * MIB;
/// How often a pool that has had to stay empty looks again.
const SPARE_PAUSE: Duration = Duration::from_secs(5);

pub struct Budget {
    pub max_bytes: u64,
    /// `None` where there is no memory cgroup.
    sandboxes: Option<MemoryGroup>,
    /// The groups around the server that have a limit, each with that.
    enclosing: Vec<(MemoryGroup, u64)>,
}

impl Budget {
    /// Has the kernel hold the sandboxes to it, so that it never picks the server when they outgrow it.
    pub fn impose(cgroups: &Cgroups, wanted: Option<u64>, warnings: &mut Vec<String>) -> Self {
        let machine = machine_bytes("MemTotal:").unwrap_or(u64::MAX);
        let with_limit = |group: MemoryGroup| group.limit().filter(|it| *it < machine).map(|it| (group, it));
        let enclosing: Vec<_> = MemoryGroup::enclosing().into_iter().filter_map(with_limit).collect();
        let total = enclosing.iter().map(|(_, limit)| *limit).fold(machine, u64::min);
        let max_bytes = wanted.map_or(default_max_bytes(total), |wanted| wanted.min(total));
        let sandboxes = cgroups.all_sandboxes();
        match sandboxes.as_ref().map(|group| group.set_limit(max_bytes)) {
            Some(Err(error)) => warnings.push(format!("cannot limit the instances' memory: {error}")),
            None if wanted.is_some() => warnings
                .push("--max-memory has no effect, since hearth has no memory cgroup of its own".into()),
            Some(Ok(())) | None => {}
        }
        Self { max_bytes, sandboxes, enclosing }
    }

    pub fn default_max_instances(&self) -> u32 {
        (self.max_bytes / BYTES_PER_PLACE).clamp(8, 4096) as u32
    }

    /// By whichever is nearest: the budget, a limit around the server, or the machine's own end.
    pub async fn measure(self: &Arc<Self>) -> Memory {
        let budget = self.clone();
        // The kernel adds up every group beneath for this.
        let read = move || {
            let own = budget.sandboxes.iter().map(|group| (group, budget.max_bytes));
            let groups = own.chain(budget.enclosing.iter().map(|(group, limit)| (group, *limit)));
            let left = groups.filter_map(|(group, limit)| Some(limit.saturating_sub(group.needed_bytes()?)));
            left.chain(machine_bytes("MemAvailable:")).min()
        };
        let room = tokio::task::spawn_blocking(read).await.ok().flatten();
        room.map_or(Memory::AMPLE, |room| Memory { room, reserve: reserve_of(self.max_bytes) })
    }

    /// Asks for twice the reserve, so that a spare is not made only to be dropped again.
    pub async fn room_for_a_spare(self: &Arc<Self>) {
        while let Memory { room, reserve } = self.measure().await
            && room < 2 * reserve
        {
            tokio::time::sleep(SPARE_PAUSE).await;
        }
    }
}

fn default_max_bytes(total: u64) -> u64 {
    total - (total / 10).max(FOR_THE_SERVER).min(total / 2)
}

fn reserve_of(max_bytes: u64) -> u64 {
    (max_bytes / 8).min(512 * MIB)
}

fn machine_bytes(label: &str) -> Option<u64> {
    bytes_under(label, &std::fs::read_to_string("/proc/meminfo").ok()?)
}

fn bytes_under(label: &str, meminfo: &str) -> Option<u64> {
    let kibibytes = meminfo.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next())?;
    kibibytes.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_leave_the_server_a_part_of_any_machine() {
        for (total, expected) in [(128, (64, 8, 8)), (1024, (896, 112, 56)), (100_000, (90_000, 512, 4096))] {
            let max_bytes = default_max_bytes(total * MIB);
            let places = Budget { max_bytes, sandboxes: None, enclosing: Vec::new() }.default_max_instances();
            assert_eq!((max_bytes / MIB, reserve_of(max_bytes) / MIB, places), expected);
        }
    }

    #[test]
    fn meminfo_is_read_in_bytes() {
        let meminfo = "MemTotal:       2048 kB\nMemAvailable:   1024 kB\n";
        assert_eq!((bytes_under("MemAvailable:", meminfo), bytes_under("Swap:", meminfo)), (Some(MIB), None));
    }
}
