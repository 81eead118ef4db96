//! A container's user namespace, and which ids of the host are behind its own.
//!
//! The user that it starts as is always the sandbox's, who owns every file of the image. Where hearth is
//! root, a container that starts as root also gets the ids from 1 to [`LAST_ID`]. Those are the same on
//! the host for every container, so that what one leaves in a volume is of use to the next.

use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, WaitOptions};
use rustix::thread::{CapabilitySet, LinkNameSpaceType, UnshareFlags};

use crate::SANDBOX_ID;
use crate::container::{Identity, VolumeMount};
use crate::error::{Error, Result, Step};
use crate::keeper::{enter, holds, maps_all};
use crate::sys::{self, SingleThreaded};

/// Added to a container's id to give the host's. It lies above the ranges of shadow's subordinate ids,
/// systemd, LXD and SSSD, and below 2^31, from which some programs take an id to be negative.
const BASE: u32 = 2_100_000_000;
const LAST_ID: u32 = 65535;

/// Whether this process may hand out the further ids, and clear up after them.
pub fn has_range() -> bool {
    let needed =
        CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::KILL;
    let is_free = |file| !takes_from_range(&String::from_utf8_lossy(&fs::read(file).unwrap_or_default()));
    holds(needed)
        && ["uid_map", "gid_map"].into_iter().all(|map| maps_all(map, BASE + 1..=BASE + LAST_ID))
        && ["/etc/passwd", "/etc/group", "/etc/subuid", "/etc/subgid"].into_iter().all(is_free)
}

/// An account has its id in the third field. Subordinate ids have a start and a count.
fn takes_from_range(file: &str) -> bool {
    let taken = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
        [_, first, count] => Some((first.parse::<u64>().ok()?, count.parse::<u64>().ok()?)),
        [_, _, id, ..] => Some((id.parse().ok()?, 1)),
        _ => None,
    };
    let (lowest, highest) = (u64::from(BASE + 1), u64::from(BASE + LAST_ID));
    file.lines()
        .filter_map(taken)
        .any(|(first, count)| first <= highest && first.saturating_add(count) > lowest)
}

/// One with the further ids, made ahead in case the container turns out to start as root.
pub struct Wide(OwnedFd);

impl Wide {
    pub fn make(alone: SingleThreaded, proc: &Path) -> Result<Self> {
        let map = format!("0 {SANDBOX_ID} 1\n1 {} {LAST_ID}\n", BASE + 1);
        make_namespace(alone, proc, &map, &map).map(Self)
    }

    pub fn suits(identity: &Identity) -> bool {
        identity.user == 0 && identity.group <= LAST_ID
    }

    pub fn enter(self) -> Result<()> {
        enter::namespace(self.0.as_fd(), Some(LinkNameSpaceType::User))
    }
}

/// Enters one in which the sandbox's user is the only one, and goes by the container's numbers.
pub fn enter_narrow(alone: SingleThreaded, own_files: File, identity: &Identity) -> Result<()> {
    alone.unshare(UnshareFlags::NEWUSER).step(MAKE)?;
    let map = |inside: u32| format!("{inside} {SANDBOX_ID} 1");
    write(&own_files, "setgroups", "deny")?;
    write(&own_files, "uid_map", &map(identity.user))?;
    write(&own_files, "gid_map", &map(identity.group))
}

/// If a root container has given a volume to `user`, makes that the sandbox's user in this mount of it.
/// Init containers commonly do so for a container that does not start as root.
pub fn hand_over(alone: SingleThreaded, mount: &VolumeMount, tree: &OwnedFd, user: u32) -> Result<()> {
    let about = rustix::fs::fstat(tree).step("inspect a volume")?;
    if !(1..=LAST_ID).contains(&user) || about.st_uid != BASE + user {
        return Ok(());
    }
    let namespace = make_namespace(alone, Path::new("/proc"), &swap(about.st_uid), &swap(about.st_gid))?;
    sys::map_owners(tree.as_fd(), namespace.as_fd()).step(format_args!(
        "give the volume at {} to the user {user} (its file system needs id-mapped mounts, which memory has \
         from Linux 6.3)",
        mount.target.display()
    ))
}

/// A map in which `id`, if it is one of the further ids, changes places with the sandbox's.
fn swap(id: u32) -> String {
    let (first, end) = (BASE + 1, BASE + LAST_ID + 1);
    let rows = match (first..end).contains(&id) {
        true => vec![
            (id, SANDBOX_ID, 1),
            (SANDBOX_ID, id, 1),
            (first, first, id - first),
            (id + 1, id + 1, end - id - 1),
        ],
        false => vec![(SANDBOX_ID, SANDBOX_ID, 1), (first, first, LAST_ID)],
    };
    rows.iter().filter(|row| row.2 > 0).map(|(from, to, count)| format!("{from} {to} {count}\n")).collect()
}

const MAKE: &str = "make a user namespace (see sysctl user.max_user_namespaces)";

/// Only a process outside a namespace may map more than its own id, so a child makes it, and stands still.
fn make_namespace(alone: SingleThreaded, proc: &Path, users: &str, groups: &str) -> Result<OwnedFd> {
    let Some(child) = alone.fork().step(MAKE)? else {
        if alone.unshare(UnshareFlags::NEWUSER).is_ok() {
            _ = rustix::process::kill_process(rustix::process::getpid(), Signal::STOP);
        }
        std::process::exit(0)
    };
    let wait = |options| rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), options));
    if !wait(WaitOptions::UNTRACED).step(MAKE)?.is_some_and(|(_, status)| status.stopped()) {
        return Err(Error(format!("cannot {MAKE}")));
    }
    let folder = proc.join(child.as_raw_nonzero().to_string());
    let namespace = File::open(&folder).step("open /proc").and_then(|files| {
        write(&files, "uid_map", users)?;
        write(&files, "gid_map", groups)?;
        File::open(folder.join("ns/user")).step("open a user namespace")
    });
    _ = rustix::process::kill_process(child, Signal::KILL);
    _ = wait(WaitOptions::empty());
    namespace.map(Into::into)
}

fn write(process: &File, name: &str, text: &str) -> Result<()> {
    let file = rustix::fs::openat(process, name, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty());
    file.and_then(|file| rustix::io::write(file, text.as_bytes()))
        .map(drop)
        .step(format_args!("write {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_or_subordinate_ids_in_the_range_are_noticed() {
        assert!(!takes_from_range("root:x:0:0::/root:/bin/sh\nstaff:x:50:\nann:100000:65536\n# note\n"));
        assert!(!takes_from_range("below:2099999999:2\nabove:2100065536:9\n"));
        for line in ["ann:x:2100000101:5::/:/bin/sh", "staff:x:2100065535:", "all:100000:4000000000"] {
            assert!(takes_from_range(line), "{line}");
        }
    }

    #[test]
    fn a_swap_keeps_every_other_id_and_has_no_empty_row() {
        let first = "2100000001 65530 1\n65530 2100000001 1\n2100000002 2100000002 65534\n";
        assert_eq!(swap(BASE + 1), first);
        assert!(swap(BASE + 70).ends_with("2100000001 2100000001 69\n2100000071 2100000071 65465\n"));
        assert_eq!(swap(BASE + LAST_ID).lines().count(), 3);
        assert_eq!(swap(SANDBOX_ID), "65530 65530 1\n2100000001 2100000001 65535\n");
    }
}
