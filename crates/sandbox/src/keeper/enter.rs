//! What a new process does to itself between fork and exec. The Python worker's `confine.py` does the
//! same for processes that a template forks.

use std::convert::Infallible;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;

use rustix::process::{Gid, Uid};
use rustix::thread::{
    CapabilitiesSecureBits, CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags,
};

use crate::SANDBOX_ID;
use crate::confinement::Program;
use crate::error::{Error, Result, Step};
use crate::protocol::{Role, Spawn};
use crate::sys::{self, SingleThreaded};

const FIRST_INHERITED: i32 = 3;
pub const SET_UP_FAILED: i32 = 125;

pub fn namespace(namespace: BorrowedFd<'_>, kind: Option<LinkNameSpaceType>) -> Result<()> {
    rustix::thread::move_into_link_name_space(namespace, kind).step("enter a namespace")
}

pub fn become_process(alone: SingleThreaded, spawn: &Spawn, fds: Vec<OwnedFd>, switches_user: bool) -> i32 {
    let Err(error) = confine_and_exec(alone, spawn, &fds, switches_user);
    eprintln!("hearth's sandbox {error}");
    SET_UP_FAILED
}

fn confine_and_exec(
    alone: SingleThreaded,
    spawn: &Spawn,
    fds: &[OwnedFd],
    switches_user: bool,
) -> Result<Infallible> {
    if fds.len() != spawn.roles.len() {
        return Err(Error("has too many files open".into()));
    }
    let with_role =
        |wanted| spawn.roles.iter().zip(fds).filter(move |(role, _)| **role == wanted).map(|(_, fd)| fd);

    set_out(with_role(Role::Output).next(), with_role(Role::Cgroup))?;
    with_role(Role::Namespace).try_for_each(|fd| namespace(fd.as_fd(), None))?;
    if let Some(hostname) = &spawn.hostname {
        alone
            .unshare(UnshareFlags::NEWIPC | UnshareFlags::NEWUTS | UnshareFlags::NEWCGROUP)
            .step("make namespaces")?;
        rustix::system::sethostname(hostname.as_bytes()).step("set the host name")?;
        super::mount_proc()?;
    } else if spawn.adopts_orphans {
        super::orphans::adopt()?;
    }
    std::env::set_current_dir(&spawn.directory).step("enter the working folder")?;

    drop_privileges(CapabilitySet::from_bits_retain(spawn.capabilities), switches_user)?;
    for ruleset in with_role(Role::Landlock) {
        sys::landlock_restrict_self(ruleset.as_fd()).step("apply Landlock")?;
    }
    apply_seccomp(&spawn.seccomp)?;

    // Moved out of the way first, so that placing one cannot close another.
    let above = FIRST_INHERITED + with_role(Role::Inherited).count() as i32;
    let moved = with_role(Role::Inherited).map(|fd| rustix::io::fcntl_dupfd_cloexec(fd, above));
    for (fd, target) in moved.collect::<Vec<_>>().iter().zip(FIRST_INHERITED..) {
        alone
            .place_descriptor(fd.as_ref().step("pass a descriptor")?.as_fd(), target)
            .step("pass a descriptor")?;
    }
    let (program, arguments) = spawn.command.split_first().ok_or_else(|| Error("has no command".into()))?;
    let error = std::process::Command::new(program).args(arguments).env_clear().envs(&spawn.env).exec();
    Err(error).step(format_args!("run {program}"))
}

/// The first steps of every new process.
pub fn set_out<'a>(output: Option<&OwnedFd>, cgroups: impl IntoIterator<Item = &'a OwnedFd>) -> Result<()> {
    if let Some(output) = output {
        rustix::stdio::dup2_stdout(output).and(rustix::stdio::dup2_stderr(output)).step("connect the log")?;
    }
    // A signal to a process group would otherwise cross process namespaces.
    rustix::process::setsid().step("start a session")?;
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    sys::unblock_child_signal().step("reset signals")?;
    // If the whole machine runs short, functions go before the server does.
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // Before the cgroup namespace, which is rooted wherever the process then is.
    cgroups.into_iter().try_for_each(|cgroup| rustix::io::write(cgroup, b"0").map(drop)).step("join a cgroup")
}

pub fn apply_seccomp(program: &Program) -> Result<()> {
    if program.is_empty() {
        return Ok(());
    }
    let instruction = |&(code, jt, jf, k)| seccompiler::sock_filter { code, jt, jf, k };
    seccompiler::apply_filter(&program.iter().map(instruction).collect::<Vec<_>>()).step("apply seccomp")
}

pub fn limit_bounding_set(kept: CapabilitySet) {
    for capability in CapabilitySet::all().difference(kept).iter() {
        // Fails for a process that has no privilege to lose, and for capabilities newer than the kernel.
        _ = rustix::thread::remove_capability_from_bounding_set(capability);
    }
}

/// From root to the sandbox's user. Its capabilities stay permitted.
pub fn switch_user(uses_capabilities: bool) -> Result<()> {
    let (user, group) = (Uid::from_raw(SANDBOX_ID), Gid::from_raw(SANDBOX_ID));
    rustix::thread::set_keep_capabilities(true).step("keep capabilities")?;
    if uses_capabilities {
        // Otherwise access(2) disregards them, and calls a file missing that can be opened.
        _ = rustix::thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP);
    }
    rustix::thread::set_thread_groups(&[]).step("leave root's groups")?;
    rustix::thread::set_thread_res_gid(group, group, group).step("change group")?;
    rustix::thread::set_thread_res_uid(user, user, user).step("change user")
}

/// Leaves only `kept`, in a way that lasts across exec.
fn drop_privileges(kept: CapabilitySet, switches_user: bool) -> Result<()> {
    limit_bounding_set(kept);
    if switches_user {
        switch_user(!kept.is_empty())?;
    }
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: kept };
    rustix::thread::set_capabilities(None, sets).step("drop capabilities")?;
    for capability in kept.iter() {
        rustix::thread::configure_capability_in_ambient_set(capability, true).step("keep a capability")?;
    }
    rustix::thread::set_no_new_privs(true).step("give up new privileges")
}
