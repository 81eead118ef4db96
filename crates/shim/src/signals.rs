//! What a process with children must attend to, in a form that `poll` can wait for.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, WaitStatus};
use signal_hook::SigId;
use signal_hook::consts::{SIGCHLD, SIGTERM};

/// Readable once a child has ended, or SIGTERM has come.
pub struct Signals {
    bell: UnixStream,
    is_stopping: Arc<AtomicBool>,
}

impl Signals {
    pub fn watch() -> io::Result<Self> {
        let ((bell, rope), is_stopping) = (UnixStream::pair()?, Arc::<AtomicBool>::default());
        bell.set_nonblocking(true)?;
        signal_hook::flag::register(SIGTERM, is_stopping.clone())?;
        signal_hook::low_level::pipe::register(SIGTERM, rope.try_clone()?)?;
        signal_hook::low_level::pipe::register(SIGCHLD, rope)?;
        Ok(Self { bell, is_stopping })
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    /// The children that have ended. Process 1 inherits orphans, so not all are known to the caller.
    pub fn reap(&self) -> Vec<(Pid, WaitStatus)> {
        while let Ok(1..) = (&self.bell).read(&mut [0; 256]) {}
        std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten()).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

/// A signal also ends the wait.
pub fn poll(watched: &mut [PollFd<'_>], timeout: Option<&Timespec>) -> io::Result<()> {
    match rustix::event::poll(watched, timeout) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Process 1 would otherwise ignore it.
pub fn exit_on_sigterm() -> io::Result<SigId> {
    signal_hook::flag::register_conditional_shutdown(SIGTERM, 0, Arc::new(AtomicBool::new(true)))
}
