//! Ends stray processes where no process namespace does.
//!
//! An instance adopts its own orphans, so that they live as long as it does. When it exits they pass to
//! the keeper, and when the keeper exits, to the warden.

use std::path::Path;

use rustix::process::{Pid, Signal, WaitOptions};

use crate::error::{Result, Step};

pub fn adopt() -> Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).step("adopt orphans")
}

/// Kills this process's children, and theirs as they become its own, a generation at a time.
pub fn kill_all_but(is_kept: impl Fn(&Pid) -> bool) {
    loop {
        let mut strays = children();
        strays.retain(|child| !is_kept(child) && rustix::process::kill_process(*child, Signal::KILL).is_ok());
        if strays.is_empty() {
            return;
        }
        strays.iter().for_each(|child| _ = rustix::process::waitpid(Some(*child), WaitOptions::empty()));
    }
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
