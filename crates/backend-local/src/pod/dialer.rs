//! Connects to an instance's ports from inside its own network.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::Dialer;
use parking_lot::Mutex;
use rustix::io::Errno;
use tokio::net::TcpStream;

use crate::host::Host;
use crate::network::Loan;

/// Only the keeper can make a socket there, so each trip to it brings a few.
pub const SOCKETS_AT_ONCE: usize = 4;
const MAX_UNUSED: usize = 16;

pub struct LoopbackDialer {
    host: Arc<Host>,
    /// Once it has gone, the namespace may be another instance's.
    network: Weak<Loan>,
    unused: Mutex<Vec<OwnedFd>>,
}

impl LoopbackDialer {
    pub fn new(host: Arc<Host>, network: &Arc<Loan>, sockets: Vec<OwnedFd>) -> Self {
        Self { host, network: Arc::downgrade(network), unused: sockets.into() }
    }

    async fn dial(&self, port: u16) -> io::Result<TcpStream> {
        let network = self.network.upgrade().ok_or(io::ErrorKind::ConnectionRefused)?;
        let socket = self.socket(&network).await?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        // On loopback the answer is usually there by the second call, which leaves a refused socket as new.
        let connect = || rustix::net::connect(&socket, &address);
        let is_pending =
            match connect().or_else(|it| if it == Errno::INPROGRESS { connect() } else { Err(it) }) {
                Ok(()) => false,
                Err(Errno::ALREADY) => true,
                Err(Errno::CONNREFUSED) => {
                    self.put_by([socket]);
                    return Err(Errno::CONNREFUSED.into());
                }
                Err(error) => return Err(error.into()),
            };
        let stream = TcpStream::from_std(socket.into())?;
        if is_pending {
            stream.writable().await?;
            stream.take_error()?.map_or(Ok(()), Err)?;
        }
        // A socket that is given the very port that it calls connects to itself.
        if stream.local_addr()?.port() == port {
            return Err(Errno::CONNREFUSED.into());
        }
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    async fn socket(&self, network: &Loan) -> io::Result<OwnedFd> {
        if let Some(socket) = self.unused.lock().pop() {
            return Ok(socket);
        }
        let mut made = network.make_sockets(&self.host.keeper, SOCKETS_AT_ONCE).await?;
        let socket = made.pop().ok_or(Errno::MFILE)?;
        self.put_by(made);
        Ok(socket)
    }

    fn put_by(&self, sockets: impl IntoIterator<Item = OwnedFd>) {
        let mut unused = self.unused.lock();
        unused.extend(sockets);
        unused.truncate(MAX_UNUSED);
    }
}

impl Dialer for LoopbackDialer {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>> {
        self.dial(port).boxed()
    }
}
