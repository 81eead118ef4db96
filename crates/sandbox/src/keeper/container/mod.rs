//! What a process does to itself to become a container, or to join one.
//!
//! It takes the sandbox's user at once, so that all it makes is that user's, and keeps its capabilities
//! until the mounts are done. Its own user namespace comes last: the container, even as root, then has no
//! power over any of its other namespaces.

mod accounts;
mod command;
mod root;
mod tree;
mod users;
mod workshop;

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::Mode;
use rustix::process::{DumpableBehavior, Gid};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType, ThreadNameSpaceType, UnshareFlags};

use super::enter::{self, SET_UP_FAILED};
use crate::confinement::Program;
use crate::container::spec::{self, BerthSpec, ContainerSpec, Identity, Invocation, NotStarted, Progress};
use crate::error::{Error, Result, Step};
use crate::protocol;
use crate::sys::SingleThreaded;
use tree::{Kind, Tree};
use users::Wide;
pub use users::has_range;
pub use workshop::make_memory;

/// The most that root may keep. They reach only the files and processes of its own users.
const ROOTS_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::NET_BIND_SERVICE);

type Outcome = std::result::Result<Infallible, NotStarted>;

/// `fds` are the line to the server, the output, the network and the cgroups' entrances.
pub fn become_berth(
    alone: SingleThreaded,
    spec: &BerthSpec,
    mut fds: Vec<OwnedFd>,
    switches_user: bool,
    has_range: bool,
) -> i32 {
    if !fds.is_empty() {
        let line = fds.remove(0);
        let Err(failure) = wait_and_start(alone, spec, line.as_fd(), fds, switches_user, has_range);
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
    has_range: bool,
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
    let wide = has_range.then(|| Wide::make(alone, &workshop::path("proc"))).transpose()?;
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
    if has_range {
        let mut mounts = spec.mounts.iter().zip(&volumes);
        mounts.try_for_each(|(mount, tree)| users::hand_over(alone, mount, tree, identity.user))?;
    }
    root::complete(&root, &spec, volumes)?;
    let wide = wide.filter(|_| Wide::suits(&identity));
    let has_other_users = wide.is_some();
    wide.map_or_else(|| users::enter_narrow(alone, own_files, &identity), Wide::enter)?;

    let message = spec.message_path.as_ref().and_then(|path| root.open_file(path, true).ok());
    if let Some(file) = message.as_ref().filter(|_| has_other_users) {
        // Fails only where nobody could write to it.
        _ = rustix::fs::fchmod(file, Mode::from(0o666));
    }
    let shown: Vec<_> = message.iter().map(AsFd::as_fd).collect();
    let starting = Progress::Starting { identity: identity.clone(), has_other_users };
    protocol::send(line, &starting, &shown).step("report")?;
    drop(message);
    spec.invocation.env.entry("HOME".into()).or_insert(identity.home);
    confine_and_exec(alone, root, &spec.invocation, identity.group, last_filter)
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
    let (invocation, identity): (Invocation, Identity) =
        spec::disclose(invocation).step("read what to start")?;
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
    confine_and_exec(alone, Tree::at(Path::new("/"))?, &invocation, identity.group, seccomp)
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

fn confine_and_exec(
    alone: SingleThreaded,
    root: Tree,
    invocation: &Invocation,
    group: u32,
    seccomp: &Program,
) -> Outcome {
    let directory = root.open(&invocation.directory, Kind::Folder).and_then(rustix::process::fchdir);
    directory.step(format_args!("enter the working folder {}", invocation.directory.display()))?;
    drop(root);
    let group = Gid::from_raw(group);
    rustix::thread::set_thread_res_gid(group, group, group).step("change group")?;
    let asked = invocation.capabilities.iter().filter_map(|name| CapabilitySet::from_name(name)).collect();
    let is_root = rustix::process::getuid().is_root();
    let kept = if is_root { ROOTS_CAPABILITIES.intersection(asked) } else { CapabilitySet::empty() };
    enter::limit_bounding_set(kept);
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets).step("drop capabilities")?;
    rustix::thread::set_no_new_privs(true).step("give up new privileges")?;
    // A server that each request woke at once would take the gateway's core as often. It costs only speed.
    _ = crate::sys::schedule_as_batch();
    enter::apply_seccomp(seccomp)?;
    Err(command::exec(alone, invocation))
}
