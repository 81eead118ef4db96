//! The server's end of a socket to a process that answers requests one at a time.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{oneshot, watch};

use crate::child::Child;
use crate::error::{Error, Result, Step};
use crate::protocol::{self, Operation, Reply, Request};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const REPLY_BUFFER: usize = 8 << 10;

pub struct Lane {
    socket: Arc<AsyncFd<OwnedFd>>,
    awaited: Arc<Mutex<Awaited>>,
    /// Its sender goes when the other side does.
    open: watch::Receiver<()>,
}

#[derive(Default)]
struct Awaited {
    last_id: u64,
    replies: HashMap<u64, oneshot::Sender<Result<Vec<OwnedFd>>>>,
    exits: HashMap<u64, oneshot::Sender<i32>>,
}

impl Lane {
    pub fn new(socket: OwnedFd) -> Result<Self> {
        rustix::io::ioctl_fionbio(&socket, true).step("set up a socket")?;
        let socket = Arc::new(
            crate::sys::watch(socket, Interest::READABLE | Interest::WRITABLE).step("watch a socket")?,
        );
        let awaited = Arc::<Mutex<Awaited>>::default();
        let (alive, open) = watch::channel(());
        tokio::spawn(route_replies(socket.clone(), awaited.clone(), alive));
        Ok(Self { socket, awaited, open })
    }

    pub async fn call(&self, operation: Operation, fds: &[BorrowedFd<'_>]) -> Result<Vec<OwnedFd>> {
        self.call_with_exit(operation, fds, None).await
    }

    pub async fn start_process(&self, operation: Operation, fds: &[BorrowedFd<'_>]) -> Result<Child> {
        let (exit, status) = oneshot::channel();
        let [pidfd] = exactly(self.call_with_exit(operation, fds, Some(exit)).await?)?;
        Child::new(pidfd, status)
    }

    /// `exit` gets the wait status of the process that the operation starts.
    async fn call_with_exit(
        &self,
        operation: Operation,
        fds: &[BorrowedFd<'_>],
        exit: Option<oneshot::Sender<i32>>,
    ) -> Result<Vec<OwnedFd>> {
        let (sender, reply) = oneshot::channel();
        let id = {
            let mut awaited = self.awaited.lock();
            awaited.last_id += 1;
            let id = awaited.last_id;
            awaited.replies.insert(id, sender);
            awaited.exits.extend(exit.map(|exit| (id, exit)));
            id
        };
        let request = Request { id, operation };
        let exchange = async {
            let send = |socket: &OwnedFd| protocol::send(socket.as_fd(), &request, fds);
            self.socket.async_io(Interest::WRITABLE, send).await.step("reach the sandbox's keeper")?;
            reply.await.map_err(|_| Error("the process that makes sandboxes has exited".into()))?
        };
        let result = tokio::time::timeout(REPLY_TIMEOUT, exchange).await.step("make a sandbox").flatten();
        if result.is_err() {
            let mut awaited = self.awaited.lock();
            awaited.replies.remove(&id);
            awaited.exits.remove(&id);
        }
        result
    }

    pub fn is_open(&self) -> bool {
        self.open.has_changed().is_ok()
    }

    pub async fn closed(&self) {
        _ = self.open.clone().changed().await;
    }

    pub fn close(&self) {
        _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.close();
    }
}

async fn route_replies(
    socket: Arc<AsyncFd<OwnedFd>>,
    awaited: Arc<Mutex<Awaited>>,
    _alive: watch::Sender<()>,
) {
    let mut buffer = vec![0; REPLY_BUFFER];
    while let Ok(Some((reply, fds))) = socket
        .async_io(Interest::READABLE, |socket| protocol::receive::<Reply>(socket.as_fd(), &mut buffer))
        .await
    {
        let mut awaited = awaited.lock();
        if let Some(status) = reply.exit {
            awaited.exits.remove(&reply.id).map(|exit| exit.send(status));
        } else if let Some(caller) = awaited.replies.remove(&reply.id) {
            _ = caller.send(reply.error.map_or(Ok(fds), |error| Err(Error(error))));
        }
    }
    *awaited.lock() = Awaited::default();
}

/// Fewer descriptors than were sent arrive when this process has too many open.
pub fn exactly<const N: usize>(fds: Vec<OwnedFd>) -> Result<[OwnedFd; N]> {
    fds.try_into().map_err(|_| Error("too many files are open; raise the limit (ulimit -n)".into()))
}
