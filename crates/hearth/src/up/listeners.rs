use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use anyhow::Context;
use hearth_client::Endpoints;

use super::Args;

/// A burst of new connections waits here instead of being dropped. The kernel may allow fewer.
const BACKLOG: i32 = 4096;

pub struct Listeners {
    pub public: TcpListener,
    pub internal: TcpListener,
    pub api: TcpListener,
}

impl Listeners {
    pub fn bind(args: &Args) -> anyhow::Result<Self> {
        Ok(Self {
            public: bind(args.listen, "--listen")?,
            internal: bind(args.internal_listen, "--internal-listen")?,
            api: bind(args.api_listen, "--api-listen")?,
        })
    }

    pub fn endpoints(&self) -> io::Result<Endpoints> {
        Ok(Endpoints {
            gateway: format!("http://{}", reachable(&self.public)?),
            internal: format!("http://{}", reachable(&self.internal)?),
            api: format!("https://{}", reachable(&self.api)?),
        })
    }

    pub fn internal_address(&self) -> io::Result<SocketAddr> {
        reachable(&self.internal)
    }

    pub fn api_addresses(&self) -> io::Result<[IpAddr; 1]> {
        Ok([reachable(&self.api)?.ip()])
    }

    pub fn operator_ports(&self) -> io::Result<Vec<u16>> {
        Ok(vec![self.internal.local_addr()?.port(), self.api.local_addr()?.port()])
    }
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))?;
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// A client cannot be told to connect to "every address".
fn reachable(listener: &TcpListener) -> io::Result<SocketAddr> {
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    Ok(address)
}
