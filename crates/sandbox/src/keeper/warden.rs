//! Outlives the keeper, and leaves nothing of it behind.

use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

use super::Settings;

pub fn clear_up_after(keeper: Pid, settings: &Settings) {
    while match rustix::process::wait(WaitOptions::empty()) {
        Ok(Some((pid, _))) => pid != keeper,
        Ok(None) | Err(Errno::INTR) => true,
        Err(_) => false,
    } {}
    // With no process namespace, the keeper's descendants become ours, a generation at a time.
    while rustix::process::wait(WaitOptions::NOHANG).is_ok() {
        let children = children();
        children.iter().for_each(|child| _ = rustix::process::kill_process(*child, Signal::KILL));
        children.iter().for_each(|child| _ = rustix::process::waitpid(Some(*child), WaitOptions::empty()));
    }
    settings.cgroups.iter().for_each(|cgroup| crate::cgroup::remove_tree(cgroup));
    settings.scratch.iter().for_each(|scratch| _ = std::fs::remove_dir_all(scratch));
}

fn children() -> Vec<Pid> {
    let me = std::process::id().to_string();
    let child = |folder: &Path| {
        let stat = std::fs::read_to_string(folder.join("stat")).ok()?;
        let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
        (parent == me).then(|| Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?))?
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| child(&entry.path()))
        .collect()
}
