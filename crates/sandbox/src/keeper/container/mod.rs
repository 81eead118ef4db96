//! What a process does to itself to become a container, or to join one.
//!
//! It takes the sandbox's user at once, so that all it makes is that user's, and keeps its capabilities
//! until the mounts are done. Its own user namespace comes last: the container, even as root, then has no
//! power over any of its other namespaces.

mod accounts;
mod command;
mod root;
mod tree;
mod workshop;

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType, ThreadNameSpaceType, UnshareFlags};

use super::enter::{self, SET_UP_FAILED};
use crate::SANDBOX_ID;
use crate::confinement::Program;
use crate::container::spec::{self, BerthSpec, ContainerSpec, Identity, Invocation, NotStarted, Progress};
use crate::error::{Error, Result, Step};
use crate::protocol;
use crate::sys::SingleThreaded;
use tree::{Kind, Tree};
pub use workshop::make_memory;

/// What root keeps. They reach only its own files and processes.
const ROOTS_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

type Outcome = std::result::Result<Infallible, NotStarted>;

/// `fds` are the line to the server, the output, the network and the cgroups' entrances.
pub fn become_berth(
    alone: SingleThreaded,
    spec: &BerthSpec,
    mut fds: Vec<OwnedFd>,
    switches_user: bool,
) -> i32 {
    if !fds.is_empty() {
        let line = fds.remove(0);
        let Err(failure) = wait_and_start(alone, spec, line.as_fd(), fds, switches_user);
        _ = protocol::send(line.as_fd(), &Progress::Failed(failure), &[]);
    }
    SET_UP_FAILED
}

fn wait_and_start(
    alone: SingleThreaded,
    berth: &BerthSpec,
    line: BorrowedFd<'_>,
    fds: Vec<OwnedFd>,
    switches_user: bool,
) -> Outcome {
    let [output, network, cgroups @ ..] = &fds[..] else { return Err(too_many_files()) };
    _ = rustix::thread::set_name(c"hearth-berth");
    enter::set_out(Some(output), cgroups)?;
    enter::namespace(network.as_fd(), Some(LinkNameSpaceType::Network))?;
    drop(fds);
    alone.close_all_but(line).step("close the keeper's files")?;
    let own = UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS | UnshareFlags::NEWCGROUP;
    alone.unshare(own).step("make namespaces")?;
    take_sandbox_user(switches_user)?;
    workshop::furnish(&berth.cgroups)?;
    let own_files = File::open(workshop::path("proc/self")).step("open /proc")?;
    let [first_filter, last_filter] = &berth.seccomp;
    enter::apply_seccomp(first_filter)?;

    protocol::send(line, &Progress::Waiting, &[]).step("report")?;
    let Some(((), mut memories)) = protocol::receive(line, &mut [0; 16]).step("wait for an image")? else {
        std::process::exit(0)
    };
    if memories.is_empty() {
        return Err(too_many_files());
    }
    let mut spec: ContainerSpec = spec::disclose(memories.remove(0)).step("read what to start")?;

    rustix::system::sethostname(spec.hostname.as_bytes()).step("set the host name")?;
    let volumes = root::clone_volumes(&spec.mounts, memories)?;
    let root = root::enter(&spec)?;
    let identity = accounts::identify(&root, &spec)?;
    root::complete(&root, &spec, volumes)?;
    enter_user_namespace(alone, own_files, &identity)?;

    let message = spec.message_path.as_ref().and_then(|path| root.open_file(path, true).ok());
    let shown: Vec<_> = message.iter().map(AsFd::as_fd).collect();
    protocol::send(line, &Progress::Starting(identity.clone()), &shown).step("report")?;
    drop(message);
    spec.invocation.env.entry("HOME".into()).or_insert(identity.home);
    confine_and_exec(alone, root, &spec.invocation, last_filter)
}

/// `fds` are the container's process 1, the output, the invocation and the cgroups' entrances.
pub fn become_guest(alone: SingleThreaded, seccomp: &Program, fds: Vec<OwnedFd>, switches_user: bool) -> i32 {
    let Err(failure) = join(alone, seccomp, fds, switches_user);
    eprintln!("{failure}");
    failure.exit_code.unwrap_or(SET_UP_FAILED)
}

fn join(alone: SingleThreaded, seccomp: &Program, fds: Vec<OwnedFd>, switches_user: bool) -> Outcome {
    let mut fds = fds.into_iter();
    let (Some(container), Some(output), Some(invocation)) = (fds.next(), fds.next(), fds.next()) else {
        return Err(too_many_files());
    };
    enter::set_out(Some(&output), fds.as_slice())?;
    let invocation: Invocation = spec::disclose(invocation).step("read what to start")?;
    drop((fds, output));
    alone.close_all_but(container.as_fd()).step("close the keeper's files")?;
    take_sandbox_user(switches_user)?;
    // The container can already see this process, and must not look inside.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("hide from the container")?;
    let others = ThreadNameSpaceType::MOUNT
        | ThreadNameSpaceType::NETWORK
        | ThreadNameSpaceType::INTER_PROCESS_COMMUNICATION
        | ThreadNameSpaceType::HOST_NAME_AND_NIS_DOMAIN_NAME
        | ThreadNameSpaceType::CONTROL_GROUP;
    for kinds in [others, ThreadNameSpaceType::USER] {
        rustix::thread::move_into_thread_name_spaces(container.as_fd(), kinds).step("enter the container")?;
    }
    drop(container);
    confine_and_exec(alone, Tree::at(Path::new("/"))?, &invocation, seccomp)
}

fn too_many_files() -> NotStarted {
    Error("too many files are open; raise the limit (ulimit -n)".into()).into()
}

/// Keeps every capability.
fn take_sandbox_user(switches_user: bool) -> Result<()> {
    if !switches_user {
        return Ok(());
    }
    let held = rustix::thread::capabilities(None).step("read capabilities")?;
    enter::switch_user(true)?;
    rustix::thread::set_capabilities(None, held).step("keep capabilities")?;
    // A change of user gives its files in /proc to root, the maps of a user namespace among them.
    rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable).step("keep its files in /proc")
}

/// One in which the sandbox's user, who owns every file of the image, goes by the container's numbers.
fn enter_user_namespace(alone: SingleThreaded, own_files: File, identity: &Identity) -> Result<()> {
    alone
        .unshare(UnshareFlags::NEWUSER)
        .step("make a user namespace (see sysctl user.max_user_namespaces)")?;
    let map = |inside: u32| format!("{inside} {SANDBOX_ID} 1");
    for (name, text) in
        [("setgroups", "deny".into()), ("uid_map", map(identity.user)), ("gid_map", map(identity.group))]
    {
        let file = rustix::fs::openat(&own_files, name, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty());
        file.and_then(|file| rustix::io::write(file, text.as_bytes())).step(format_args!("write {name}"))?;
    }
    Ok(())
}

fn confine_and_exec(
    alone: SingleThreaded,
    root: Tree,
    invocation: &Invocation,
    seccomp: &Program,
) -> Outcome {
    let directory = root.open(&invocation.directory, Kind::Folder).and_then(rustix::process::fchdir);
    directory.step(format_args!("enter the working folder {}", invocation.directory.display()))?;
    drop(root);
    let kept = if rustix::process::getuid().is_root() { ROOTS_CAPABILITIES } else { CapabilitySet::empty() };
    enter::limit_bounding_set(kept);
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets).step("drop capabilities")?;
    rustix::thread::set_no_new_privs(true).step("give up new privileges")?;
    enter::apply_seccomp(seccomp)?;
    Err(command::exec(alone, invocation))
}
