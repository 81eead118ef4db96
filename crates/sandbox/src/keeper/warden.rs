//! Outlives the keeper, and leaves nothing of it behind.

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};

use super::Settings;

pub fn clear_up_after(keeper: Pid, settings: &Settings) {
    while match rustix::process::wait(WaitOptions::empty()) {
        Ok(Some((pid, _))) => pid != keeper,
        Ok(None) | Err(Errno::INTR) => true,
        Err(_) => false,
    } {}
    super::orphans::kill_all_but(|_| false);
    settings.cgroups.iter().for_each(|cgroup| crate::cgroup::remove_tree(cgroup));
    settings.scratch.iter().for_each(|scratch| _ = std::fs::remove_dir_all(scratch));
}
