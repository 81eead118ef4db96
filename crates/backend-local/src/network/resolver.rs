//! A sandbox's name server. What hearth does not answer itself goes to the host's.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use super::names::{self, IsPrivateHost};
use super::policy;

const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 4096;

pub struct Resolver {
    pub is_private_host: IsPrivateHost,
    /// Unknown until a workload has claimed the sandbox.
    pub namespace: OnceLock<Arc<str>>,
}

impl Resolver {
    pub async fn answer_datagram(&self, query: &[u8]) -> io::Result<Vec<u8>> {
        self.answer(query, ask_by_udp).await
    }

    pub async fn converse(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        loop {
            let query = timeout(IDLE_TIMEOUT, receive(&mut stream)).await??;
            let answer = self.answer(&query, ask_by_tcp).await?;
            timeout(IDLE_TIMEOUT, send(&mut stream, &answer)).await??;
        }
    }

    async fn answer<'a, F>(&self, query: &'a [u8], ask: fn(SocketAddr, &'a [u8]) -> F) -> io::Result<Vec<u8>>
    where
        F: Future<Output = io::Result<Vec<u8>>>,
    {
        let namespace = self.namespace.get().map(AsRef::as_ref);
        if let Some(answer) = names::answer(query, namespace, &*self.is_private_host) {
            return Ok(answer);
        }
        // Read each time, since a laptop's change with its network.
        for server in policy::name_servers(&std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default()) {
            if let Ok(Ok(answer)) = timeout(QUERY_TIMEOUT, ask(server, query)).await {
                return Ok(answer);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

async fn ask_by_udp(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let any: SocketAddr =
        if server.is_ipv4() { (Ipv4Addr::UNSPECIFIED, 0).into() } else { (Ipv6Addr::UNSPECIFIED, 0).into() };
    let socket = UdpSocket::bind(any).await?;
    socket.connect(server).await?;
    socket.send(query).await?;
    let mut answer = Vec::with_capacity(MAX_ANSWER);
    socket.recv_buf(&mut answer).await?;
    Ok(answer)
}

async fn ask_by_tcp(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(server).await?;
    send(&mut stream, query).await?;
    receive(&mut stream).await
}

async fn receive(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await?;
    Ok(message)
}

async fn send(stream: &mut TcpStream, message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}
