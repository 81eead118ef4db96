//! The memory of all sandboxes together, and the limits that the server itself is under.

use std::io;

use super::layout::{self, Hierarchy};
use super::{Cgroup, Cgroups, Controller, read_number};

/// A group whose memory can be read. It is not this process's to remove.
#[derive(Clone)]
pub struct MemoryGroup(Hierarchy);

impl Cgroups {
    /// The group that holds every sandbox's own, and nothing else.
    pub fn all_sandboxes(&self) -> Option<MemoryGroup> {
        self.0.iter().find(|it| it.controllers.contains(&Controller::Memory)).cloned().map(MemoryGroup)
    }
}

impl MemoryGroup {
    /// This process's group and those above it, whether or not it may write to them.
    pub fn enclosing() -> Vec<Self> {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let own = layout::own_hierarchies(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
        let Some(own) = own.iter().find(|it| it.controllers.contains(&Controller::Memory)) else {
            return Vec::new();
        };
        let groups = own.folder.ancestors().take_while(|folder| folder.join("cgroup.procs").exists());
        groups.map(|folder| Self(Hierarchy { folder: folder.to_owned(), ..own.clone() })).collect()
    }

    /// Where there is none, v1 gives a number beyond any machine's memory.
    pub fn limit(&self) -> Option<u64> {
        read_number(&self.0, if self.0.is_v2 { "memory.max" } else { "memory.limit_in_bytes" }, "")
    }

    pub fn set_limit(&self, bytes: u64) -> io::Result<()> {
        // Dropping a `Cgroup` removes its folders.
        let mut group = Cgroup(vec![self.0.clone()]);
        let outcome = group.limit_memory(bytes);
        group.0.clear();
        outcome.map(drop)
    }

    /// What the kernel could not take back. Caches grow to any limit, and say nothing of need.
    pub fn needed_bytes(&self) -> Option<u64> {
        let stat = std::fs::read_to_string(self.0.folder.join("memory.stat")).ok()?;
        Some(needed_bytes(&stat, self.0.is_v2))
    }
}

fn needed_bytes(stat: &str, is_v2: bool) -> u64 {
    let names: &[&str] = match is_v2 {
        true => &["anon", "shmem", "kernel_stack", "pagetables", "slab_unreclaimable", "sock"],
        false => &["total_rss", "total_shmem"],
    };
    let entries = stat.lines().filter_map(|line| line.split_once(' '));
    entries.filter(|(name, _)| names.contains(name)).filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::needed_bytes;

    #[test]
    fn cached_files_are_not_needed_but_files_in_memory_are() {
        let v1 = "rss 1\ntotal_cache 900\ntotal_rss 40\ntotal_rss_huge 8\ntotal_shmem 2\n";
        let v2 = "anon 40\nfile 900\nshmem 2\npagetables 1\nanon_thp 8\nslab_reclaimable 70\n";
        assert_eq!((needed_bytes(v1, false), needed_bytes(v2, true)), (42, 43));
    }
}
