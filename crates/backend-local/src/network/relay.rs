//! Carries one sandbox's TCP connections and name queries to where the policy sends them.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::names::IsPrivateHost;
use super::policy::{self, Destination};
use super::resolver::Resolver;

/// Per sandbox. Further connections wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_QUERY: usize = 1232;
const COPY_BUFFER: usize = 32 << 10;

pub struct Relay {
    pub operator_ports: Vec<u16>,
    pub workload_side: mpsc::Sender<(TcpStream, Option<Arc<str>>)>,
    pub is_private_host: IsPrivateHost,
}

pub struct Sockets {
    /// The redirect's listener, then one for each port of the host.
    listeners: Vec<TcpListener>,
    name_server: UdpSocket,
}

impl Sockets {
    pub fn new(sockets: hearth_sandbox::NetworkSockets) -> io::Result<Self> {
        let register = |listener: std::net::TcpListener| {
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        };
        let listeners =
            [sockets.relay].into_iter().chain(sockets.forwarded).map(register).collect::<Result<_, _>>()?;
        sockets.name_server.set_nonblocking(true)?;
        Ok(Self { listeners, name_server: UdpSocket::from_std(sockets.name_server)? })
    }

    pub fn inodes(&self) -> impl Iterator<Item = u64> {
        self.listeners.iter().filter_map(|listener| Some(rustix::fs::fstat(listener).ok()?.st_ino))
    }

    /// Discards what a sandbox that has gone left waiting.
    pub fn clear(&self) {
        for listener in &self.listeners {
            while rustix::net::accept_with(listener, rustix::net::SocketFlags::CLOEXEC).is_ok() {}
        }
        while rustix::io::read(&self.name_server, &mut [0; 1]).is_ok() {}
    }

    /// Also says whether the connection is for a port of the host.
    async fn accept(&self) -> io::Result<(TcpStream, bool)> {
        std::future::poll_fn(|cx| {
            let mut polled = self.listeners.iter().map(|listener| listener.poll_accept(cx)).enumerate();
            let ready = polled.find(|(_, accepted)| accepted.is_ready());
            ready
                .map_or(Poll::Pending, |(index, accepted)| accepted.map_ok(|(stream, _)| (stream, index > 0)))
        })
        .await
    }
}

impl Relay {
    /// Dropping the future closes every connection.
    pub async fn run(self: Arc<Self>, sockets: Arc<Sockets>, resolver: Arc<Resolver>) {
        let mut tasks = JoinSet::new();
        let mut query = vec![0; MAX_QUERY];
        loop {
            let has_room = tasks.len() < MAX_CONNECTIONS;
            tokio::select! {
                Some(_) = tasks.join_next() => {}
                accepted = sockets.accept(), if has_room => match accepted {
                    Ok((inside, to_host)) => _ = tasks.spawn(self.clone().carry(inside, to_host, resolver.clone())),
                    Err(_) => tokio::time::sleep(RETRY_DELAY).await,
                },
                received = sockets.name_server.recv_from(&mut query), if has_room => {
                    if let Ok((length, asker)) = received {
                        let (query, sockets, resolver) = (query[..length].to_vec(), sockets.clone(), resolver.clone());
                        tasks.spawn(async move {
                            let answer = resolver.answer_datagram(&query).await?;
                            sockets.name_server.send_to(&answer, asker).await.map(drop)
                        });
                    }
                }
            }
        }
    }

    async fn carry(
        self: Arc<Self>,
        mut inside: TcpStream,
        to_host: bool,
        resolver: Arc<Resolver>,
    ) -> io::Result<()> {
        let addresses: Vec<SocketAddr> = if to_host {
            let port = inside.local_addr()?.port();
            vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
        } else {
            let wanted = rustix::net::sockopt::ip_original_dst(&inside)?;
            match policy::destination(wanted, &self.operator_ports, || is_the_host(wanted)) {
                Destination::WorkloadSide => {
                    let namespace = resolver.namespace.get().cloned();
                    return self.workload_side.send((inside, namespace)).await.map_err(io::Error::other);
                }
                Destination::NameServer => return resolver.converse(inside).await,
                Destination::Outside => vec![wanted.into()],
                Destination::Refused => Vec::new(),
            }
        };
        let carried = async {
            let mut outside = timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..])).await??;
            inside.set_nodelay(true).and(outside.set_nodelay(true))?;
            rustix::net::sockopt::set_socket_keepalive(&outside, true)?;
            tokio::io::copy_bidirectional_with_sizes(&mut inside, &mut outside, COPY_BUFFER, COPY_BUFFER)
                .await
        };
        // The function's connect has already succeeded, so a reset is the only way to say that it failed.
        carried
            .await
            .map(drop)
            .or_else(|_| Ok(rustix::net::sockopt::set_socket_linger(&inside, Some(Duration::ZERO))?))
    }
}

/// Only an address of this machine can be bound.
fn is_the_host(address: SocketAddrV4) -> bool {
    !std::net::UdpSocket::bind((*address.ip(), 0))
        .is_err_and(|error| error.kind() == io::ErrorKind::AddrNotAvailable)
}
