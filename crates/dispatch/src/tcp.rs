//! Reaches an instance that has an address of its own.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use futures::future::BoxFuture;
use rustix::net::sockopt;
use tokio::net::TcpStream;

use crate::backend::Dialer;

/// A pod that has gone refuses nothing. This leaves time to repeat one packet that was lost.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Nor does it close its connections, so a silent one is probed.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
const PROBES: u32 = 3;

pub struct TcpDialer(pub IpAddr);

impl Dialer for TcpDialer {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>> {
        Box::pin(async move {
            let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((self.0, port))).await??;
            if !self.0.is_loopback() {
                probe_when_silent(&stream)?;
            }
            Ok(stream)
        })
    }
}

pub fn probe_when_silent(stream: &TcpStream) -> io::Result<()> {
    sockopt::set_tcp_keepidle(stream, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepintvl(stream, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepcnt(stream, PROBES)?;
    Ok(sockopt::set_socket_keepalive(stream, true)?)
}
