//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::mount::MountAttrFlags;
use rustix::process::Pid;
use rustix::thread::UnshareFlags;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

fn check(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Proof of being in the keeper or one of its children, none of which ever starts a thread.
#[derive(Clone, Copy)]
pub struct SingleThreaded(());

impl SingleThreaded {
    pub fn check() -> io::Result<Self> {
        match std::fs::read_dir("/proc/self/task")?.count() {
            1 => Ok(Self(())),
            _ => Err(io::Error::other("this process has threads")),
        }
    }

    /// `None` in the child.
    pub fn fork(self) -> io::Result<Option<Pid>> {
        // SAFETY: with no other thread, no lock is held, and the child may do all that the parent may.
        let pid = unsafe { libc::fork() };
        check(pid.into()).map(|_| Pid::from_raw(pid))
    }

    pub fn unshare(self, flags: UnshareFlags) -> io::Result<()> {
        // SAFETY: the hazard is a descriptor table that other threads no longer share, and there are none.
        Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
    }

    /// Keeps whatever the server's own parent left open from reaching any program that is run from here.
    pub fn close_on_exec_from(self, first: RawFd) -> io::Result<()> {
        // SAFETY: with this flag the call closes nothing, and it takes no pointer.
        check(unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })
            .map(drop)
    }

    /// For a child that is about to exec: whatever had the number `target` is closed.
    pub fn place_descriptor(self, source: BorrowedFd<'_>, target: RawFd) -> io::Result<()> {
        // SAFETY: the caller execs or exits next, so no owner of `target` uses it again.
        check(unsafe { libc::dup2(source.as_raw_fd(), target) }.into()).map(drop)
    }

    /// For a child that never returns to its parent's code. The standard streams stay too.
    pub fn close_all_but(self, kept: BorrowedFd<'_>) -> io::Result<()> {
        let kept = kept.as_raw_fd() as u32;
        for (first, last) in [(3, kept.saturating_sub(1)), (kept + 1, u32::MAX)] {
            if first <= last {
                // SAFETY: the owners of those descriptors are in frames that the caller never returns to.
                check(unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) })?;
            }
        }
        Ok(())
    }

    /// Unlike the standard library's, it never hands a file that is no program to a shell. No signal
    /// stays ignored. Returns only if it fails.
    pub fn exec(self, program: &CStr, arguments: &[CString], env: &[CString]) -> io::Error {
        let pointers = |texts: &[CString]| -> Vec<_> {
            texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect()
        };
        let (arguments, env) = (pointers(arguments), pointers(env));
        // SAFETY: no handler is installed. Both lists end in null, and all that they point to outlives the call.
        unsafe {
            (1..=libc::SIGSYS).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            libc::execve(program.as_ptr(), arguments.as_ptr(), env.as_ptr());
        }
        io::Error::last_os_error()
    }
}

/// `process` is a pidfd or a folder of `/proc`. Unlike rustix's, it takes real-time signals.
pub fn send_signal(process: BorrowedFd<'_>, signal: u8, flags: u32) -> io::Result<()> {
    let (signal, no_details) = (libc::c_int::from(signal), std::ptr::null::<libc::siginfo_t>());
    // SAFETY: the one pointer may be null.
    check(unsafe {
        libc::syscall(libc::SYS_pidfd_send_signal, process.as_raw_fd(), signal, no_details, flags)
    })
    .map(drop)
}

pub fn watch(fd: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the descriptor is owned, and this crate never borrows an `AsyncFd` mutably to replace it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}

fn child_signal() -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: sigemptyset initialises the set, and neither call can fail for a valid signal.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        set.assume_init()
    }
}

/// Blocks SIGCHLD, and returns a descriptor that is readable when a child has exited.
pub fn watch_children() -> io::Result<OwnedFd> {
    let set = child_signal();
    // SAFETY: both calls only read the set, and signalfd returns a descriptor that nobody else owns.
    unsafe {
        check(libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut()).into())?;
        let fd = check(libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK).into())?;
        Ok(OwnedFd::from_raw_fd(fd as RawFd))
    }
}

/// Undoes [`watch_children`], since a signal mask outlives exec.
pub fn unblock_child_signal() -> io::Result<()> {
    // SAFETY: the call only reads the set.
    check(unsafe { libc::sigprocmask(libc::SIG_UNBLOCK, &child_signal(), std::ptr::null_mut()) }.into())
        .map(drop)
}

/// Sets attributes on a mount and on all beneath it.
pub fn restrict_mounts(mount: BorrowedFd<'_>, attributes: MountAttrFlags) -> io::Result<()> {
    set_mount_attributes(mount, attributes, 0, libc::AT_EMPTY_PATH | libc::AT_RECURSIVE)
}

pub fn restrict_one_mount(mount: BorrowedFd<'_>, attributes: MountAttrFlags) -> io::Result<()> {
    set_mount_attributes(mount, attributes, 0, libc::AT_EMPTY_PATH)
}

/// Has a mount that is not yet attached show owners through the maps of a user namespace.
pub fn map_owners(mount: BorrowedFd<'_>, users: BorrowedFd<'_>) -> io::Result<()> {
    set_mount_attributes(mount, MountAttrFlags::MOUNT_ATTR_IDMAP, users.as_raw_fd(), libc::AT_EMPTY_PATH)
}

fn set_mount_attributes(
    mount: BorrowedFd<'_>,
    attributes: MountAttrFlags,
    users: RawFd,
    flags: i32,
) -> io::Result<()> {
    // struct mount_attr: flags to set, flags to clear, propagation, user namespace.
    let request: [u64; 4] = [attributes.bits().into(), 0, 0, users as u64];
    // SAFETY: the kernel reads the path and `size_of_val(&request)` bytes, and both outlive the call.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &request,
            size_of_val(&request),
        )
    })
    .map(drop)
}

/// Has this thread, and all that it starts, wait for its turn on a busy core rather than preempt another.
pub fn schedule_as_batch() -> io::Result<()> {
    let priority: libc::c_int = 0;
    // SAFETY: the kernel's `sched_param` is one int, which outlives the call.
    check(unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_BATCH, &priority) }).map(drop)
}

pub fn landlock_restrict_self(ruleset: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) }).map(drop)
}

/// While it is set, this thread waits for its turn when it wakes, and interrupts no other.
pub fn set_batch_scheduling(is_batch: bool) -> io::Result<()> {
    let policy = if is_batch { libc::SCHED_BATCH } else { libc::SCHED_OTHER };
    let priority: libc::c_int = 0;
    // SAFETY: the kernel's sched_param is that one integer, and is only read.
    check(unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const priority) }).map(drop)
}
