//! Memory, CPU and process limits, in cgroups beneath this process's own. Both v1 and v2.

mod layout;
mod total;

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Result, Step};
use layout::Hierarchy;
pub use total::MemoryGroup;

const PREFIX: &str = "hearth-";
const MAX_PROCESSES: u32 = 1024;
const CPU_PERIOD_MICROS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    Memory,
    Cpu,
    Pids,
}

impl Controller {
    pub const ALL: [Self; 3] = [Self::Memory, Self::Cpu, Self::Pids];

    fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Pids => "pids",
        }
    }
}

/// The groups beneath which each sandbox gets its own.
pub struct Cgroups(Vec<Hierarchy>);

/// One sandbox's group. Dropping it removes it, which works once its processes have gone.
pub struct Cgroup(Vec<Hierarchy>);

impl Cgroups {
    /// Takes whichever controllers this process may use. Call it before starting any other process:
    /// v2 lets a group hand controllers down only once it holds none.
    pub fn claim() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let own = layout::own_hierarchies(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
        Self(own.into_iter().filter_map(|hierarchy| claim(hierarchy).ok()).collect())
    }

    pub fn has(&self, controller: Controller) -> bool {
        self.0.iter().any(|hierarchy| hierarchy.controllers.contains(&controller))
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.0.iter().map(|hierarchy| hierarchy.folder.clone()).collect()
    }

    /// Also returns the files through which a process joins. It must do so itself: moving another
    /// process takes milliseconds.
    pub fn create(&self, name: &str) -> Result<(Cgroup, Vec<OwnedFd>)> {
        let mut cgroup = Cgroup(Vec::new());
        for parent in &self.0 {
            let folder = parent.folder.join(name);
            fs::create_dir(&folder).step("make a cgroup")?;
            cgroup.0.push(Hierarchy { folder, ..parent.clone() });
        }
        if let Some(group) = cgroup.with(Controller::Pids) {
            write(&group.folder, "pids.max", MAX_PROCESSES).step("limit processes")?;
        }
        let entrances = cgroup.entrances()?;
        Ok((cgroup, entrances))
    }
}

impl Cgroup {
    pub fn entrances(&self) -> Result<Vec<OwnedFd>> {
        let open = |group: &Hierarchy| {
            let entrance = group.folder.join(if group.is_v2 { "cgroup.procs" } else { "tasks" });
            Ok(File::options().write(true).open(entrance).step("open a cgroup")?.into())
        };
        self.0.iter().map(open).collect()
    }

    /// Its folders, by their usual names in `/sys/fs/cgroup`.
    pub(crate) fn as_shown(&self) -> Vec<(String, PathBuf)> {
        let names = |group: &Hierarchy| match (group.is_v2, self.0.len(), group.controllers.is_empty()) {
            (true, 1, _) => vec![""],
            (true, ..) => vec!["unified"],
            (false, _, true) => vec!["cpuacct"],
            (false, _, false) => group.controllers.iter().map(|controller| controller.name()).collect(),
        };
        let shown = |group: &Hierarchy| {
            names(group).into_iter().map(|name| (name.to_owned(), group.folder.clone())).collect::<Vec<_>>()
        };
        self.0.iter().flat_map(shown).collect()
    }

    /// The time on any core of all that has run in it.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.0.iter().find_map(|group| match group.is_v2 {
            true => read_number(group, "cpu.stat", "usage_usec ").map(Duration::from_micros),
            false => read_number(group, "cpuacct.usage", "").map(Duration::from_nanos),
        })
    }

    /// As the kubelet counts it: all but the cached files that have not been used lately.
    pub fn working_set_bytes(&self) -> Option<u64> {
        let group = self.with(Controller::Memory)?;
        let (used, idle) = match group.is_v2 {
            true => ("memory.current", "inactive_file "),
            false => ("memory.usage_in_bytes", "total_inactive_file "),
        };
        Some(read_number(group, used, "")?.saturating_sub(read_number(group, "memory.stat", idle)?))
    }

    /// Returns false if there is no memory controller. On v1 a limit below present use is an error.
    pub fn limit_memory(&self, bytes: u64) -> io::Result<bool> {
        let Some(Hierarchy { folder, is_v2, .. }) = self.with(Controller::Memory) else { return Ok(false) };
        write(folder, if *is_v2 { "memory.max" } else { "memory.limit_in_bytes" }, bytes)?;
        // These files exist only where swap is accounted for.
        _ = if *is_v2 {
            write(folder, "memory.swap.max", 0)
        } else {
            write(folder, "memory.memsw.limit_in_bytes", bytes)
        };
        Ok(true)
    }

    /// Has the kernel kill all of its processes when it kills one for memory. Only v2 can.
    pub(crate) fn die_together(&self) {
        _ = self.with(Controller::Memory).map(|group| write(&group.folder, "memory.oom.group", 1));
    }

    pub fn limit_cpu(&self, millicores: u64) -> io::Result<()> {
        let Some(Hierarchy { folder, is_v2, .. }) = self.with(Controller::Cpu) else { return Ok(()) };
        let quota = millicores.clamp(10, 1_000_000) * CPU_PERIOD_MICROS / 1000;
        match is_v2 {
            true => write(folder, "cpu.max", format_args!("{quota} {CPU_PERIOD_MICROS}")),
            // v1 refuses more than an ancestor has, and then that ancestor's limit is the one that holds.
            false => write(folder, "cpu.cfs_quota_us", quota).or_else(|error| {
                if error.kind() == io::ErrorKind::InvalidInput { Ok(()) } else { Err(error) }
            }),
        }
    }

    /// Sets its share of a busy machine. A group that sets none weighs as much as one core.
    pub fn weigh_cpu(&self, millicores: u64) -> io::Result<()> {
        let Some(Hierarchy { folder, is_v2, .. }) = self.with(Controller::Cpu) else { return Ok(()) };
        let millicores = millicores.clamp(10, 100_000);
        if *is_v2 {
            write(folder, "cpu.weight", millicores / 10)
        } else {
            write(folder, "cpu.shares", millicores * 1024 / 1000)
        }
    }

    pub fn ran_out_of_memory(&self) -> bool {
        let kills = self.with(Controller::Memory).and_then(|group| {
            let file = if group.is_v2 { "memory.events" } else { "memory.oom_control" };
            read_number(group, file, "oom_kill ")
        });
        kills.is_some_and(|kills| kills > 0)
    }

    fn with(&self, controller: Controller) -> Option<&Hierarchy> {
        self.0.iter().find(|hierarchy| hierarchy.controllers.contains(&controller))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.0.iter().for_each(|hierarchy| _ = fs::remove_dir(&hierarchy.folder));
    }
}

fn read_number(group: &Hierarchy, file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(group.folder.join(file)).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.parse().ok())
}

fn write(folder: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    io::Write::write_all(
        &mut File::options().write(true).open(folder.join(file))?,
        value.to_string().as_bytes(),
    )
}

fn claim(mut own: Hierarchy) -> io::Result<Hierarchy> {
    remove_abandoned(&own.folder);
    let folder = own.folder.join(format!("{PREFIX}{}", std::process::id()));
    if own.is_v2 {
        let offered = fs::read_to_string(own.folder.join("cgroup.controllers"))?;
        own.controllers.retain(|controller| offered.split_whitespace().any(|name| name == controller.name()));
        if own.controllers.is_empty() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        hand_down(&own.folder, &own.controllers).or_else(|_| {
            step_aside(&own.folder)?;
            hand_down(&own.folder, &own.controllers)
        })?;
    }
    fs::create_dir_all(&folder)?;
    if own.is_v2 {
        hand_down(&folder, &own.controllers).inspect_err(|_| remove_tree(&folder))?;
    }
    Ok(Hierarchy { folder, ..own })
}

fn hand_down(folder: &Path, controllers: &[Controller]) -> io::Result<()> {
    let list: Vec<_> = controllers.iter().map(|controller| format!("+{}", controller.name())).collect();
    write(folder, "cgroup.subtree_control", list.join(" "))
}

/// Empties a v2 group by moving into a child of it. A group that others are in is left alone.
fn step_aside(own: &Path) -> io::Result<()> {
    if fs::read_to_string(own.join("cgroup.procs"))?.trim() != std::process::id().to_string() {
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    let server = own.join("server");
    fs::create_dir_all(&server)?;
    write(&server, "cgroup.procs", 0)
}

/// Removes the groups of a server whose keeper was killed along with it.
fn remove_abandoned(own: &Path) {
    for entry in fs::read_dir(own).into_iter().flatten().flatten() {
        let owner =
            entry.file_name().to_str().and_then(|name| name.strip_prefix(PREFIX)?.parse::<u32>().ok());
        if owner.is_some_and(|pid| pid == std::process::id() || !Path::new(&format!("/proc/{pid}")).exists())
        {
            remove_tree(&entry.path());
        }
    }
}

/// The kernel refuses to remove a group that is in use.
pub(crate) fn remove_tree(folder: &Path) {
    fs::read_dir(folder).into_iter().flatten().flatten().for_each(|child| _ = fs::remove_dir(child.path()));
    _ = fs::remove_dir(folder);
}
