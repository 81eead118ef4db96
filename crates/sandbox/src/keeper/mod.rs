//! The keeper: this same executable, run again with one thread.
//!
//! ```text
//! server ── warden ── keeper (process 1 of its namespace) ─┬─ mount lane
//!                                                          ├─ network lane
//!                                                          └─ templates, sandboxes and containers
//! ```
//! The keeper exits when its socket to the server closes, and the kernel then ends its whole
//! namespace. The warden waits outside to clear up.

mod container;
mod enter;
mod filesystem;
mod netlink;
mod network;
mod orphans;
mod serve;
mod warden;

use std::ops::RangeInclusive;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use rustix::mount::{MountFlags, MountPropagationFlags};
use rustix::thread::{CapabilitySet, UnshareFlags};
use serde::{Deserialize, Serialize};

use crate::SANDBOX_ID;
use crate::error::{Error, Result, Step};
use crate::protocol::{self, Isolation, Reply};
use crate::sys::SingleThreaded;
use serve::Server;

pub const NAME: &str = "hearth-keeper";

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub isolation: Isolation,
    pub cgroups: Vec<PathBuf>,
    pub scratch: Option<PathBuf>,
}

/// Call this first in `main`. In a process that [`Keeper::start`](crate::Keeper::start) made, it never returns.
pub fn become_keeper_if_asked() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_none_or(|name| name != NAME) {
        return;
    }
    let result = run(&arguments.next().unwrap_or_default().to_string_lossy());
    if let Err(Error(error)) = &result {
        _ = protocol::send(
            rustix::stdio::stdin(),
            &Reply { error: Some(error.clone()), ..Reply::default() },
            &[],
        );
    }
    std::process::exit(result.is_err().into());
}

fn run(settings: &str) -> Result<()> {
    let settings: Settings = serde_json::from_str(settings).step("read the keeper's settings")?;
    let alone = SingleThreaded::check().step("start the keeper")?;
    _ = rustix::thread::set_name(c"hearth-keeper");
    alone.close_on_exec_from(3).step("close inherited files (hearth needs Linux 5.13)")?;
    rustix::process::umask(rustix::fs::Mode::empty());

    let switches_user = settings.isolation != Isolation::None && can_switch_user();
    if settings.isolation == Isolation::Namespaces {
        if !(switches_user && holds(CapabilitySet::SYS_ADMIN)) {
            enter_user_namespace(alone, switches_user)?;
        }
        alone.unshare(UnshareFlags::NEWPID).step("make a process namespace")?;
    }
    orphans::adopt()?;
    if let Some(keeper) = alone.fork().step("start the keeper")? {
        take_socket()?;
        warden::clear_up_after(keeper, &settings);
        return Ok(());
    }

    if settings.isolation == Isolation::Namespaces {
        alone.unshare(UnshareFlags::NEWNS).step("make a mount namespace")?;
        let follow_host = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
        rustix::mount::mount_change("/", follow_host).step("detach mounts from the host's")?;
        mount_proc()?;
    }
    orphans::adopt()?;
    let mut server = Server::new(alone, switches_user)?;
    let socket = take_socket()?;
    let mut lanes = Vec::new();
    for _ in ["mounts", "networks"] {
        let (ours, theirs) = protocol::socket_pair().step("make a socket")?;
        let Some(lane) = alone.fork().step("start a lane")? else {
            drop((socket, lanes, theirs));
            return server.serve(ours);
        };
        server.lanes.push(lane);
        lanes.push(theirs);
    }
    let handed_over: Vec<_> = lanes.iter().map(AsFd::as_fd).collect();
    protocol::send(socket.as_fd(), &Reply::default(), &handed_over).step("greet the server")?;
    drop(lanes);
    server.serve(socket)
}

/// Moves the socket to the server off descriptor 0, so that no child inherits it.
fn take_socket() -> Result<OwnedFd> {
    let socket = rustix::stdio::stdin().try_clone_to_owned().step("keep the server's socket")?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null").step("open /dev/null")?)
        .step("close the input")?;
    Ok(socket)
}

fn mount_proc() -> Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    rustix::mount::mount("proc", "/proc", "proc", flags, None).step("mount /proc")
}

fn holds(capabilities: CapabilitySet) -> bool {
    rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(capabilities))
}

/// Root can, unless it is only root of a namespace that has no other user.
fn can_switch_user() -> bool {
    maps_all("uid_map", SANDBOX_ID..=SANDBOX_ID) && holds(CapabilitySet::SETUID | CapabilitySet::SETGID)
}

/// Whether one row of this process's `uid_map` or `gid_map` has all these ids.
fn maps_all(map: &str, ids: RangeInclusive<u32>) -> bool {
    let (lowest, highest) = (u64::from(*ids.start()), u64::from(*ids.end()));
    std::fs::read_to_string(format!("/proc/self/{map}")).unwrap_or_default().lines().any(|line| {
        let numbers: Vec<u64> = line.split_whitespace().filter_map(|number| number.parse().ok()).collect();
        matches!(numbers[..], [first, _, count] if first <= lowest && highest < first + count)
    })
}

/// Gains the right to make the other namespaces. Inside, the one user is the sandbox's.
fn enter_user_namespace(alone: SingleThreaded, is_host_root: bool) -> Result<()> {
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
    if is_host_root {
        // That one user would be root outside, and could read all that root owns.
        return Err(Error("cannot make namespaces: this root has no CAP_SYS_ADMIN".into()));
    }
    alone.unshare(UnshareFlags::NEWUSER).step("make a user namespace")?;
    let write = |file: &str, text: String| std::fs::write(file, text).step(format_args!("write {file}"));
    write("/proc/self/setgroups", "deny".into())?;
    write("/proc/self/uid_map", format!("{SANDBOX_ID} {} 1", user.as_raw()))?;
    write("/proc/self/gid_map", format!("{SANDBOX_ID} {} 1", group.as_raw()))
}
