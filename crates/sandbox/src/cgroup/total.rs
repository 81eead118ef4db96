//! The memory of all sandboxes together, and the limits that the server itself is under.

use std::io;
use std::mem::ManuallyDrop;
use std::path::Path;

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
        groups.map(|folder: &Path| Self(Hierarchy { folder: folder.to_owned(), ..own.clone() })).collect()
    }

    /// Where there is none, v1 gives a number beyond any machine's memory.
    pub fn limit(&self) -> Option<u64> {
        read_number(&self.0, if self.0.is_v2 { "memory.max" } else { "memory.limit_in_bytes" }, "")
    }

    pub fn set_limit(&self, bytes: u64) -> io::Result<()> {
        self.borrowed(|group| group.limit_memory(bytes).map(drop))
    }

    pub fn working_set_bytes(&self) -> Option<u64> {
        self.borrowed(Cgroup::working_set_bytes)
    }

    fn borrowed<T>(&self, work: impl FnOnce(&Cgroup) -> T) -> T {
        // Dropping a `Cgroup` removes its folders.
        let mut group = ManuallyDrop::new(Cgroup(vec![self.0.clone()]));
        let result = work(&group);
        drop(std::mem::take(&mut group.0));
        result
    }
}
