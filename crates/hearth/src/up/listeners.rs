//! The server's sockets: bound here, or passed by a service manager.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use anyhow::{anyhow, bail};
use hearth_client::Endpoints;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};

use super::{Args, systemd};

/// A burst of new connections waits here instead of being dropped. The kernel may allow fewer.
const BACKLOG: i32 = 4096;

pub struct Listeners {
    pub public: TcpListener,
    pub https: Option<TcpListener>,
    pub internal: TcpListener,
    pub api: TcpListener,
    /// The names of those that were passed.
    pub inherited: Vec<&'static str>,
    domain: Option<String>,
}

impl Listeners {
    pub fn bind(args: &Args) -> anyhow::Result<Self> {
        let mut passed = systemd::take_sockets(&["http", "https", "internal", "api"])?;
        let (inherited, has_https) = (Vec::from_iter(passed.keys().copied()), passed.contains_key("https"));
        let mut open = |name, flag, address: SocketAddr, chosen: Option<SocketAddr>| {
            let Some(listener) = passed.remove(name) else { return bind(address, flag) };
            let actual = listener.local_addr()?;
            // The flag may be what was meant to keep this side private.
            if let Some(chosen) = chosen.filter(|chosen| !is_satisfied(*chosen, actual)) {
                bail!(
                    "{flag} is {chosen}, but the service manager passed a socket on {actual}; \
                     set the address in the socket's unit, and leave {flag} out"
                );
            }
            listener.set_nonblocking(true)?;
            Ok(listener)
        };
        let defaults = Args::defaults()?;
        let unless = |default, address| Some(address).filter(|it| *it != default);
        let (public, chosen_public) = (args.public_address(), args.listen);
        let (https, chosen_https) = (args.https_address(), args.front.https_listen);
        let https = https.or(has_https.then_some(public));
        let (internal, api) = (args.internal_listen, args.api_listen);
        Ok(Self {
            public: open("http", "--listen", public, chosen_public)?,
            https: https.map(|https| open("https", "--https-listen", https, chosen_https)).transpose()?,
            internal: open(
                "internal",
                "--internal-listen",
                internal,
                unless(defaults.internal_listen, internal),
            )?,
            api: open("api", "--api-listen", api, unless(defaults.api_listen, api))?,
            inherited,
            domain: args.domain.name().map(str::to_owned),
        })
    }

    pub fn endpoints(&self) -> io::Result<Endpoints> {
        Ok(Endpoints {
            gateway: format!("http://{}", reachable(&self.public)?),
            internal: format!("http://{}", reachable(&self.internal)?),
            api: format!("https://{}", reachable(&self.api)?),
            https: self.https.as_ref().map(reachable).transpose()?.map(|it| format!("https://{it}")),
            domain: self.domain.clone(),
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

fn is_satisfied(chosen: SocketAddr, actual: SocketAddr) -> bool {
    let is_everywhere = chosen.ip().is_unspecified() && actual.ip().is_unspecified();
    (is_everywhere || chosen.ip() == actual.ip()) && [0, actual.port()].contains(&chosen.port())
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = match listen(address) {
        Err(Errno::AFNOSUPPORT) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            listen((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        other => other,
    };
    listener.map_err(|cause| refusal(address, flag, cause.into()))
}

fn listen(address: SocketAddr) -> Result<TcpListener, Errno> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    if address.is_ipv6() {
        // `[::]` then means every address, whatever the machine's default is.
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    rustix::net::bind(&socket, &address)?;
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}

fn refusal(address: SocketAddr, flag: &str, cause: io::Error) -> anyhow::Error {
    let other_ways = match cause.kind() {
        ErrorKind::PermissionDenied if address.port() < 1024 => {
            "a port below 1024 needs root, hearth's systemd sockets or CAP_NET_BIND_SERVICE; or "
        }
        _ => "",
    };
    anyhow!(cause)
        .context(format!("cannot listen on {address} ({other_ways}choose another address with {flag})"))
}

/// A client cannot be told to connect to "every address". A machine may have IPv6 sockets and no `::1`.
fn reachable(listener: &TcpListener) -> io::Result<SocketAddr> {
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        let is_only_ipv6 = address.is_ipv6() && sockopt::ipv6_v6only(listener)?;
        address.set_ip(if is_only_ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() });
    }
    Ok(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passed_socket_must_be_where_a_flag_says() {
        for (chosen, actual, expected) in [
            ("0.0.0.0:80", "[::]:80", true),
            ("127.0.0.1:0", "127.0.0.1:4000", true),
            ("127.0.0.1:80", "[::]:80", false),
            ("[::]:8080", "[::]:80", false),
        ] {
            assert_eq!(is_satisfied(chosen.parse().unwrap(), actual.parse().unwrap()), expected, "{chosen}");
        }
    }

    #[test]
    fn a_forbidden_low_port_has_its_own_remedy() {
        let text = |cause: Errno| refusal(([127, 0, 0, 1], 80).into(), "--listen", cause.into()).to_string();
        assert!(text(Errno::ACCESS).contains("CAP_NET_BIND_SERVICE"));
        assert_eq!(
            text(Errno::ADDRINUSE),
            "cannot listen on 127.0.0.1:80 (choose another address with --listen)"
        );
    }
}
